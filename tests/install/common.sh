# shellcheck shell=sh
# What the shell tests share. They run at the top of the build tree, with make's variables.

here=$srcdir/tests/install
work=$(mktemp -d) || exit 99
trap 'rm -rf "$work"' EXIT
passed=0 failed=0

# check FUNCTION [ARGUMENT...]: one test, which fails at its first failing command.
check() {
    (set -ex; "$@") >"$work/log" 2>&1
    # Not "if (...)", which would switch set -e off.
    # shellcheck disable=SC2181
    if [ $? -eq 0 ]; then
        passed=$((passed + 1))
        echo "ok     $*"
    else
        failed=$((failed + 1))
        cat "$work/log"
        echo "FAILED $*"
    fi
}

finish() {
    echo "tally: $passed passed, $failed failed"
    exit $((failed > 0))
}

# fails COMMAND...: "! COMMAND" would not trip set -e.
fails() {
    if "$@"; then return 1; fi
}

# The calls that accrue.h declares, one a line.
public_calls() {
    sed -En 's/^(int |const char \*)([A-Za-z_]+)\(.*/\2/p' "$srcdir/include/accrue.h" | sort
}

# The library in the build tree, and how to compile against it.
built=$PWD/lib/.libs
with_accrue="-L$built -Wl,-rpath,$built -laccrue"
compile() {
    # shellcheck disable=SC2086
    $MPICC $CFLAGS -I"$srcdir/include" "$@" $LDFLAGS
}
