/* Costs that must not grow faster than the job, counted in bytes rather than time. Two ranks. */
#include "support.h"

#include <malloc.h>

/* The bytes of a long message that are added before a short one, sent after the grant, is. */
static int64_t bytes_ahead_of_a_short_message(uint64_t *items, int64_t count)
{
    const char *counter = harness_transport_stat(next_rank());
    MPI_Comm comm = harness_comm();
    Accrue_Request request;
    uint64_t word = 1;
    harness_barrier();
    const int64_t before = harness_stat(counter);
    if (harness.rank == 0)
        EXPECT_OK(MPIX_Isend_accumulate(items, count, ITEM, 1, 0, comm, &request));
    else
        EXPECT_OK(MPIX_Irecv_accumulate(items, count, ITEM, MPI_SUM, 0, 0, comm, &request));
    for (int trip = 0; trip < 3; trip++) {
        if (trip % 2 == harness.rank)
            EXPECT_OK(MPIX_Send_accumulate(&word, 1, ITEM, next_rank(), 1, comm));
        else
            EXPECT_OK(MPIX_Recv_accumulate(&word, 1, ITEM, MPI_SUM, next_rank(), 1, comm,
                                           MPI_STATUS_IGNORE));
    }
    const int64_t ahead = harness_stat(counter) - before;
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    return ahead;
}

/* The best of a few, since a rank may lose its core meanwhile. */
static void a_short_message_overtakes_a_long_one(void)
{
    enum { ROUNDS = 5, BYTES = 64 * MIB };
    uint64_t *items = items_new(BYTES / ITEM_BYTES, held_by(harness.rank));
    int64_t least = BYTES;
    for (int round = 0; round < ROUNDS; round++)
        least = min64(least, bytes_ahead_of_a_short_message(items, BYTES / ITEM_BYTES));
    EXPECT_BETWEEN(least, 0, BYTES / 4);
    if (harness.rank == 1)
        EXPECT_ITEMS(items, BYTES / ITEM_BYTES, held_by(1) + ROUNDS * held_by(0));
    free(items);
}

/* If its credit were left unread, a send would wait for a receive that comes after the barrier. */
static void a_rank_that_only_sends_stays_eager(void)
{
    enum { COUNT = 4096, MESSAGES = 200 };
    uint64_t *items = items_new(COUNT, held_by(harness.rank));
    MPI_Comm comm = harness_comm();
    for (int i = 0; i < MESSAGES; i++) {
        if (harness.rank == 0)
            EXPECT_OK(MPIX_Send_accumulate(items, COUNT, ITEM, 1, 0, comm));
        MPI_Barrier(MPI_COMM_WORLD);
        if (harness.rank == 1)
            EXPECT_OK(
                MPIX_Recv_accumulate(items, COUNT, ITEM, MPI_SUM, 0, 0, comm, MPI_STATUS_IGNORE));
    }
    EXPECT_ITEMS(items, COUNT, held_by(harness.rank) + (harness.rank ? MESSAGES * held_by(0) : 0));
    free(items);
}

static int64_t heap_in_use(void)
{
    const struct mallinfo2 info = mallinfo2();
    return (int64_t)(info.uordblks + info.hblkhd);
}

static void an_irregular_type_takes_12_bytes_a_block(void)
{
    enum { BLOCKS = 200000, SLACK = 64 * KIB };
    if (harness.sanitized) {
        harness_skip("the sanitizer has a heap of its own");
        return;
    }
    int *lengths = harness_alloc(2 * BLOCKS * sizeof *lengths), *starts = lengths + BLOCKS;
    for (int longest = 1; longest <= 64; longest *= 4) {
        for (int i = 0; i < BLOCKS; i++) {
            lengths[i] = 1 + (int)(hash_bits((uint64_t)i * (uint64_t)i, 20) % (uint64_t)longest);
            starts[i] = i * (longest + 3) + (int)hash_bits((uint64_t)i * (uint64_t)i, 1);
        }
        MPI_Datatype type;
        MPI_Type_indexed(BLOCKS, lengths, starts, ITEM, &type);
        MPI_Type_commit(&type);
        const int64_t before = heap_in_use();
        EXPECT_OK(MPIX_Recv_accumulate(lengths, 1, type, MPI_SUM, MPI_PROC_NULL, 0, harness_comm(),
                                       MPI_STATUS_IGNORE));
        EXPECT_BETWEEN(heap_in_use() - before, BLOCKS, 12 * BLOCKS + SLACK);
        MPI_Type_free(&type);
    }
    free(lengths);
}

/* The helper thread dozes before there is an inbox to share, and must hear of the new one. */
static void a_dozing_helper_serves_a_later_channel(void)
{
    if (harness.carried) {
        harness_skip("a helper with nothing pending does not poll MPI");
        return;
    }
    MPI_Comm alone = harness_comm_dup(MPI_COMM_SELF);
    harness_sleep(0.1);
    MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
    uint64_t *items = items_new(long_length(), 1);
    if (harness.rank == 0)
        MPI_Comm_free(&comm);
    MPI_Barrier(MPI_COMM_WORLD);
    if (harness.rank == 1) {
        EXPECT_ERROR(MPIX_Send_accumulate(items, long_length(), ITEM, 0, 0, comm), MPI_ERR_OTHER,
                     "freed the communicator");
        MPI_Comm_free(&comm);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_free(&alone);
    free(items);
}

HARNESS_MAIN("2 shm, 2 tcp", TEST(a_dozing_helper_serves_a_later_channel),
             TEST(a_short_message_overtakes_a_long_one), TEST(a_rank_that_only_sends_stays_eager),
             TEST(an_irregular_type_takes_12_bytes_a_block))
