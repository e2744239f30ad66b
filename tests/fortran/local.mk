# The tests of the Fortran modules.

EXTRA_DIST += tests/fortran/binding.sh

if HAVE_FORTRAN
TESTS += tests/fortran/binding.sh
check_PROGRAMS += tests/fortran/mpif tests/fortran/use_mpi
tests_fortran_mpif_SOURCES = tests/fortran/mpif.f90
tests_fortran_mpif_LDADD = $(fortran_libs)
tests_fortran_use_mpi_SOURCES = tests/fortran/use_mpi.f90
tests_fortran_use_mpi_LDADD = $(fortran_libs)
tests/fortran/mpif.o tests/fortran/use_mpi.o: lib/fortran/accrue.lo
tests/fortran/mpif.o: WARNING_FCFLAGS =
endif

if HAVE_MPI_F08
check_PROGRAMS += tests/fortran/p2p tests/fortran/halo tests/fortran/rma
tests_fortran_p2p_SOURCES = tests/fortran/p2p.f90 tests/fortran/checks.f90
tests_fortran_p2p_LDADD = $(fortran_libs)
tests_fortran_halo_SOURCES = tests/fortran/halo.f90 tests/fortran/checks.f90
tests_fortran_halo_LDADD = $(fortran_libs)
tests_fortran_rma_SOURCES = tests/fortran/rma.f90 tests/fortran/checks.f90
tests_fortran_rma_LDADD = $(fortran_libs)

tests/fortran/p2p.o tests/fortran/halo.o tests/fortran/rma.o: \
    tests/fortran/checks.o lib/fortran/accrue_f08.lo
endif
