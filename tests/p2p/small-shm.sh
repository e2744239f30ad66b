#!/bin/sh
# Too little shared memory is an error or a detour, never SIGBUS. Uses a /dev/shm of its own.
# shellcheck source=tests/harness/script.sh
. "$(dirname "$0")/../harness/script.sh"

with_own_shm() {
    unshare --mount sh -c 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@"' sh "$@"
}

jobs_survive_with_kibibytes_left() {
    with_own_shm "$LAUNCH" 2 tests/p2p/scenario short "$1" shm >"$out" 2>"$err"
}

separate_ones_are_refused_on_every_rank() {
    with_own_shm "$LAUNCH" 2 tests/p2p/scenario separate 0 shm >"$out" 2>"$err" &&
        [ "$(grep -c 'refused: .*do not see the same /dev/shm' "$out")" = 2 ]
}

with_own_shm true || skip 'not permitted to make a mount namespace'
for kibibytes in 0 120 400 1500; do
    check jobs_survive_with_kibibytes_left $kibibytes
done
check separate_ones_are_refused_on_every_rank
finish
