/* In place, a late neighbour costs little memory, and a true cycle ends. Three ranks or more. */
#include "support.h"

static int64_t huge_count(void)
{
    return (harness.large ? 256L : 32L) * MIB / ITEM_BYTES;
}

static void shift_in_place(uint64_t *items, int tag)
{
    EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, next_rank(), tag, items, huge_count(),
                                       ITEM, MPI_SUM, previous_rank(), tag, harness_comm(),
                                       MPI_STATUS_IGNORE));
}

/* The second shift has ranks wait in Accrue for one that is still in the first. */
static void a_late_neighbour_costs_little_memory(void)
{
    uint64_t *items = items_new(huge_count(), held_by(harness.rank));
    harness_comm();
    harness_barrier();
    if (harness.rank == 1)
        harness_sleep(harness.large ? 10 : 1.2);
    shift_in_place(items, 0);
    shift_in_place(items, 1);
    EXPECT_BETWEEN(harness_stat("buffered_bytes_peak"), 0, 8L * MIB - 1);
    const int before_previous = (harness.rank + harness.size - 2) % harness.size;
    EXPECT_ITEMS(items, huge_count(),
                 held_by(harness.rank) + 2 * held_by(previous_rank()) + held_by(before_previous));
    free(items);
}

/* Rank 0 shifts in place. The last rank must finish sending to it before the others, one after
   another, let rank 1 receive. */
static void go_round_a_cycle(MPI_Comm relay, int relay_source, uint64_t *items)
{
    items_fill(items, huge_count(), held_by(harness.rank));
    MPI_Comm comm = harness_comm();
    uint64_t word = 0;
    if (harness.rank == 0) {
        shift_in_place(items, 0);
        EXPECT_ITEMS(items, huge_count(), held_by(0) + held_by(previous_rank()));
    } else if (next_rank() == 0) {
        EXPECT_OK(MPIX_Send_accumulate(items, huge_count(), ITEM, 0, 0, comm));
    } else {
        EXPECT_OK(MPIX_Recv_accumulate(&word, 1, ITEM, MPI_SUM, relay_source, 1, relay,
                                       MPI_STATUS_IGNORE));
    }
    if (harness.rank > 1)
        EXPECT_OK(MPIX_Send_accumulate(&word, 1, ITEM, previous_rank(), 1, relay));
    if (harness.rank == 1) {
        EXPECT_OK(MPIX_Recv_accumulate(items, huge_count(), ITEM, MPI_SUM, 0, 0, comm,
                                       MPI_STATUS_IGNORE));
        EXPECT_ITEMS(items, huge_count(), held_by(0) + held_by(1));
    }
}

/* Six times each, which the clock alone would not end within the test's time limit. */
static void a_cycle_through_the_engine_is_found(void)
{
    const bool is_last = next_rank() == 0; /* its message may be read in place */
    uint64_t *own = items_new(huge_count(), 0), *shared;
    EXPECT_OK(Accrue_Alloc_shared(is_last * huge_count() * ITEM_BYTES, MPI_COMM_WORLD, &shared));
    for (int i = 0; i < 12; i++)
        go_round_a_cycle(harness_comm(), i % 2 ? MPI_ANY_SOURCE : next_rank(),
                         is_last ? shared : own);
    EXPECT_OK(Accrue_Free_shared(shared));
    free(own);
}

static void a_cycle_through_mpi_ends_in_time(void)
{
    uint64_t *items = items_new(huge_count(), 0);
    go_round_a_cycle(MPI_COMM_WORLD, next_rank(), items);
    free(items);
}

HARNESS_MAIN("3 shm ACCRUE_DIRECT_MIN=1M, 4 nodes, 3 shm large",
             TEST(a_late_neighbour_costs_little_memory), TEST(a_cycle_through_the_engine_is_found),
             LARGE_TEST(a_late_neighbour_costs_little_memory),
             LARGE_TEST(a_cycle_through_mpi_ends_in_time))
