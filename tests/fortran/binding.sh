#!/bin/sh
# Runs the Fortran programs. On three ranks a rank's two neighbours differ.
status=0
for job in "1 p2p" "2 p2p" "3 halo" "2 rma"; do
    "$LAUNCH" "${job% *}" "tests/fortran/${job#* }" || status=1
done
exit $status
