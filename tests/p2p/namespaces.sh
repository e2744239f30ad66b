#!/bin/sh
# Two nodes that are two network namespaces, joined by a veth pair.
# shellcheck source=tests/harness/script.sh
. "$(dirname "$0")/../harness/script.sh"

node=accrue-test-$$-

clean_up() {
    ip netns delete "${node}0"
    ip netns delete "${node}1"
}

wire_bytes() {
    ip netns exec "${node}0" cat /sys/class/net/wire/statistics/rx_bytes
}

# The launcher and the even ranks are in one namespace, and the odd ranks in the other.
passes_across_the_wire() {
    before=$(wire_bytes)
    # shellcheck disable=SC2016
    TEST_NET_DEVICE=wire ip netns exec "${node}0" "$LAUNCH" 4 \
        sh -c 'exec ip netns exec "$0$((${PMI_RANK:-$PMIX_RANK} % 2))" "$@"' "$node" "$@" \
        >"$out" 2>"$err" && [ $(($(wire_bytes) - before)) -gt 1000000 ]
}

grep -q '^#define HAVE_UCX' config.h || skip 'built without UCX'
ip netns add "${node}0" || skip 'cannot make a network namespace (needs root and iproute2)'
ip netns add "${node}1"
ip link add wire netns "${node}0" type veth peer name wire netns "${node}1" ||
    skip 'cannot make a veth pair'
for side in 0 1; do
    ip -n "$node$side" address add "192.0.2.$((side + 1))/24" dev wire
    ip -n "$node$side" link set wire up
    ip -n "$node$side" link set lo up
done
# UCX passes over a device that the kernel has not yet marked as running.
for side in 0 1; do
    for _ in $(seq 50); do
        ip -n "$node$side" link show wire | grep -q 'state UP' && break
        sleep 0.1
    done
done
# Open MPI's ranks reach their launcher by TCP.
export PMIX_MCA_ptl_tcp_if_include=wire PMIX_MCA_ptl_base_if_include=wire

for program in p2p/blocking p2p/paths property/p2p; do
    check passes_across_the_wire tests/$program nodes
done
finish
