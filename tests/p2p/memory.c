/* Long messages and floods of short ones take bounded memory, and sizes pass 2^31. Two ranks. */
#include "support.h"

#include <string.h>

enum { PEAK_LIMIT = 8 * MIB };

static void expect_bounded_memory(void)
{
    if (!harness.sanitized)
        EXPECT_BETWEEN(harness_peak_growth(), 0, PEAK_LIMIT);
}

/* Collective. */
static bool route_is_bounded(void)
{
    if (harness.engine || host_reads_senders() || host_shares_ucx())
        return true;
    harness_skip("this MPI goes past both hooks here");
    return false;
}

/* A gibibyte in large jobs. Its elements have 24 bytes, which divides no chunk size. */
static int64_t element_count(void)
{
    return (harness.large ? 1024L * MIB : 48L * MIB) / (3L * ITEM_BYTES) + 1;
}

static MPI_Datatype element_create(void)
{
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(3, ITEM, &type);
    MPI_Type_commit(&type);
    return type;
}

static void exchange(bool in_place, MPI_Op op, uint64_t result)
{
    MPI_Comm comm = harness_comm();
    MPI_Datatype element = element_create();
    const int64_t count = element_count();
    uint64_t *sent = items_new(in_place ? 0 : 3 * count, held_by(harness.rank));
    uint64_t *held = items_new(3 * count, held_by(harness.rank));
    harness_peak_mark();
    harness_barrier();
    EXPECT_OK(MPIX_Sendrecv_accumulate(in_place ? MPI_IN_PLACE : sent, count, element, next_rank(),
                                       0, held, count, element, op, next_rank(), 0, comm,
                                       MPI_STATUS_IGNORE));
    expect_bounded_memory();
    EXPECT_ITEMS(held, 3 * count, result);
    free(sent);
    free(held);
    MPI_Type_free(&element);
}

static void a_long_exchange_takes_little_memory(void)
{
    if (route_is_bounded())
        exchange(false, MPI_SUM, held_by(0) + held_by(1));
}

static void so_do_user_ops_and_in_place(void)
{
    if (!harness.engine && !host_reads_senders()) {
        harness_skip("the host route stages these unless it reads the sender");
        return;
    }
    MPI_Op op = twist_create();
    exchange(true, MPI_SUM, held_by(0) + held_by(1));
    exchange(true, op, twisted(held_by(next_rank()), held_by(harness.rank)));
    MPI_Op_free(&op);
}

/* On the host route the sender is a plain MPI_Send. */
static void a_late_receiver_of_a_long_message_takes_little_memory(void)
{
    MPI_Comm comm = harness_comm();
    if (!route_is_bounded())
        return;
    const int64_t count = 3 * element_count();
    uint64_t *items = items_new(count, held_by(harness.rank));
    harness_peak_mark();
    harness_barrier();
    if (harness.rank == 1) {
        harness_sleep(0.1);
        EXPECT_OK(MPIX_Recv_accumulate(items, count, ITEM, MPI_SUM, 0, 0, comm, MPI_STATUS_IGNORE));
        EXPECT_ITEMS(items, count, held_by(0) + held_by(1));
    } else {
        EXPECT_OK(harness.engine ? MPIX_Send_accumulate(items, count, ITEM, 1, 0, comm)
                                 : MPI_Send(items, (int)count, ITEM, 1, 0, comm));
    }
    expect_bounded_memory();
    free(items);
}

static void receive_into_every_other(uint64_t *items, int64_t count)
{
    MPI_Datatype spaced;
    Accrue_Request request;
    MPI_Type_create_resized(ITEM, 0, 2L * ITEM_BYTES, &spaced);
    MPI_Type_commit(&spaced);
    EXPECT_OK(MPIX_Irecv_accumulate(items, count, spaced, MPI_SUM, 0, 0, harness_comm(), &request));
    harness_barrier();
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    for (int64_t i = 0; i < 2 * count && !harness_failed(); i++)
        EXPECT(items[i] == item_value(held_by(1), i) + (i % 2 ? 0 : item_value(held_by(0), i / 2)));
    MPI_Type_free(&spaced);
}

/* On the host route the message comes inside the receiver's MPI_Barrier. */
static void so_does_a_pending_receive_with_gaps(void)
{
    MPI_Comm comm = harness_comm();
    if (harness_is_unattended())
        harness_skip("such a receive has room for the whole");
    if (harness_is_unattended() || !route_is_bounded())
        return;
    const int64_t count = 3 * element_count();
    uint64_t *items = items_new(count << harness.rank, held_by(harness.rank));
    harness_peak_mark();
    if (harness.rank == 1) {
        receive_into_every_other(items, count);
    } else {
        EXPECT_OK(harness.engine ? MPIX_Send_accumulate(items, count, ITEM, 1, 0, comm)
                                 : MPI_Send(items, (int)count, ITEM, 1, 0, comm));
        harness_barrier();
    }
    expect_bounded_memory();
    free(items);
}

/* Rank 1 is late, but has a receive pending that makes it take in whatever arrives. */
static void flood(int64_t messages, int64_t count, double delay)
{
    MPI_Comm comm = harness_comm();
    uint64_t *items = items_new(count, 0);
    uint64_t last = 0;
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    EXPECT_OK(MPIX_Irecv_accumulate(&last, 1, ITEM, MPI_SUM, next_rank(), 1, comm, &request));
    harness_peak_mark();
    harness_barrier();
    if (harness.rank == 1)
        harness_sleep(delay);
    uint64_t total = 0;
    for (int64_t k = 1; k <= messages && !harness_failed(); k++) {
        if (harness.rank == 0) {
            items_fill(items, count, (uint64_t)k);
            EXPECT_OK(MPIX_Send_accumulate(items, count, ITEM, 1, 0, comm));
        } else {
            EXPECT_OK(
                MPIX_Recv_accumulate(items, count, ITEM, MPI_SUM, 0, 0, comm, MPI_STATUS_IGNORE));
            total += (uint64_t)k;
            EXPECT_ITEMS(items, count, total);
        }
    }
    EXPECT_OK(MPIX_Send_accumulate(items, 1, ITEM, next_rank(), 1, comm));
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    /* On the host route, early messages are the host MPI's to hold. */
    if (harness.engine)
        expect_bounded_memory();
    free(items);
}

static void short_sends_to_a_late_receiver_stay_in_order_and_in_bounds(void)
{
    flood(harness.large ? 1000000 : 20000, 3, harness.large ? 2 : 0.2);
}

static void early_data_stays_within_the_buffer_setting(void)
{
    flood(1000, 4000, 0.2);
    if (harness.engine)
        EXPECT_BETWEEN(harness_stat("buffered_bytes_peak"), harness.rank == 1 && !harness.carried,
                       2L * MIB);
}

static void the_steady_state_does_not_grow(void)
{
    MPI_Comm comm = harness_comm();
    uint64_t items[2][16] = {{0}};
    for (int i = -1000; i < 20000; i++) {
        if (i == 0)
            harness_peak_mark();
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        MPIX_Isendrecv_accumulate(items[0], 16, ITEM, next_rank(), i & 0x7fff, items[1], 16, ITEM,
                                  MPI_SUM, next_rank(), i & 0x7fff, comm, &request);
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    }
    if (!harness.sanitized)
        EXPECT_BETWEEN(harness_peak_growth(), 0, MIB);
}

/* Bytes repeat with a prime period, so that an offset cut to 31 or 32 bits shows. */
static void more_than_2_to_the_31_elements_are_summed_and_counted(void)
{
    enum { PERIOD = 65521 };
    const int64_t periods = (INT64_C(1) << 31) / PERIOD + 2;
    const int64_t count = periods * PERIOD;
    static uint8_t pattern[PERIOD];
    struct rng rng = rng_stream(0);
    rng_fill(&rng, pattern, PERIOD);
    uint8_t *bytes = harness_alloc((size_t)count + 1);
    for (int64_t i = 0; i < periods; i++)
        memcpy(bytes + i * PERIOD, pattern, PERIOD);

    MPI_Comm comm = harness_comm();
    MPI_Status status;
    if (harness.rank == 0) {
        EXPECT_OK(MPIX_Send_accumulate(bytes, count, MPI_UINT8_T, 1, 0, comm));
    } else if (EXPECT_OK(MPIX_Recv_accumulate(bytes, count + 1, MPI_UINT8_T, MPI_SUM, 0, 0, comm,
                                              &status))) {
        MPI_Count received = 0;
        MPI_Get_elements_x(&status, MPI_UINT8_T, &received);
        EXPECT_EQ(received, count);
        for (int i = 0; i < PERIOD; i++)
            pattern[i] *= 2;
        for (int64_t i = 0; i < periods; i++)
            EXPECT_BYTES(bytes + i * PERIOD, pattern, PERIOD);
        EXPECT_EQ(bytes[count], 0);
    }
    free(bytes);
}

/* Rank 1 is inside Accrue all along, so nothing keeps its user op from running. */
static void a_wait_on_the_host_route_runs_a_pending_user_op(void)
{
    MPI_Comm comm = harness_comm();
    if (!harness.engine || harness_is_unattended()) {
        harness_skip("a pending receive may hold the whole message here");
        return;
    }
    const int64_t count = 3 * element_count();
    MPI_Op op = twist_create();
    uint64_t *items = items_new(count, held_by(harness.rank));
    uint64_t last = 0;
    Accrue_Request requests[2];
    harness_peak_mark();
    harness_barrier();
    if (harness.rank == 0) {
        EXPECT_OK(MPIX_Send_accumulate(items, count, ITEM, 1, 0, comm));
        MPI_Send(&last, 1, ITEM, 1, 0, MPI_COMM_WORLD);
    } else {
        EXPECT_OK(
            MPIX_Irecv_accumulate(&last, 1, ITEM, MPI_SUM, 0, 0, MPI_COMM_WORLD, &requests[0]));
        EXPECT_OK(MPIX_Irecv_accumulate(items, count, ITEM, op, 0, 0, comm, &requests[1]));
        EXPECT_OK(Accrue_Waitall(2, requests, MPI_STATUSES_IGNORE));
        EXPECT_ITEMS(items, count, twisted(held_by(0), held_by(1)));
    }
    expect_bounded_memory();
    free(items);
    MPI_Op_free(&op);
}

HARNESS_MAIN(
    "2 host, 2 host no-reads, 2 shm, 2 tcp, 2 mpi, 2 host large, 2 shm large, 2 tcp large, "
    "2 staged large only=more_than_2_to_the_31_elements_are_summed_and_counted",
    TEST(early_data_stays_within_the_buffer_setting), TEST(a_long_exchange_takes_little_memory),
    TEST(so_do_user_ops_and_in_place), TEST(a_late_receiver_of_a_long_message_takes_little_memory),
    TEST(short_sends_to_a_late_receiver_stay_in_order_and_in_bounds),
    TEST(the_steady_state_does_not_grow), TEST(so_does_a_pending_receive_with_gaps),
    LARGE_TEST(so_does_a_pending_receive_with_gaps),
    LARGE_TEST(a_long_exchange_takes_little_memory), LARGE_TEST(so_do_user_ops_and_in_place),
    LARGE_TEST(a_late_receiver_of_a_long_message_takes_little_memory),
    LARGE_TEST(short_sends_to_a_late_receiver_stay_in_order_and_in_bounds),
    LARGE_TEST(more_than_2_to_the_31_elements_are_summed_and_counted),
    TEST(a_wait_on_the_host_route_runs_a_pending_user_op))
