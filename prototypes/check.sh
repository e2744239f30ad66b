#!/bin/sh
# Runs each example on small problems, and the benchmark on its smallest cases, for their own checks.
passed=0
failed=0

check() {
    if TEST_JOB_TIMEOUT=120 "$LAUNCH" "$@"; then
        passed=$((passed + 1))
    else
        echo "FAILED: $*"
        failed=$((failed + 1))
    fi
}

for ranks in 1 2 3 4; do
    check $ranks prototypes/forces 5000 3
    check $ranks prototypes/deposit 10 2
    check $ranks prototypes/md/md 5 22
    check $ranks prototypes/solve 3 3
    # Open MPI 4.1 as Debian sets it up has no MPI_Win_create for a lone rank.
    [ $ranks = 1 ] || check $ranks prototypes/push 200 2
done
check 2 prototypes/bench/bench -t 0 -M 5000 all
check 2 prototypes/bench/bench -t 0 -m 1M -M 1M exchange # repeated on huge pages
check 3 prototypes/bench/bench -t 0 -M 64 crowd

echo "tally: $passed passed, $failed failed"
[ $failed = 0 ]
