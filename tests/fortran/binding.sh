#!/bin/sh
# Runs the Fortran programs. On three ranks a rank's two neighbours differ.
status=0
jobs='3:mpif 2:use_mpi'
! grep -q '^#define HAVE_MPI_F08' config.h || jobs="$jobs 1:p2p 2:p2p 3:halo 2:rma"
for job in $jobs; do
    "$LAUNCH" "${job%:*}" "tests/fortran/${job#*:}" || status=1
done
exit $status
