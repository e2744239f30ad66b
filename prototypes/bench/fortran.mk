# The benchmark's Fortran suite. Automake would link with the Fortran compiler even without it.

if HAVE_MPI_F08
prototypes_bench_bench_SOURCES += prototypes/bench/fortran.c prototypes/bench/fortran_calls.f90
prototypes_bench_bench_LDADD += lib/fortran/libaccrue_f08.la
prototypes_bench_bench_LINK = $(FCLINK)
prototypes/bench/fortran_calls.o: lib/fortran/accrue_f08.lo
else
prototypes_bench_bench_LINK = $(LINK)
endif
