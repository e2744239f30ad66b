#!/bin/sh
# The tally counts skips, and a run in which nothing passed is a failure.
# shellcheck source=tests/harness/script.sh
. "$(dirname "$0")/script.sh"

# STATUS LAST-LINE LOG
it_gives() {
    printf '%b' "$3" >"$err"
    "$(dirname "$0")/tally" "$err" >"$out"
    [ $? = "$1" ] && [ "$(tail -n 1 "$out")" = "$2" ]
}

check it_gives 0 '3 passed, 0 failed, 2 skipped' 'tally: 3 passed, 0 failed, 2 skipped\n' >/dev/null
check it_gives 1 '1 passed, 1 failed, 0 skipped' 'tally: 1 passed, 1 failed\n' >/dev/null
check it_gives 1 '0 passed, 0 failed, 1 skipped' 'SKIP a (exit status: 77)\n' >/dev/null
check it_gives 1 '0 passed, 0 failed, 0 skipped' '' >/dev/null
finish
