# shellcheck shell=sh
# What the scripts here share. They run at the top of the build tree, with make's variables.
. "$srcdir/tests/harness/script.sh"

here=$srcdir/tests/install
work=$(mktemp -d) || exit 99
clean_up() { rm -rf "$work"; }

# verify FUNCTION [ARGUMENT...]: one test, which fails at its first failing command. It runs outside
# check, whose "if" would switch set -e off.
verify() {
    (set -ex; "$@") >"$out" 2>&1
    code=$?
    check that "$@"
}
that() { [ "$code" = 0 ]; }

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
