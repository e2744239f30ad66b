#!/bin/sh
# How jobs end: under the fatal handler, with a summary, with a rank killed or short of something,
# beside other libraries, and in a hurry.
# shellcheck source=tests/harness/script.sh
. "$(dirname "$0")/../harness/script.sh"

# Open MPI 5's UCX window component complains on stderr when it finds only loopback.
export OMPI_MCA_osc=^ucx

scenario() {
    ranks=$1
    shift
    "$LAUNCH" "$ranks" tests/p2p/scenario "$@" >"$out" 2>"$err"
}

the_fatal_handler_shows_the_text() {
    ! scenario 2 fatal "$1" && ! grep -q 'still running' "$out" &&
        grep -q 'MPIX_Send_accumulate.*count.*-12345' "$err"
}

stats_print_one_summary_for_the_job() {
    scenario 3 traffic 100000 shm ACCRUE_STATS=1 && [ ! -s "$out" ] &&
        ! grep -qv '^accrue:' "$err" && [ "$(wc -l <"$err")" -le 15 ] &&
        [ "$(grep -c 'peak buffering' "$err")" = 1 ] &&
        grep -Eq 'eager.* 3 messages +2400 bytes' "$err" &&
        grep -Eq 'rendezvous.* 3 messages +2400000 bytes' "$err" &&
        grep -Eq 'staged.* 3 messages +264 bytes' "$err" &&
        grep -Eq 'too short.* 264 bytes' "$err" &&
        grep -q 'shm' "$err"
}

nothing_is_printed_unasked() {
    scenario 2 traffic 100000 "$1" && [ ! -s "$out" ] && [ ! -s "$err" ]
}

a_killed_rank_ends_the_job_and_leaves_no_file() {
    ! scenario 3 kill 1 "$1" && grep -q dying "$out" || return
    ! grep -q -e 'still running' -e 'timed out' "$out" "$err" || return
    # What the job had mapped before it called Accrue is the host's, and MPICH 5 does leave that.
    sed -n 's/^host //p' "$out" | while read -r file; do
        rm -f "$file"
    done
    sed -n 's/^mapped //p' "$out" | while read -r file; do
        [ ! -e "$file" ] || exit
    done
}

finalizing_at_once_loses_nothing() {
    for run in $(seq "$2"); do
        scenario $((2 + run % 3)) leave $((run * 5)) "$1" && [ ! -s "$out" ] && [ ! -s "$err" ] || return
    done
}

# MPICH 4.0 by itself aborts on a window that is never freed, unless UCX keeps no cache.
finalize_cleans_up_what_is_left() {
    scenario 2 abandon "$2" "$1" windows UCX_RCACHE_ENABLE=n
}

another_library_may_clean_up_collectively() {
    scenario 3 beside "$@" windows
}

ranks_may_finish_far_apart_with_mpi_on_tcp() {
    scenario 3 apart 20 "$1" UCX_TLS=tcp,self MPIR_CVAR_NOLOCAL=1 TEST_REAL_FINALIZE=1
}

shared_memory_and_halos_outlast_mpi() {
    scenario 2 keep 0 shm
}

a_fault_on_the_helper_thread_reaches_the_handler() {
    scenario 2 fault 0 shm
    grep -q 'the handler ran' "$out"
}

# RESOURCE AMOUNT ROUTE OUTCOME
one_rank_short_gives_one_answer() {
    scenario 2 "$1" "$2" "$3" && [ "$(grep -Ec "^($4)" "$out")" = 2 ] &&
        [ "$(grep -E "^($4)" "$out" | sort -u | wc -l)" = 1 ]
}

for route in $engine_routes; do
    if [ "${TEST_SIZE:-}" = large ]; then
        check finalizing_at_once_loses_nothing "$route" "${TEST_RUNS:-100}"
    else
        check finalizing_at_once_loses_nothing "$route" 3
        check a_killed_rank_ends_the_job_and_leaves_no_file "$route"
        check nothing_is_printed_unasked "$route"
        check finalize_cleans_up_what_is_left "$route" 0
        check finalize_cleans_up_what_is_left "$route" 1
        check another_library_may_clean_up_collectively 0 "$route"
        check another_library_may_clean_up_collectively 1 "$route"
        check one_rank_short_gives_one_answer descriptors 3 "$route" refused
        check one_rank_short_gives_one_answer descriptors 14 "$route" 'started|refused'
        check one_rank_short_gives_one_answer descriptors 80 "$route" started
        for mebibytes in 4 9 18; do
            check one_rank_short_gives_one_answer space $mebibytes "$route" 'started|refused'
        done
    fi
done
if [ "${TEST_SIZE:-}" = large ]; then
    check finalizing_at_once_loses_nothing streamed 12
    check another_library_may_clean_up_collectively 0 shm ACCRUE_STATS=1
else
    check the_fatal_handler_shows_the_text 0
    check the_fatal_handler_shows_the_text 1
    check stats_print_one_summary_for_the_job
    check shared_memory_and_halos_outlast_mpi
    check a_fault_on_the_helper_thread_reaches_the_handler
    [ "${engine_routes##* }" != tcp ] || check ranks_may_finish_far_apart_with_mpi_on_tcp tcp
fi
finish
