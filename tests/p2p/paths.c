/* The statistics show that each message took the route, protocol and transport meant for it. */
#include "support.h"

#include <string.h>

static const char *const ways[] = {"host_streamed_bytes", "host_staged_bytes", "host_stored_bytes",
                                   "eager_bytes",         "rendezvous_bytes",  "direct_bytes"};
static const char *const reasons[] = {"staged_short_bytes", "staged_op_bytes",
                                      "staged_overlap_bytes", "staged_off_bytes",
                                      "staged_no_ucx_bytes"};

enum form { APART, IN_PLACE, LONE_RECEIVE };

static void transfer(enum form form, MPI_Op op, int64_t count)
{
    MPI_Comm comm = harness_comm();
    uint64_t *sent = items_new(count, 1);
    uint64_t *held = items_new(count, 1);
    /* Every rank has read its counters by now. */
    harness_barrier();
    if (form == LONE_RECEIVE) {
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        EXPECT_OK(MPIX_Isend_accumulate(sent, count, ITEM, next_rank(), 0, comm, &request));
        EXPECT_OK(MPIX_Recv_accumulate(held, count, ITEM, op, previous_rank(), 0, comm,
                                       MPI_STATUS_IGNORE));
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    } else {
        EXPECT_OK(MPIX_Sendrecv_accumulate(form == IN_PLACE ? MPI_IN_PLACE : sent, count, ITEM,
                                           next_rank(), 0, held, count, ITEM, op, previous_rank(),
                                           0, comm, MPI_STATUS_IGNORE));
    }
    EXPECT_ITEMS(held, count, op == MPI_REPLACE ? 1 : 2);
    free(sent);
    free(held);
}

/* The message's bytes are counted under `way`, and under no other. */
static void expect_way(enum form form, MPI_Op op, int64_t bytes, const char *way)
{
    int64_t before[LENGTH_OF(ways)];
    for (int i = 0; i < LENGTH_OF(ways); i++)
        before[i] = harness_stat(ways[i]);
    transfer(form, op, bytes / ITEM_BYTES);
    for (int i = 0; i < LENGTH_OF(ways); i++) {
        harness_note("%s after %ld bytes in form %d", ways[i], (long)bytes, form);
        EXPECT_EQ(harness_stat(ways[i]) - before[i], strcmp(ways[i], way) == 0 ? bytes : 0);
    }
}

static void expect_staged(enum form form, MPI_Op op, int64_t bytes, const char *reason)
{
    int64_t others = 0;
    for (int i = 0; i < LENGTH_OF(reasons); i++)
        others -= harness_stat(reasons[i]);
    const int64_t before = harness_stat(reason);
    expect_way(form, op, bytes, "host_staged_bytes");
    for (int i = 0; i < LENGTH_OF(reasons); i++)
        others += harness_stat(reasons[i]);
    harness_note("%s after %ld bytes in form %d", reason, (long)bytes, form);
    EXPECT_EQ(others, bytes);
    EXPECT_EQ(harness_stat(reason) - before, bytes);
}

static bool can_stream(int64_t bytes)
{
    const bool reads = host_reads_senders(), has_fragments = host_shares_ucx();
    const int64_t fragments_min = harness.route == ROUTE_STREAMED ? 1 : 4L * MIB;
    return harness.route != ROUTE_STAGED &&
           ((reads && bytes >= 16L * KIB) || (has_fragments && bytes >= fragments_min));
}

static void expect_streamed_if_possible(enum form form, MPI_Op op, int64_t bytes,
                                        const char *else_why)
{
    if (can_stream(bytes))
        expect_way(form, op, bytes, "host_streamed_bytes");
    else
        expect_staged(form, op, bytes,
                      harness.route == ROUTE_STAGED ? "staged_off_bytes" : else_why);
}

static void long_messages_stream(void)
{
    if (harness.engine) {
        expect_way(APART, MPI_SUM, 5L * MIB, "rendezvous_bytes");
        expect_way(IN_PLACE, MPI_SUM, 5L * MIB, "rendezvous_bytes");
        expect_way(LONE_RECEIVE, MPI_SUM, 5L * MIB, "rendezvous_bytes");
        return;
    }
    for (int64_t bytes = 16L * KIB; bytes <= 4L * MIB; bytes *= 16) {
        expect_streamed_if_possible(APART, MPI_SUM, bytes, "staged_no_ucx_bytes");
        expect_streamed_if_possible(LONE_RECEIVE, MPI_SUM, bytes, "staged_no_ucx_bytes");
    }
}

static void short_messages_go_whole(void)
{
    if (harness.engine) {
        expect_way(APART, MPI_SUM, 8, "eager_bytes");
        expect_way(LONE_RECEIVE, MPI_SUM, 4L * KIB, "eager_bytes");
    } else if (can_stream(2L * KIB)) {
        expect_way(APART, MPI_SUM, 2L * KIB, "host_streamed_bytes");
        expect_way(LONE_RECEIVE, MPI_SUM, 2L * KIB, "host_streamed_bytes");
    } else {
        expect_staged(APART, MPI_SUM, 2L * KIB, "staged_short_bytes");
        expect_staged(LONE_RECEIVE, MPI_SUM, 2L * KIB, "staged_short_bytes");
    }
}

/* In place, that takes a sender whose bytes can be seen to have gone. */
static void user_ops_and_exchanges_in_place_stream_too(void)
{
    MPI_Op op = twist_create();
    if (harness.engine) {
        expect_way(APART, op, 5L * MIB, "rendezvous_bytes");
    } else {
        expect_streamed_if_possible(APART, op, MIB, "staged_op_bytes");
        if (can_stream(MIB) && host_reads_senders())
            expect_way(IN_PLACE, MPI_SUM, 400L * KIB, "host_streamed_bytes");
        else
            expect_way(IN_PLACE, MPI_SUM, 400L * KIB, "host_staged_bytes");
    }
    MPI_Op_free(&op);
}

static void replace_is_stored_in_place_where_that_is_safe(void)
{
    /* Open MPI writes a message that is too long past the buffer's end, so it never gets the
     * user's. */
    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(library, &(int){0});
    const bool streams = !harness.engine && can_stream(5L * MIB);
    const char *host_way = !strstr(library, "Open MPI") ? "host_stored_bytes"
                           : streams                    ? "host_streamed_bytes"
                                                        : "host_staged_bytes";
    expect_way(APART, MPI_REPLACE, 5L * MIB, harness.engine ? "rendezvous_bytes" : host_way);
}

static void engine_bytes_cross_the_transport_that_joins_the_pair(void)
{
    static const char *const transports[] = {"self_bytes", "shm_bytes", "ucx_bytes", "mpi_bytes"};
    MPI_Comm comm = harness_comm();
    const int64_t count = MIB / ITEM_BYTES;
    uint64_t *items = items_new(count, 1);
    for (int shift = 1; shift < harness.size; shift++) {
        const int source = (harness.rank + harness.size - shift) % harness.size;
        int64_t before[LENGTH_OF(transports)];
        for (int i = 0; i < LENGTH_OF(transports); i++)
            before[i] = harness_stat(transports[i]);
        harness_barrier();
        EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM,
                                           (harness.rank + shift) % harness.size, 0, items, count,
                                           ITEM, MPI_SUM, source, 0, comm, MPI_STATUS_IGNORE));
        for (int i = 0; i < LENGTH_OF(transports); i++) {
            const bool used =
                harness.engine && strcmp(transports[i], harness_transport_stat(source)) == 0;
            const int64_t least = used ? MIB : 0;
            harness_note("%s from rank %d", transports[i], source);
            EXPECT_BETWEEN(harness_stat(transports[i]) - before[i], least, least + 4L * KIB);
        }
        harness_barrier();
    }
    EXPECT_ITEMS(items, count, UINT64_C(1) << (harness.size - 1));
    free(items);
}

/* Never the kernel's TCP, where the MPI may have a faster network that UCX lacks. */
static void by_default_ucx_joins_nodes_only_if_the_mpi_runs_on_it(void)
{
    const bool expects_ucx = host_shares_ucx();
    ring_exchange(harness_comm(), 1000);
    EXPECT(harness_stat(expects_ucx ? "ucx_bytes" : "mpi_bytes") >= 1000L * ITEM_BYTES);
    EXPECT_EQ(harness_stat(expects_ucx ? "mpi_packets" : "ucx_packets"), 0);
}

static void reduce_local_runs_only_when_asked_for(void)
{
    const int64_t before = harness_stat("reduce_local_calls");
    transfer(APART, MPI_SUM, 100000);
    EXPECT_EQ(harness_stat("reduce_local_calls") > before, getenv("ACCRUE_KERNELS") != NULL);
}

static void only_chaos_must_reorder_packets(void)
{
    for (int i = 0; i < 20; i++)
        transfer(APART, MPI_SUM, 100000);
    if (harness.chaos && harness.route == ROUTE_TCP && !harness.carried)
        EXPECT(harness_stat("reordered_packets") > 0);
    else if (harness.route <= ROUTE_SHM)
        EXPECT_EQ(harness_stat("reordered_packets"), 0);
}

/* The ranks keep in step, so only credit that is lost could make a message wait for a grant. */
static void credit_comes_back_so_short_messages_stay_eager(void)
{
    enum { MESSAGES = 20000 };
    MPI_Comm comm = harness_comm();
    for (int i = 0; i < MESSAGES; i++)
        ring_exchange(comm, 1 + i % 7);
    EXPECT_EQ(harness_stat("eager_messages"), MESSAGES);
}

static int host_receives, packed_receives;

static void receive_note(MPI_Datatype type)
{
    host_receives++;
    packed_receives += type == MPI_PACKED;
}

#pragma GCC visibility push(default)
int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    receive_note(datatype);
    return PMPI_Recv(buf, count, datatype, source, tag, comm, status);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    receive_note(datatype);
    return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}
#pragma GCC visibility pop

/* No other type matches whatever the sender used. */
static void the_host_is_asked_for_packed_data(void)
{
    if (harness.carried) {
        harness_skip("the engine's packets are the host's messages too");
        return;
    }
    host_receives = packed_receives = 0;
    transfer(LONE_RECEIVE, MPI_SUM, 80);
    transfer(LONE_RECEIVE, MPI_SUM, 5L * MIB);
    EXPECT_EQ(host_receives, harness.engine ? 0 : 2);
    EXPECT_EQ(packed_receives, host_receives);
}

static void nothing_stays_buffered(void)
{
    transfer(LONE_RECEIVE, MPI_SUM, 100);
    harness_barrier();
    EXPECT_EQ(harness_stat("buffered_bytes"), 0);
}

HARNESS_MAIN(
    "2 host, 3 streamed, 2 streamed UCX_TLS=tcp,self, 2 staged, 2 shm, 2 shm chaos, "
    "2 streamed OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any, "
    "2 shm ACCRUE_KERNELS=mpi, 3 tcp, 2 tcp chaos, 4 mpi-nodes, 2 host no-reads, "
    "2 nodes ACCRUE_TRANSPORT=auto only=by_default_ucx_joins_nodes_only_if_the_mpi_runs_on_it, "
    "2 nodes ACCRUE_TRANSPORT=auto MPIR_CVAR_NOLOCAL=1 OMPI_MCA_pml_ucx_tls=any "
    "OMPI_MCA_pml_ucx_devices=any "
    "only=by_default_ucx_joins_nodes_only_if_the_mpi_runs_on_it,"
    " 4 nodes MPIR_CVAR_NUM_CLIQUES=2, "
    "2 shm tiny only=credit_comes_back_so_short_messages_stay_eager, "
    "2 host ACCRUE_KERNELS=mpi only=reduce_local_runs_only_when_asked_for",
    TEST(long_messages_stream), TEST(short_messages_go_whole),
    TEST(user_ops_and_exchanges_in_place_stream_too),
    TEST(replace_is_stored_in_place_where_that_is_safe),
    TEST(engine_bytes_cross_the_transport_that_joins_the_pair),
    TEST(reduce_local_runs_only_when_asked_for), TEST(only_chaos_must_reorder_packets),
    TEST(the_host_is_asked_for_packed_data), TEST(nothing_stays_buffered),
    LONE_TEST(by_default_ucx_joins_nodes_only_if_the_mpi_runs_on_it),
    LONE_TEST(credit_comes_back_so_short_messages_stay_eager))
