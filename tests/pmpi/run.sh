#!/bin/sh
# accrue-run, on programs that were not linked with libaccrue_pmpi.
# shellcheck source=tests/harness/script.sh
. "$(dirname "$0")/../harness/script.sh"
run=$PWD/tests/pmpi/accrue-run
work=$(mktemp -d)
clean_up() { rm -rf "$work"; }

random_programs_match_the_model() {
    "$LAUNCH" 2 "$run" "$PWD/tests/pmpi/unlinked" "$1" windows >"$out" 2>"$err"
}

with_statistics() {
    ACCRUE_STATS=on "$LAUNCH" 2 "$run" "$@" >"$out" 2>"$err"
}

the_summary_says_what_was_taken() {
    with_statistics "$work/plain" && grep -qE 'taken from MPI +1 ' "$err" &&
        grep -qE 'left: dynamic +1 ' "$err"
}

taking_can_be_turned_off() {
    ACCRUE_TAKE=NONE with_statistics "$work/plain" && grep -qE 'turned off +1 ' "$err" &&
        ! grep -q 'taken from' "$err"
}

a_bad_setting_leaves_windows_to_mpi_and_says_so() {
    ACCRUE_BUFFER=lots with_statistics "$work/plain" && grep -q 'left to MPI: ACCRUE_BUFFER' "$err"
}

a_program_without_windows_gets_no_thread() {
    "$LAUNCH" 2 "$work/plain" none >"$work/alone" &&
        "$LAUNCH" 2 "$run" "$work/plain" none >"$out" 2>"$err" && cmp "$work/alone" "$out"
}

a_missing_program_is_named() {
    ! "$run" "$work/nothing" 2>"$err" && grep -q 'nothing: no such program' "$err"
}

a_program_for_another_mpi_is_refused() {
    echo 'int main(void) { return 0; }' >"$work/empty.c"
    cc -shared -fPIC "$work/empty.c" -Wl,-soname,libmpi.so.99 -o "$work/libmpi.so.99" &&
        cc "$work/empty.c" -Wl,--no-as-needed "$work/libmpi.so.99" -o "$work/other" &&
        ! "$run" "$work/other" 2>"$err" && grep -q 'uses libmpi.so.99' "$err"
}

fortran_is_left_wholly_alone() {
    $MPIFC -w -DBINDING="$1" "$srcdir/tests/pmpi/plain.F90" -o "$work/fortran" 2>"$err" &&
        with_statistics "$work/fortran" && ! grep -qE 'taken from|one-sided' "$err"
}

# shellcheck disable=SC2086
$MPICC $LDFLAGS "$srcdir/tests/pmpi/plain.c" -o "$work/plain" || exit 99
for route in $engine_routes; do
    check random_programs_match_the_model "$route"
done
check the_summary_says_what_was_taken
check taking_can_be_turned_off
check a_bad_setting_leaves_windows_to_mpi_and_says_so
check a_program_without_windows_gets_no_thread
check a_missing_program_is_named
check a_program_for_another_mpi_is_refused
if grep -q '^#define HAVE_MPI_F08' config.h; then
    for binding in 1 2 3; do
        check fortran_is_left_wholly_alone $binding
    done
fi
finish
