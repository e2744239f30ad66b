# shellcheck shell=sh
# What test scripts share. They run in the build directory, and a test is a shell function.

: "${LAUNCH:=$(cd "$(dirname "$0")/../harness" && pwd)/launch}"

# Where a test puts a job's stdout and stderr, to be shown if it fails.
out=$(mktemp) && err=$(mktemp) || exit 99

# A script may define its own.
clean_up() { :; }
trap 'clean_up; rm -f "$out" "$err"' EXIT
trap 'exit 99' HUP INT TERM

engine_routes='shm mpi'
if grep -q '^#define HAVE_UCX' config.h; then
    engine_routes="$engine_routes tcp"
fi

passed=0
failed=0

# check FUNCTION [ARGUMENT...]
check() {
    if "$@"; then
        passed=$((passed + 1))
        echo "passed: $*"
    else
        failed=$((failed + 1))
        echo "FAILED: $*"
        cat "$out" "$err"
    fi
}

skip() {
    echo "skipped: $1"
    exit 77
}

finish() {
    echo "tally: $passed passed, $failed failed"
    exit $((failed > 0))
}
