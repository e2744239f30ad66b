/* What plans cost in memory and handles, and how long they may live. */
#include "halo/ring.h"

#include <stdlib.h>

enum { MEBIBYTE = 1 << 20 };

/* On a busy machine each collective call of several ranks can take a time slice. */
static int usual_count(int count)
{
    return harness.size == 1 || harness.large ? count : count / 50;
}

static void rings_come_and_go(int count)
{
    for (int i = 0; i < count; i++) {
        struct ring ring = ring_create(16, harness_comm());
        EXPECT_OK(ring_sum(&ring));
        ring_expect(&ring, 1, 0);
        ring_free(&ring);
    }
}

static void ten_thousand_halos_leave_nothing_behind(void)
{
    rings_come_and_go(usual_count(500));
    const int64_t before = harness_resident_bytes();
    rings_come_and_go(usual_count(10000));
    if (!harness.sanitized)
        EXPECT_BETWEEN(harness_resident_bytes() - before, INT64_MIN, MEBIBYTE);
}

/* More than MPICH has communicators or windows. */
static void thousands_of_halos_live_at_once(void)
{
    const int count = usual_count(3000);
    struct ring *rings = harness_alloc((size_t)count * sizeof *rings);
    for (int i = 0; i < count; i++)
        rings[i] = ring_create(2, harness_comm());
    for (int i = 0; i < count; i++) {
        EXPECT_OK(ring_sum(&rings[i]));
        ring_expect(&rings[i], 1, 0);
        ring_free(&rings[i]);
    }
    free(rings);
}

/* Any table with a place for each of its 10^9 points would show. */
static void a_grid_is_planned_from_its_surface(void)
{
    enum { LENGTH = 1000000000 };
    const int start = (harness.rank % 2 - 1) * (LENGTH - 2), size = harness.rank < 2 ? LENGTH : 0;
    const int period = 0;
    Accrue_Halo halo;
    harness_peak_mark();
    EXPECT_OK(Accrue_Halo_create_grid(1, &start, &size, &period, MPI_ORDER_C, MPI_INFO_NULL,
                                      harness_comm(), &halo));
    if (!harness.sanitized)
        EXPECT_BETWEEN(harness_peak_growth(), INT64_MIN, 8L * MEBIBYTE);
    EXPECT_OK(Accrue_Halo_free(&halo));
}

/* Each rank shares its last hundredth with the next. The ids are in no order. */
static void ids_sum(int count, int64_t most_memory)
{
    const int overlap = count / 100;
    int64_t *ids = harness_alloc((size_t)count * sizeof *ids);
    int *values = harness_alloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t point = (uint64_t)(i + (int64_t)harness.rank * (count - overlap));
        ids[i] = (int64_t)(point * UINT64_C(0x2545f4914f6cdd1d) & INT64_MAX);
        values[i] = 1;
    }
    Accrue_Halo halo;
    harness_peak_mark();
    EXPECT_OK(Accrue_Halo_create_shared(count, ids, MPI_INFO_NULL, harness_comm(), &halo));
    if (!harness.sanitized)
        EXPECT_BETWEEN(harness_peak_growth(), 0, most_memory);
    EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, values, MPI_INT, MPI_SUM, halo));
    for (int i = 0; i < count; i++) {
        const bool shared = (i < overlap && harness.rank > 0) ||
                            (i >= count - overlap && harness.rank < harness.size - 1);
        if (!EXPECT_EQ(values[i], 1 + shared))
            break;
    }
    EXPECT_OK(Accrue_Halo_free(&halo));
    free(ids);
    free(values);
}

static void a_million_ids_are_found_in_rounds(void)
{
    ids_sum(1100000, 32L * MEBIBYTE);
}

static void ten_million_ids_take_less_memory_than_they_fill(void)
{
    ids_sum(10000000, 80000000);
}

/* The test is over by then, so a failure ends the job. */
static int halo_free_at_finalize(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)state;
    struct ring *ring = value;
    if (Accrue_Halo_free(&ring->halo) != MPI_SUCCESS || ring->halo != ACCRUE_HALO_NULL)
        abort();
    return MPI_SUCCESS;
}

/* First in the program, so that this callback runs after the library's own. */
static void a_halo_may_be_freed_inside_finalize(void)
{
    int key;
    EXPECT_OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, halo_free_at_finalize, &key, NULL));
    static struct ring ring;
    EXPECT_OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, &ring));
    EXPECT_OK(MPI_Comm_free_keyval(&key));
    ring = ring_create(8, harness_comm());
    EXPECT_OK(ring_sum(&ring));
    ring_expect(&ring, 1, 0);
}

HARNESS_MAIN("1 shm, 2 shm, 2 tcp only=a_halo_may_be_freed_inside_finalize, 2 shm large",
             TEST(a_halo_may_be_freed_inside_finalize),
             TEST(ten_thousand_halos_leave_nothing_behind), TEST(thousands_of_halos_live_at_once),
             TEST(a_grid_is_planned_from_its_surface), TEST(a_million_ids_are_found_in_rounds),
             LARGE_TEST(ten_thousand_halos_leave_nothing_behind),
             LARGE_TEST(thousands_of_halos_live_at_once),
             LARGE_TEST(ten_million_ids_take_less_memory_than_they_fill))
