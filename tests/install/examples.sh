#!/bin/sh
# Compiles every example in the README and the manual, and runs it on two ranks.
# shellcheck disable=SC2086,SC2317
. "$srcdir/tests/install/common.sh"

the_pages_hold_whole_programs() {
    awk -v folder="$work" -f "$here/examples.awk" "$srcdir/README.md" "$srcdir"/docs/*.md
}

c_example() {
    compile -std=c11 -Wall -Werror "$work/$1" $with_accrue -lm -o "$work/example"
    "$LAUNCH" 2 "$work/example"
}

fortran_example() {
    binding=$PWD/lib/fortran/.libs
    $MPIFC $FCFLAGS -I. "$work/$1" -L"$binding" -Wl,-rpath,"$binding" -laccrue_f08 \
        -Wl,--no-as-needed $with_accrue $LDFLAGS -o "$work/example"
    "$LAUNCH" 2 "$work/example"
}

verify the_pages_hold_whole_programs
for source in "$work"/*.c; do
    verify c_example "${source##*/}"
done
for source in "$work"/*.f90; do
    grep -q '^#define HAVE_MPI_F08' config.h || ! grep -q mpi_f08 "$source" || continue
    [ -z "$MPIFC" ] || verify fortran_example "${source##*/}"
done
finish
