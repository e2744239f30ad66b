/* Memory from Accrue_Alloc_shared is read in place where it may be, and no result changes. */
#include "support.h"

#include <string.h>

static uint64_t *shared_items_new(int64_t count, uint64_t salt)
{
    uint64_t *items = NULL;
    if (!EXPECT_OK(Accrue_Alloc_shared(count * ITEM_BYTES, MPI_COMM_WORLD, &items)))
        abort();
    items_fill(items, count, salt);
    return items;
}

static bool previous_rank_is_readable(void)
{
    return harness.engine && strcmp(harness_transport_stat(previous_rank()), "shm_bytes") == 0;
}

/* Gives the bytes that this rank read in place. */
static int64_t exchange(const void *sent, uint64_t *held, int64_t count, MPI_Op op)
{
    MPI_Comm comm = harness_comm();
    const int64_t before = harness_stat("direct_bytes");
    harness_barrier();
    EXPECT_OK(MPIX_Sendrecv_accumulate(sent, count, ITEM, next_rank(), 0, held, count, ITEM, op,
                                       previous_rank(), 0, comm, MPI_STATUS_IGNORE));
    return harness_stat("direct_bytes") - before;
}

static void long_messages_are_read_in_place_and_short_ones_are_not(void)
{
    const int64_t least = harness.tiny ? 64 : getenv("ACCRUE_DIRECT_MIN") ? 8 * KIB : 32 * MIB;
    uint64_t *block = shared_items_new(long_length() + 3, 0);
    for (int i = 0; i < LENGTHS; i++) {
        const int64_t count = length_at(i);
        const int64_t bytes = count * ITEM_BYTES;
        uint64_t *sent = block + 3 - i % 4 % 3;
        uint64_t *held = items_new(count, 1);
        items_fill(sent, count, sent_by(harness.rank));
        const int64_t direct = exchange(sent, held, count, MPI_SUM);
        /* Once the call returns, nobody may be reading it. */
        items_fill(sent, count, 0);
        EXPECT_ITEMS(held, count, 1 + sent_by(previous_rank()));
        if (harness.size > 1)
            EXPECT_EQ(direct, previous_rank_is_readable() && bytes >= least ? bytes : 0);
        free(held);
    }
    EXPECT_OK(Accrue_Free_shared(block));
}

static void user_ops_and_replace_read_it_too(void)
{
    const int64_t count = long_length();
    MPI_Op twist = twist_create();
    uint64_t *sent = shared_items_new(count, sent_by(harness.rank));
    uint64_t *held = shared_items_new(count, 1);
    exchange(sent, held, count, twist);
    EXPECT_ITEMS(held, count, twisted(sent_by(previous_rank()), 1));
    exchange(sent, held, count, MPI_REPLACE);
    EXPECT_ITEMS(held, count, sent_by(previous_rank()));
    EXPECT_ITEMS(sent, count, sent_by(harness.rank));
    EXPECT_OK(Accrue_Free_shared(sent));
    EXPECT_OK(Accrue_Free_shared(held));
    MPI_Op_free(&twist);
}

static void what_the_call_changes_is_never_read_in_place(void)
{
    const int64_t count = long_length();
    uint64_t *items = shared_items_new(count + 1, held_by(harness.rank));
    EXPECT_EQ(exchange(MPI_IN_PLACE, items, count, MPI_SUM), 0);
    EXPECT_ITEMS(items, count, held_by(harness.rank) + held_by(previous_rank()));
    items_fill(items + 1, count, held_by(harness.rank));
    EXPECT_EQ(exchange(items + 1, items, count, MPI_REPLACE), 0);
    EXPECT_ITEMS(items, count, held_by(previous_rank()));
    EXPECT_OK(Accrue_Free_shared(items));
}

static void a_strided_send_from_it_is_right(void)
{
    const int64_t count = long_length();
    uint64_t *sent = shared_items_new(2 * count, 0);
    uint64_t *held = items_new(count, 1);
    for (int64_t i = 0; i < count; i++)
        sent[2 * i] = item_value(5, i);
    MPI_Datatype every_other = MPI_DATATYPE_NULL;
    MPI_Type_vector((int)count, 1, 2, ITEM, &every_other);
    MPI_Type_commit(&every_other);
    EXPECT_OK(MPIX_Sendrecv_accumulate(sent, 1, every_other, next_rank(), 0, held, count, ITEM,
                                       MPI_SUM, previous_rank(), 0, harness_comm(),
                                       MPI_STATUS_IGNORE));
    EXPECT_ITEMS(held, count, 6);
    MPI_Type_free(&every_other);
    free(held);
    EXPECT_OK(Accrue_Free_shared(sent));
}

/* Even ranks send to the next, whose receive is posted and which then waits in MPI_Barrier. */
static void a_send_from_it_finishes_while_the_receiver_is_away(void)
{
    const int64_t count = long_length();
    MPI_Comm comm = harness_comm();
    MPI_Op twist = twist_create();
    uint64_t *items = shared_items_new(count, 0);
    for (int user_op = 0; user_op < 2; user_op++) {
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        items_fill(items, count, harness.rank % 2 ? 100 : 5);
        if (harness.rank % 2) {
            EXPECT_OK(MPIX_Irecv_accumulate(items, count, ITEM, user_op ? twist : MPI_SUM,
                                            previous_rank(), 0, comm, &request));
        } else if (next_rank() > 0) {
            harness_sleep(0.01);
            EXPECT_OK(MPIX_Send_accumulate(items, count, ITEM, next_rank(), 0, comm));
            items_fill(items, count, 0);
        }
        harness_barrier();
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
        if (harness.rank % 2)
            EXPECT_ITEMS(items, count, user_op ? twisted(5, 100) : 105);
    }
    EXPECT_OK(Accrue_Free_shared(items));
    MPI_Op_free(&twist);
}

static void a_message_too_long_releases_its_sender(void)
{
    if (!harness.engine) {
        harness_skip("only the engine reads in place");
        return;
    }
    const int64_t count = long_length();
    uint64_t *sent = shared_items_new(count, 1);
    uint64_t *held = items_new(count, 7);
    EXPECT_ERROR(MPIX_Sendrecv_accumulate(sent, count, ITEM, next_rank(), 0, held, count - 1, ITEM,
                                          MPI_SUM, previous_rank(), 0, harness_comm(),
                                          MPI_STATUS_IGNORE),
                 MPI_ERR_TRUNCATE, "");
    EXPECT_ITEMS(held, count, 7);
    free(held);
    EXPECT_OK(Accrue_Free_shared(sent));
}

/* Sizes differ by rank, and addresses come round again after each free. */
static void blocks_come_and_go_in_any_order(void)
{
    enum { BLOCKS = 3, COUNT = 5000 };
    uint64_t *blocks[BLOCKS] = {NULL};
    uint64_t *held = items_new(COUNT, 0);
    for (int round = 0; round < 3 * BLOCKS; round++) {
        const int i = round * 2 % BLOCKS;
        if (blocks[i])
            EXPECT_OK(Accrue_Free_shared(blocks[i]));
        blocks[i] = shared_items_new(COUNT + 777 * (harness.rank + round), 1 + round);
        EXPECT((uintptr_t)blocks[i] % _Alignof(max_align_t) == 0);
        exchange(blocks[i], held, COUNT, MPI_REPLACE);
        EXPECT_ITEMS(held, COUNT, 1 + round);
    }
    for (int i = 0; i < BLOCKS; i++)
        EXPECT_OK(Accrue_Free_shared(blocks[i]));
    free(held);
}

static void a_rank_may_ask_for_nothing(void)
{
    uint64_t *first = shared_items_new(harness.rank == 0 ? 0 : 10, 1);
    uint64_t *second = shared_items_new(0, 1);
    EXPECT_OK(Accrue_Free_shared(first));
    EXPECT_OK(Accrue_Free_shared(second));
}

static void a_receiver_outside_the_allocation_gets_a_copy(void)
{
    const int64_t count = long_length();
    uint64_t *sent = NULL;
    uint64_t *held = items_new(count, 1);
    EXPECT_OK(Accrue_Alloc_shared(count * ITEM_BYTES, MPI_COMM_SELF, &sent));
    items_fill(sent, count, sent_by(harness.rank));
    exchange(sent, held, count, MPI_SUM);
    EXPECT_ITEMS(held, count, 1 + sent_by(previous_rank()));
    EXPECT_OK(Accrue_Free_shared(sent));
    free(held);
}

static void bad_requests_fail_on_every_rank(void)
{
    MPI_Comm comm = harness_comm();
    uint64_t *items = NULL;
    uint64_t local = 0;
    EXPECT(Accrue_Alloc_shared(harness.rank == 0 ? -8 : 8, comm, &items) != MPI_SUCCESS);
    EXPECT(strstr(Accrue_Last_error(), "size") && strstr(Accrue_Last_error(), "-8"));
    EXPECT_ERROR(Accrue_Alloc_shared(8, comm, NULL), MPI_ERR_ARG, "baseptr");
    EXPECT_ERROR(Accrue_Alloc_shared(harness.rank == 0 ? (MPI_Aint)1 << 50 : 8, comm, &items),
                 MPI_ERR_NO_MEM, "Accrue_Alloc_shared");
    EXPECT(items == NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    EXPECT(Accrue_Free_shared(&local) != MPI_SUCCESS);
    EXPECT(strstr(Accrue_Last_error(), "base"));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    ring_exchange(comm, 1);
}

HARNESS_MAIN("1 shm, 2 shm multiple ACCRUE_DIRECT_MIN=8K, 3 shm tiny chaos, 2 streamed, "
             "2 tcp ACCRUE_DIRECT_MIN=8K, 3 nodes ACCRUE_DIRECT_MIN=8K, "
             "2 shm only=long_messages_are_read_in_place_and_short_ones_are_not",
             TEST(long_messages_are_read_in_place_and_short_ones_are_not),
             TEST(user_ops_and_replace_read_it_too),
             TEST(what_the_call_changes_is_never_read_in_place),
             TEST(a_strided_send_from_it_is_right),
             TEST(a_send_from_it_finishes_while_the_receiver_is_away),
             TEST(a_message_too_long_releases_its_sender), TEST(blocks_come_and_go_in_any_order),
             TEST(a_rank_may_ask_for_nothing), TEST(a_receiver_outside_the_allocation_gets_a_copy),
             TEST(bad_requests_fail_on_every_rank))
