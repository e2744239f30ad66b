/* The blocking calls do what MPI_Recv into a scratch buffer and then a reduction would do. */
#include "support.h"

#include <string.h>

static void sendrecv_sums_every_length(void)
{
    for (int i = 0; i < LENGTHS; i++)
        ring_exchange(harness_comm(), length_at(i));
}

/* Each rank passes its running total on, so that the last holds everyone's. */
static void send_and_recv_sum_along_a_chain(void)
{
    MPI_Comm comm = harness_comm();
    uint64_t total = 0;
    for (int rank = 0; rank <= harness.rank; rank++)
        total += held_by(rank);
    for (int i = 0; i < LENGTHS; i++) {
        const int64_t count = length_at(i);
        uint64_t *held = items_new(count, held_by(harness.rank));
        MPI_Status status;
        if (harness.rank > 0 && EXPECT_OK(MPIX_Recv_accumulate(held, count, ITEM, MPI_SUM,
                                                               previous_rank(), i, comm, &status)))
            EXPECT_STATUS(&status, previous_rank(), i, count);
        if (next_rank() > 0)
            EXPECT_OK(MPIX_Send_accumulate(held, count, ITEM, next_rank(), i, comm));
        EXPECT_ITEMS(held, count, total);
        free(held);
    }
}

static void mpi_spellings_sum_doubles(void)
{
    MPI_Comm comm = harness_comm();
    const double sent[2] = {0.5 + harness.rank, -8};
    double held[2] = {1, 2};
    EXPECT_OK(MPI_Sendrecv_accumulate(sent, 2, MPI_DOUBLE, next_rank(), 0, held, 2, MPI_DOUBLE,
                                      MPI_SUM, previous_rank(), 0, comm, MPI_STATUS_IGNORE));
    EXPECT(held[0] == 1.5 + previous_rank() && held[1] == -6);

    Accrue_Request request = ACCRUE_REQUEST_NULL;
    EXPECT_OK(MPIX_Isend_accumulate(sent, 2, MPI_DOUBLE, next_rank(), 0, comm, &request));
    EXPECT_OK(MPI_Recv_accumulate(held, 2, MPI_DOUBLE, MPI_PROD, previous_rank(), 0, comm,
                                  MPI_STATUS_IGNORE));
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT(held[0] == (1.5 + previous_rank()) * (0.5 + previous_rank()) && held[1] == 48);
}

/* Sends `count` items round the ring into room for `room`, and checks both parts of it. */
static void exchange_with(MPI_Op op, int64_t count, int64_t room, uint64_t result)
{
    uint64_t *sent = items_new(count, sent_by(harness.rank));
    uint64_t *held = items_new(room, held_by(harness.rank));
    MPI_Status status;
    if (EXPECT_OK(MPIX_Sendrecv_accumulate(sent, count, ITEM, next_rank(), 1, held, room, ITEM, op,
                                           previous_rank(), 1, harness_comm(), &status)))
        EXPECT_STATUS(&status, previous_rank(), 1, count);
    EXPECT_ITEMS(held, count, result);
    EXPECT_ITEMS_IN(held, count, room, held_by(harness.rank));
    free(sent);
    free(held);
}

static void replace_stores(void)
{
    for (int i = 0; i < LENGTHS; i++)
        exchange_with(MPI_REPLACE, length_at(i), length_at(i) + i % 2, sent_by(previous_rank()));
}

static void short_messages_leave_the_rest_alone(void)
{
    const uint64_t sum = sent_by(previous_rank()) + held_by(harness.rank);
    for (int i = 0; i < LENGTHS; i++)
        exchange_with(MPI_SUM, length_at(i), i % 2 ? length_at(i) + 1 : long_length() + 1, sum);
}

static void a_user_op_takes_each_incoming_element_once_on_the_left(void)
{
    MPI_Op op = twist_create();
    for (int i = 0; i < LENGTHS; i++) {
        const int64_t before = twist_usage().items;
        exchange_with(op, length_at(i), length_at(i) + 2,
                      twisted(sent_by(previous_rank()), held_by(harness.rank)));
        EXPECT_EQ(twist_usage().items - before, length_at(i));
    }
    EXPECT_EQ(twist_usage().calls, twist_usage().calls_here);
    MPI_Op_free(&op);
}

static void in_place_sends_the_value_on_entry(void)
{
    MPI_Op twist = twist_create();
    const uint64_t mine = held_by(harness.rank);
    const uint64_t theirs = held_by(previous_rank());
    const MPI_Op ops[] = {MPI_SUM, MPI_REPLACE, twist};
    const uint64_t results[] = {mine + theirs, theirs, twisted(theirs, mine)};
    for (int i = 0; i < LENGTHS * LENGTH_OF(ops); i++) {
        const int64_t count = length_at(i / LENGTH_OF(ops));
        uint64_t *held = items_new(count, mine);
        EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, -7, MPI_DATATYPE_NULL, next_rank(), 0,
                                           held, count, ITEM, ops[i % LENGTH_OF(ops)],
                                           previous_rank(), 0, harness_comm(), MPI_STATUS_IGNORE));
        EXPECT_ITEMS(held, count, results[i % LENGTH_OF(ops)]);
        free(held);
    }
    MPI_Op_free(&twist);
}

static void exchange_within_one_array(int64_t count, int64_t send_at, int64_t receive_at)
{
    const int64_t total = count + send_at + receive_at;
    uint64_t *held = items_new(total, held_by(harness.rank));
    uint64_t *expected = items_new(total, held_by(harness.rank));
    const uint64_t theirs = held_by(previous_rank());
    for (int64_t i = 0; i < count; i++)
        expected[receive_at + i] += item_value(theirs, send_at + i);
    harness_note("%ld items from %ld into %ld", (long)count, (long)send_at, (long)receive_at);
    EXPECT_OK(MPIX_Sendrecv_accumulate(held + send_at, count, ITEM, next_rank(), 0,
                                       held + receive_at, count, ITEM, MPI_SUM, previous_rank(), 0,
                                       harness_comm(), MPI_STATUS_IGNORE));
    EXPECT_BYTES(held, expected, (size_t)total * ITEM_BYTES);
    free(held);
    free(expected);
}

static void overlapping_regions_send_the_value_on_entry(void)
{
    const int64_t counts[] = {2, 1500, long_length()};
    for (int i = 0; i < LENGTH_OF(counts); i++) {
        const int64_t shifts[] = {0, 1, counts[i] / 2, counts[i] - 1, counts[i]};
        for (int k = 0; k < LENGTH_OF(shifts); k++) {
            exchange_within_one_array(counts[i], shifts[k], 0);
            exchange_within_one_array(counts[i], 0, shifts[k]);
        }
    }
}

/* The first item to arrive lands on the last to be sent. */
static void a_reversed_send_of_the_same_array_sends_the_value_on_entry(void)
{
    const int64_t count = long_length();
    MPI_Datatype backwards = MPI_DATATYPE_NULL;
    MPI_Type_create_hvector((int)count, 1, -ITEM_BYTES, ITEM, &backwards);
    MPI_Type_commit(&backwards);
    uint64_t *held = items_new(count, held_by(harness.rank));
    EXPECT_OK(MPIX_Sendrecv_accumulate(held + count - 1, 1, backwards, next_rank(), 0, held, count,
                                       ITEM, MPI_SUM, previous_rank(), 0, harness_comm(),
                                       MPI_STATUS_IGNORE));
    const uint64_t theirs = held_by(previous_rank());
    for (int64_t i = 0; i < count; i++)
        held[i] -= item_value(theirs, count - 1 - i);
    EXPECT_ITEMS(held, count, held_by(harness.rank));
    free(held);
    MPI_Type_free(&backwards);
}

static void sends_to_self_are_received(void)
{
    for (int i = 0; i < LENGTHS; i++) {
        const int64_t count = length_at(i);
        uint64_t *sent = items_new(count, 7);
        uint64_t *held = items_new(count, 100);
        EXPECT_OK(MPIX_Sendrecv_accumulate(sent, count, ITEM, harness.rank, 0, held, count, ITEM,
                                           MPI_SUM, harness.rank, 0, harness_comm(),
                                           MPI_STATUS_IGNORE));
        EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, harness.rank, 0, held, count,
                                           ITEM, MPI_SUM, harness.rank, 0, harness_comm(),
                                           MPI_STATUS_IGNORE));
        EXPECT_ITEMS(held, count, 214);
        free(sent);
        free(held);
    }
}

static void proc_null_moves_nothing(void)
{
    MPI_Comm comm = harness_comm();
    uint64_t held[4];
    items_fill(held, 4, 9);
    MPI_Status status;
    memset(&status, 0x55, sizeof status);
    EXPECT_OK(MPIX_Send_accumulate(held, 4, ITEM, MPI_PROC_NULL, 3, comm));
    EXPECT_OK(MPIX_Recv_accumulate(held, 4, ITEM, MPI_SUM, MPI_PROC_NULL, 3, comm, &status));
    EXPECT_STATUS(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    EXPECT_ITEMS(held, 4, 9);
}

static void a_shift_with_open_ends_works_in_place(void)
{
    const bool first = harness.rank == 0;
    const int64_t count = long_length();
    uint64_t *held = items_new(count, held_by(harness.rank));
    MPI_Status status;
    EXPECT_OK(MPIX_Sendrecv_accumulate(
        MPI_IN_PLACE, 0, ITEM, next_rank() == 0 ? MPI_PROC_NULL : next_rank(), 2, held, count, ITEM,
        MPI_SUM, first ? MPI_PROC_NULL : previous_rank(), 2, harness_comm(), &status));
    EXPECT_STATUS(&status, first ? MPI_PROC_NULL : previous_rank(), first ? MPI_ANY_TAG : 2,
                  first ? 0 : count);
    EXPECT_ITEMS(held, count, held_by(harness.rank) + (first ? 0 : held_by(previous_rank())));
    free(held);
}

static void null_buffers_go_with_zero_counts(void)
{
    MPI_Status status;
    EXPECT_OK(MPIX_Sendrecv_accumulate(NULL, 0, ITEM, next_rank(), 4, NULL, 0, ITEM, MPI_SUM,
                                       previous_rank(), 4, harness_comm(), &status));
    EXPECT_STATUS(&status, previous_rank(), 4, 0);
}

static void the_largest_tag_is_carried(void)
{
    const int *largest = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest, &found);
    uint64_t held = item_value(held_by(harness.rank), 0);
    MPI_Status status;
    EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, next_rank(), *largest, &held, 1, ITEM,
                                       MPI_REPLACE, previous_rank(), MPI_ANY_TAG, harness_comm(),
                                       &status));
    EXPECT_STATUS(&status, previous_rank(), *largest, 1);
    EXPECT_ITEMS(&held, 1, held_by(previous_rank()));
}

HARNESS_MAIN(
    "1 host, 2 host, 2 streamed, 4 streamed, 2 streamed UCX_TLS=tcp,self, 3 staged, "
    "2 streamed ACCRUE_KERNELS=mpi, 1 shm, 2 shm, 3 shm tiny, 4 shm, 2 shm chaos, "
    "2 shm ACCRUE_KERNELS=mpi, 2 shm ACCRUE_EAGER_LIMIT=0, 2 tcp, 2 mpi, 3 tcp tiny chaos, "
    "2 shm tiny ACCRUE_CHUNK_SIZE=16, 4 nodes, 3 nodes tiny",
    TEST(sendrecv_sums_every_length), TEST(send_and_recv_sum_along_a_chain),
    TEST(mpi_spellings_sum_doubles), TEST(replace_stores),
    TEST(short_messages_leave_the_rest_alone),
    TEST(a_user_op_takes_each_incoming_element_once_on_the_left),
    TEST(in_place_sends_the_value_on_entry), TEST(overlapping_regions_send_the_value_on_entry),
    TEST(a_reversed_send_of_the_same_array_sends_the_value_on_entry),
    TEST(sends_to_self_are_received), TEST(proc_null_moves_nothing),
    TEST(a_shift_with_open_ends_works_in_place), TEST(null_buffers_go_with_zero_counts),
    TEST(the_largest_tag_is_carried))
