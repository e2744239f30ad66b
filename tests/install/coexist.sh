#!/bin/sh
# The library beside other software: what it exports, and how it may be linked, loaded and started.
# shellcheck disable=SC2086,SC2317
. "$srcdir/tests/install/common.sh"

only_the_public_calls_and_the_hooks_are_exported() {
    {
        public_calls
        grep -o 'accrue_takeover_[a-z_]*' "$srcdir/lib/rma/takeover.h"
        printf '%s\n' MPI_Op_free PMPI_Op_free MPI_Win_free PMPI_Win_free ucp_mem_map ucp_mem_query
        [ "$WITH_UCX" = no ] || printf '%s\n' ucp_tag_recv_nb ucp_tag_recv_nbx
    } | sort >"$work/expected"
    nm -D --defined-only "$built/libaccrue.so" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' |
        sort | diff "$work/expected" -
    objdump -p "$built/libaccrue.so" | grep 'SONAME *libaccrue\.so\.[0-9]'
}

the_header_is_c99() {
    compile -std=c99 -pedantic -Wall -Wextra -Werror -fPIC -c "$here/job.c" -o "$work/job.o"
}

the_header_is_cxx11() {
    $MPICXX -std=c++11 -pedantic -Wall -Werror -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX \
        -I"$srcdir/include" -x c++ -c "$here/job.c" -o "$work/job_cxx.o"
    nm -u "$work/job_cxx.o" | grep -w MPIX_Sendrecv_accumulate
}

# link_and_run NAME LIBRARY...
link_and_run() {
    program=$work/$1
    shift
    compile "$here/main.c" "$work/job.o" -Wl,--no-as-needed "$@" -o "$program"
    "$LAUNCH" 2 "$program" >"$program.out"
    cat "$program.out"
}

it_runs_linked_first() {
    link_and_run first $with_accrue
}

it_runs_linked_after_mpi() {
    mpi_libs=$($MPICC -show | tr ' ' '\n' | grep '^-[lL]')
    link_and_run after_mpi $mpi_libs $with_accrue
    diff "$work/first.out" "$work/after_mpi.out"
}

it_runs_linked_after_ucx() {
    link_and_run after_ucx $LIBS_OF_UCX $with_accrue
    diff "$work/first.out" "$work/after_ucx.out"
}

a_profiler_on_either_side_sees_every_call_and_changes_nothing() {
    compile -shared -fPIC "$here/profiler.c" -o "$work/libprofiler.so"
    for order in "$work/libprofiler.so $with_accrue" "$with_accrue $work/libprofiler.so"; do
        link_and_run profiled $order
        grep 'profiler saw [1-9][0-9]* receives and 3 frees' "$work/profiled.out"
        grep -v profiler "$work/profiled.out" | diff "$work/first.out" -
    done
}

it_runs_opened_after_mpi() {
    compile -shared "$work/job.o" $with_accrue -o "$work/job.so"
    compile "$here/loader.c" -ldl -o "$work/loader"
    for scope in '' global; do
        "$LAUNCH" 2 "$work/loader" "$work/job.so" $scope >"$work/opened.out"
        grep 'host route' "$work/opened.out" | diff "$work/first.out" -
    done
}

one_rank_runs_without_a_launcher() {
    UCX_NET_DEVICES=lo OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo \
        timeout 60 "$work/first"
}

without_ucx_it_says_why_it_cannot_use_it() {
    fails env ACCRUE_TRANSPORT=ucx "$LAUNCH" 2 "$work/first" 2>"$work/errors"
    grep -e --without-ucx "$work/errors"
    objdump -p "$built/libaccrue.so" >"$work/needed"
    fails grep libucp "$work/needed"
}

verify only_the_public_calls_and_the_hooks_are_exported
verify the_header_is_c99
[ -z "$MPICXX" ] || verify the_header_is_cxx11
verify it_runs_linked_first
verify it_runs_linked_after_mpi
verify a_profiler_on_either_side_sees_every_call_and_changes_nothing
verify it_runs_opened_after_mpi
verify one_rank_runs_without_a_launcher
if [ "$WITH_UCX" = no ]; then
    verify without_ucx_it_says_why_it_cannot_use_it
else
    verify it_runs_linked_after_ucx
fi
finish
