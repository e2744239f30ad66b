#!/bin/sh
# The accrue-info command, and the manual's agreement with it and with the header.
# shellcheck disable=SC2317
. "$srcdir/tests/install/common.sh"

it_names_the_platform() {
    ./accrue-info >"$work/info"
    grep -x "Accrue $VERSION" "$work/info"
    grep '^MPI: .*[0-9]' "$work/info"
    grep -E '^UCX: +([0-9]|none)' "$work/info"
    ACCRUE_KERNELS=base ./accrue-info | grep '^Instruction set: base'
}

under_a_launcher_it_names_the_transports() {
    "$LAUNCH" 2 ./accrue-info --job >"$work/job"
    [ "$(grep -cx 'Transport: *shared memory' "$work/job")" = 1 ]
    ACCRUE_TRANSPORT=MPI "$LAUNCH" 2 ./accrue-info --job | grep -x 'Transport: *the host MPI'
}

it_shows_values_from_the_environment() {
    ACCRUE_BUFFER=65536 ./accrue-info | grep -x ACCRUE_BUFFER=64K
}

it_names_a_bad_value() {
    fails env ACCRUE_BUFFER=lots ./accrue-info 2>"$work/errors"
    grep 'ACCRUE_BUFFER is "lots"' "$work/errors"
}

it_names_an_unknown_setting() {
    ACCRUE_BUFER=1M ./accrue-info 2>&1 | grep 'ACCRUE_BUFER is not a setting'
}

it_refuses_an_unknown_argument() {
    fails ./accrue-info --nonsense
}

the_manual_has_every_setting() {
    for name in $(./accrue-info | grep -o '^ACCRUE_[A-Z_]*'); do
        grep -qw "$name" "$srcdir/docs/settings.md"
    done
}

the_manual_has_every_statistic() {
    sed -n 's/^ *X(\([a-z_]*\)).*/\1/p' "$srcdir/lib/util/stats.h" | while read -r name; do
        grep -Eq "\`($name|${name%_*})\`" "$srcdir/docs/errors-and-limits.md"
    done
}

every_call_has_a_man_page() {
    for call in $(public_calls); do
        page=$(sed -n 's/^\.so //p' "man3/$call.3")
        grep -q "$call(" "${page:-man3/$call.3}"
        grep -q '^\.SH COLLECTIVE' "${page:-man3/$call.3}"
    done
}

verify it_names_the_platform
verify under_a_launcher_it_names_the_transports
verify it_shows_values_from_the_environment
verify it_names_a_bad_value
verify it_names_an_unknown_setting
verify it_refuses_an_unknown_argument
verify the_manual_has_every_setting
verify the_manual_has_every_statistic
verify every_call_has_a_man_page
finish
