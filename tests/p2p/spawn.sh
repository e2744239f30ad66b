#!/bin/sh
# Spawned workers that have used the engine can exit while their parent goes on.
# shellcheck source=tests/harness/script.sh
. "$(dirname "$0")/../harness/script.sh"

workers_exit_after_a_disconnect() {
    "$LAUNCH" 1 "$PWD/tests/p2p/scenario" spawn "$2" "$1" >"$out" 2>"$err"
}

workers_exit_after_a_disconnect host 1
! grep -q 'cannot spawn' "$out" || skip 'this MPI cannot spawn processes'
for route in $engine_routes; do
    check workers_exit_after_a_disconnect "$route" 3
done
finish
