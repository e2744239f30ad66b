/* Which send pairs with which receive: order, tags, wildcards and ordinary MPI traffic. */
#include "support.h"

enum { BURST = 2 * LENGTHS };

/* Messages to the next rank. Message k has salt k + 1, and long ones go before short ones. */
struct burst {
    uint64_t *items[BURST];
    Accrue_Request requests[BURST];
};

static int64_t burst_length(int k)
{
    return length_at(k * 7 % LENGTHS);
}

static void burst_start(struct burst *burst, int tags)
{
    for (int k = 0; k < BURST; k++) {
        burst->items[k] = items_new(burst_length(k), k + 1);
        EXPECT_OK(MPIX_Isend_accumulate(burst->items[k], burst_length(k), ITEM, next_rank(),
                                        k % tags, harness_comm(), &burst->requests[k]));
    }
}

static void burst_finish(struct burst *burst)
{
    EXPECT_OK(Accrue_Waitall(BURST, burst->requests, MPI_STATUSES_IGNORE));
    for (int k = 0; k < BURST; k++)
        free(burst->items[k]);
}

static void burst_receive(int k, int source, int tag, int sent_tag)
{
    uint64_t *held = items_new(long_length(), 100);
    MPI_Status status;
    harness_note("message %d", k);
    if (EXPECT_OK(MPIX_Recv_accumulate(held, long_length(), ITEM, MPI_SUM, source, tag,
                                       harness_comm(), &status)))
        EXPECT_STATUS(&status, previous_rank(), sent_tag, burst_length(k));
    EXPECT_ITEMS(held, burst_length(k), 100 + k + 1);
    free(held);
}

static void waiting_messages_do_not_overtake(void)
{
    struct burst burst;
    burst_start(&burst, 1);
    harness_barrier();
    for (int k = 0; k < BURST; k++)
        burst_receive(k, k & 1 ? MPI_ANY_SOURCE : previous_rank(), k & 2 ? MPI_ANY_TAG : 0, 0);
    burst_finish(&burst);
}

static void any_tag_takes_the_oldest_message(void)
{
    struct burst burst;
    burst_start(&burst, 5);
    harness_barrier();
    for (int k = 0; k < BURST; k++)
        burst_receive(k, previous_rank(), MPI_ANY_TAG, k % 5);
    burst_finish(&burst);
}

/* The burst is more than any buffer holds, and its last message is wanted first. */
static void tags_pick_messages_out_of_order(void)
{
    struct burst burst;
    burst_start(&burst, BURST);
    for (int k = BURST - 1; k >= 0; k--)
        burst_receive(k, previous_rank(), k, k);
    burst_finish(&burst);
}

static void the_oldest_receive_matches_whatever_its_wildcards(void)
{
    uint64_t *held[BURST];
    Accrue_Request requests[BURST];
    MPI_Status statuses[BURST];
    for (int k = 0; k < BURST; k++) {
        held[k] = items_new(burst_length(k), 100);
        EXPECT_OK(MPIX_Irecv_accumulate(held[k], burst_length(k), ITEM, MPI_SUM,
                                        k & 1 ? MPI_ANY_SOURCE : previous_rank(),
                                        k & 2 ? MPI_ANY_TAG : 0, harness_comm(), &requests[k]));
    }
    harness_barrier();
    struct burst burst;
    burst_start(&burst, 1);
    EXPECT_OK(Accrue_Waitall(BURST, requests, statuses));
    burst_finish(&burst);
    for (int k = 0; k < BURST; k++) {
        EXPECT_STATUS(&statuses[k], previous_rank(), 0, burst_length(k));
        EXPECT_ITEMS(held[k], burst_length(k), 100 + k + 1);
        free(held[k]);
    }
}

static void receive_from_everyone(uint64_t *held, int64_t count, int rounds)
{
    int *next_tag = harness_alloc((size_t)harness.size * sizeof *next_tag);
    for (int i = 0; i < rounds * (harness.size - 1); i++) {
        MPI_Status status;
        if (EXPECT_OK(MPIX_Recv_accumulate(held, count, ITEM, MPI_SUM, MPI_ANY_SOURCE, MPI_ANY_TAG,
                                           harness_comm(), &status)) &&
            EXPECT_BETWEEN(status.MPI_SOURCE, 1, harness.size - 1))
            EXPECT_EQ(status.MPI_TAG, next_tag[status.MPI_SOURCE]++);
    }
    free(next_tag);
}

static void any_source_gathers_from_everyone_in_each_ones_order(void)
{
    enum { ROUNDS = 4 };
    MPI_Comm comm = harness_comm();
    uint64_t total = sent_by(0);
    for (int rank = 1; rank < harness.size; rank++)
        total += ROUNDS * sent_by(rank);
    for (int i = 1; i < LENGTHS; i += 5) {
        uint64_t *items = items_new(length_at(i), sent_by(harness.rank));
        if (harness.rank == 0) {
            receive_from_everyone(items, length_at(i), ROUNDS);
            EXPECT_ITEMS(items, length_at(i), total);
        } else {
            for (int tag = 0; tag < ROUNDS; tag++)
                EXPECT_OK(MPIX_Send_accumulate(items, length_at(i), ITEM, 0, tag, comm));
        }
        free(items);
        harness_barrier();
    }
}

static void a_named_source_passes_over_the_others(void)
{
    const uint64_t sent = item_value(sent_by(harness.rank), 0);
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    EXPECT_OK(MPIX_Isend_accumulate(&sent, 1, ITEM, 0, 0, harness_comm(), &request));
    harness_barrier();
    for (int rank = harness.size - 1; harness.rank == 0 && rank >= 0; rank--) {
        uint64_t held = 0;
        EXPECT_OK(MPIX_Recv_accumulate(&held, 1, ITEM, MPI_SUM, rank, MPI_ANY_TAG, harness_comm(),
                                       MPI_STATUS_IGNORE));
        EXPECT_ITEMS(&held, 1, sent_by(rank));
    }
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
}

static void thousands_of_waiting_messages_are_found_by_tag(void)
{
    enum { MESSAGES = 3000, STRIDE = 1237 };
    uint64_t *sent = items_new(MESSAGES, sent_by(harness.rank));
    uint64_t *held = items_new(MESSAGES, 1);
    static Accrue_Request requests[MESSAGES];
    for (int tag = 0; tag < MESSAGES; tag++)
        EXPECT_OK(MPIX_Isend_accumulate(&sent[tag], 1, ITEM, next_rank(), tag, harness_comm(),
                                        &requests[tag]));
    for (int i = 1; i <= MESSAGES; i++) {
        const int tag = i * STRIDE % MESSAGES;
        EXPECT_OK(MPIX_Recv_accumulate(&held[tag], 1, ITEM, MPI_SUM, previous_rank(), tag,
                                       harness_comm(), MPI_STATUS_IGNORE));
    }
    EXPECT_OK(Accrue_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE));
    EXPECT_ITEMS(held, MESSAGES, 1 + sent_by(previous_rank()));
    free(sent);
    free(held);
}

/* A plain message with salt 1 and then an accumulate one with salt 2, under one tag. They meet an
   accumulate receive and then a plain one. */
static void cross_plain_and_accumulate(int64_t count)
{
    MPI_Comm comm = harness_comm();
    uint64_t *sent[2] = {items_new(count, 1), items_new(count, 2)};
    uint64_t *summed = items_new(count, 100);
    uint64_t *stored = items_new(count, 0);
    MPI_Request plain = MPI_REQUEST_NULL;
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    EXPECT_OK(MPI_Isend(sent[0], (int)count, ITEM, next_rank(), 0, comm, &plain));
    EXPECT_OK(MPIX_Isend_accumulate(sent[1], count, ITEM, next_rank(), 0, comm, &request));
    EXPECT_OK(MPIX_Recv_accumulate(summed, count, ITEM, MPI_SUM, previous_rank(), MPI_ANY_TAG, comm,
                                   MPI_STATUS_IGNORE));
    EXPECT_OK(MPI_Recv(stored, (int)count, ITEM, previous_rank(), 0, comm, MPI_STATUS_IGNORE));
    EXPECT_OK(MPI_Wait(&plain, MPI_STATUS_IGNORE));
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT_ITEMS(summed, count, harness.engine ? 102 : 101);
    EXPECT_ITEMS(stored, count, harness.engine ? 1 : 2);
    free(sent[0]);
    free(sent[1]);
    free(summed);
    free(stored);
}

static void plain_calls_pair_with_these_on_the_host_route_alone(void)
{
    for (int i = 0; i < LENGTHS; i++)
        cross_plain_and_accumulate(length_at(i));
}

static void nothing_is_left_for_a_plain_probe(void)
{
    ring_exchange(harness_comm(), long_length());
    harness_barrier();
    int found = 1;
    EXPECT_OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, harness_comm(), &found, MPI_STATUS_IGNORE));
    EXPECT(!found);
}

/* The last is wanted first, so that all the others are pending at once. */
static void more_than_a_million_sends_may_be_pending(void)
{
    enum { EMPTY = (1 << 20) + 20000 };
    MPI_Comm comm = harness_comm();
    uint64_t item = 1;
    if (harness.rank == 0) {
        Accrue_Request *requests = harness_alloc((EMPTY + 1) * sizeof(Accrue_Request));
        for (int i = 0; i <= EMPTY; i++)
            EXPECT_OK(
                MPIX_Isend_accumulate(&item, i == EMPTY, ITEM, 1, i == EMPTY, comm, &requests[i]));
        EXPECT_OK(Accrue_Waitall(EMPTY + 1, requests, MPI_STATUSES_IGNORE));
        free(requests);
    } else {
        for (int i = 0; i <= EMPTY; i++)
            EXPECT_OK(
                MPIX_Recv_accumulate(&item, 1, ITEM, MPI_SUM, 0, i == 0, comm, MPI_STATUS_IGNORE));
        EXPECT(item == 2);
    }
}

HARNESS_MAIN("2 shm large, "
             "1 host, 2 streamed, 3 host, 2 staged, 1 shm, 2 shm, 4 shm tiny, 3 shm tiny chaos, "
             "2 tcp, 2 tcp tiny chaos, 4 nodes",
             TEST(waiting_messages_do_not_overtake), TEST(any_tag_takes_the_oldest_message),
             TEST(tags_pick_messages_out_of_order),
             TEST(the_oldest_receive_matches_whatever_its_wildcards),
             TEST(any_source_gathers_from_everyone_in_each_ones_order),
             TEST(a_named_source_passes_over_the_others),
             TEST(thousands_of_waiting_messages_are_found_by_tag),
             TEST(plain_calls_pair_with_these_on_the_host_route_alone),
             TEST(nothing_is_left_for_a_plain_probe),
             LARGE_TEST(more_than_a_million_sends_may_be_pending))
