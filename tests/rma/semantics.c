/* What one-sided updates do: where they land, in what order, and when they can be seen. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

static const int64_t lengths[] = {1, 3, 255, 257, 2047, 2049, 4097, 40001, 100000};
enum { LONGEST = 100000 };

static void updates_take_the_intended_transport(void)
{
    const int from = rank_before(harness.rank);
    const int64_t updated = harness_stat("rma_bytes");
    const int64_t carried = harness_stat(harness_transport_stat(from));
    struct fixture f = fixture_of_values(LONGEST);
    int64_t *values = values_make(LONGEST, harness.rank, 3);
    values_push(values, LONGEST, rank_after(harness.rank), 0, MPI_SUM, f.win);
    EXPECT_OK(Accrue_Win_fence(f.win));
    values_expect(f.values, LONGEST, from, 3);
    EXPECT_EQ(harness_stat("rma_bytes") - updated, LONGEST * sizeof *values);
    if (from != harness.rank)
        EXPECT(harness_stat(harness_transport_stat(from)) - carried >= LONGEST * 8L);
    free(values);
    fixture_detach(&f);
}

/* Rank r has 4 (r + 1) values and a unit of 8, 4, 2 or 1 bytes. Everyone adds to the last value. */
static void every_flavor_has_its_own_sizes_and_units(void)
{
    for (enum flavor flavor = CREATED; flavor < FLAVORS && flavor_is_possible(flavor); flavor++) {
        const int64_t count = 4L * (harness.rank + 1), one = 1;
        struct fixture f = fixture_attach(flavor, count * 8, 8 >> harness.rank % 4);
        for (int target = 0; target < harness.size; target++) {
            const MPI_Aint last = (4L * (target + 1) - 1) << target % 4;
            value_add(harness.rank + 1, target, last, f.win);
            EXPECT_ERROR(Accrue_Accumulate(&one, 1, MPI_INT64_T, target, last + 1, 1, MPI_INT64_T,
                                           MPI_SUM, f.win),
                         MPI_ERR_RMA_RANGE, "disp");
        }
        EXPECT_OK(Accrue_Win_fence(f.win));
        values_expect(f.values, count - 1, 0, 0);
        EXPECT_EQ(f.values[count - 1], harness.size * (harness.size + 1) / 2);
        fixture_detach(&f);
    }
}

/* An odd number of values puts the next rank's part off a 16-byte boundary. Emulated nodes hide the
   real one, where the MPI lays the parts out. */
static void an_allocated_window_may_have_any_size(void)
{
    struct fixture f = fixture_attach(ALLOCATED, 3 * sizeof(int64_t), sizeof(int64_t));
    const int64_t values[] = {harness.rank + 1, harness.rank + 2, harness.rank + 3};
    values_push(values, 3, rank_after(harness.rank), 0, MPI_SUM, f.win);
    EXPECT_OK(Accrue_Win_fence(f.win));
    values_expect(f.values, 3, rank_before(harness.rank) + 1, 1);
    fixture_detach(&f);
}

/* Alone in its job: no earlier window has shown what this MPI does with bases. */
static void the_first_window_may_be_a_shared_one(void)
{
    int64_t *value;
    MPI_Win win;
    MPI_Win_allocate_shared(sizeof *value, 8, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&value, &win);
    *value = 0;
    EXPECT_OK(Accrue_Win_attach(win, MPI_COMM_WORLD));
    value_add(7, rank_after(harness.rank), 0, win);
    EXPECT_OK(Accrue_Win_detach(win));
    EXPECT_EQ(*value, 7);
    MPI_Win_free(&win);
}

/* The second window lies inside the first, whose registration a network may use again. */
static void a_window_may_start_anywhere(void)
{
    int64_t *values = values_make(1000, 0, 0);
    const int firsts[] = {1, 501};
    MPI_Win windows[2];
    for (int i = 0; i < 2; i++) {
        MPI_Win_create(values + firsts[i], (999 - firsts[i]) * 8, 8, MPI_INFO_NULL, MPI_COMM_WORLD,
                       &windows[i]);
        EXPECT_OK(Accrue_Win_attach(windows[i], MPI_COMM_WORLD));
        value_add(7, rank_after(harness.rank), 0, windows[i]);
    }
    for (int i = 1; i >= 0; i--) {
        EXPECT_OK(Accrue_Win_detach(windows[i]));
        MPI_Win_free(&windows[i]);
        values[firsts[i]] -= 7;
    }
    values_expect(values, 1000, 0, 0);
    free(values);
}

/* Each rank's part comes from malloc, at an address that a guess from the sizes could fit. */
static void parts_that_are_not_shared_are_not_guessed_at(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shm", "false");
    for (int k = 0; k < (harness.large ? 600 : 8); k++) {
        const int count = harness.rank ? 4 : 1 + 2 * k;
        int64_t *values;
        MPI_Win win;
        MPI_Win_allocate(8 * count, 8, info, MPI_COMM_WORLD, (void *)&values, &win);
        memset(values, 0, 8 * (size_t)count);
        EXPECT_OK(Accrue_Win_attach(win, MPI_COMM_WORLD));
        value_add(1, rank_after(harness.rank), 0, win);
        EXPECT_OK(Accrue_Win_detach(win));
        EXPECT_EQ(values[0], 1);
        MPI_Win_free(&win);
    }
    MPI_Info_free(&info);
}

static void a_rank_may_expose_nothing(void)
{
    struct fixture f = fixture_of_values(harness.rank == 0 ? 1 : 0);
    value_add(1, 0, 0, f.win);
    counter_raise(rank_after(harness.rank), 0, f.win);
    EXPECT_OK(Accrue_Win_wait_notify(0, 1, f.win));
    EXPECT_OK(Accrue_Win_fence(f.win));
    if (harness.rank == 0)
        EXPECT_EQ(f.values[0], harness.size);
    fixture_detach(&f);
}

static void targets_are_the_windows_ranks_whatever_the_communicator(void)
{
    MPI_Comm reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -harness.rank, &reversed);
    struct fixture f = fixture_create(CREATED, 8, 8);
    EXPECT_OK(Accrue_Win_attach(f.win, reversed));
    MPI_Comm_free(&reversed);
    value_add(100 + harness.rank, rank_after(harness.rank), 0, f.win);
    EXPECT_OK(Accrue_Win_fence(f.win));
    EXPECT_EQ(f.values[0], 100 + rank_before(harness.rank));
    fixture_detach(&f);
}

static void a_short_sum_follows_a_long_replace(void)
{
    struct fixture f = fixture_of_values(LONGEST);
    const int target = rank_after(harness.rank);
    for (int i = 0; i < LENGTH_OF(lengths); i++) {
        const int64_t count = lengths[i];
        int64_t *values = values_make(count, i, 2);
        value_add(999, target, 0, f.win);
        values_push(values, count, target, 0, MPI_REPLACE, f.win);
        memset(values, -1, (size_t)count * sizeof *values); /* the origin is free on return */
        value_add(5, target, count - 1, f.win);
        EXPECT_OK(Accrue_Win_fence(f.win));
        values_expect(f.values, count - 1, i, 2);
        EXPECT_EQ(f.values[count - 1], i + 2 * (count - 1) + 5);
        EXPECT_OK(Accrue_Win_fence(f.win));
        free(values);
    }
    fixture_detach(&f);
}

/* Products and sums do not commute, so any other order gives another result. */
static void a_stream_keeps_its_order(void)
{
    struct fixture f = fixture_of_values(1);
    uint64_t expected = 0;
    for (uint64_t i = 0; i < 20000; i++) {
        const uint64_t value = 2 * i + 1;
        EXPECT_OK(Accrue_Accumulate(&value, 1, MPI_UINT64_T, rank_after(harness.rank), 0, 1,
                                    MPI_UINT64_T, i % 2 ? MPI_PROD : MPI_SUM, f.win));
        expected = i % 2 ? expected * value : expected + value;
    }
    EXPECT_OK(Accrue_Win_fence(f.win));
    EXPECT_BYTES(f.values, &expected, sizeof expected);
    fixture_detach(&f);
}

static void data_is_visible_at_each_notification(void)
{
    enum { ARRIVED = 63, CHECKED = 0 };
    struct fixture f = fixture_of_values(LONGEST + 1);
    const int target = rank_after(harness.rank);
    for (int round = 0; round < 2 * LENGTH_OF(lengths); round++) {
        const int64_t count = lengths[round / 2];
        int64_t *values = values_make(count, round, 1);
        if (round % 2)
            value_add(1, target, LONGEST, f.win);
        EXPECT_OK(Accrue_Accumulate_notify(values, count, MPI_INT64_T, target, 0, count,
                                           MPI_INT64_T, MPI_REPLACE, ARRIVED, f.win));
        EXPECT_OK(Accrue_Win_wait_notify(ARRIVED, 1, f.win));
        values_expect(f.values, count, round, 1);
        EXPECT_EQ(f.values[LONGEST], (round + 1) / 2);
        counter_raise(rank_before(harness.rank), CHECKED, f.win);
        EXPECT_OK(Accrue_Win_wait_notify(CHECKED, 1, f.win));
        free(values);
    }
    fixture_detach(&f);
}

static bool counter_test(int counter, MPI_Count count, MPI_Win win)
{
    int flag = -1;
    EXPECT_OK(Accrue_Win_test_notify(counter, count, win, &flag));
    return flag;
}

static void counters_are_separate_and_taken_exactly(void)
{
    struct fixture f = fixture_of_values(1), other = fixture_of_values(1);
    for (int counter = 0; counter < 64; counter++)
        for (int i = 0; i <= counter; i++)
            counter_raise(rank_after(harness.rank), counter, f.win);
    while (!counter_test(63, 60, f.win))
        harness_sleep(1e-4);
    EXPECT_OK(Accrue_Win_wait_notify(63, 4, f.win));
    for (int counter = 0; counter < 63; counter++) {
        EXPECT(!counter_test(counter, 1, other.win));
        EXPECT(!counter_test(counter, counter + 2, f.win));
        EXPECT(counter_test(counter, counter + 1, f.win));
        EXPECT(!counter_test(counter, 1, f.win));
    }
    EXPECT(counter_test(63, 0, f.win));
    EXPECT(!counter_test(63, 1, f.win));
    fixture_detach(&other);
    fixture_detach(&f);
}

static void mpi_get_sees_what_was_flushed(void)
{
#ifdef __SANITIZE_THREAD__
    harness_skip("the race detector cannot follow an order that passes through another process");
    return;
#endif
    const int target = rank_after(harness.rank);
    for (enum flavor flavor = CREATED; flavor < FLAVORS && flavor_is_possible(flavor); flavor++) {
        enum { COUNT = 5000 };
        struct fixture f = fixture_attach(flavor, COUNT * 8L, 8);
        int64_t *ones = values_make(COUNT, 1, 0), *seen = values_make(COUNT, 0, 0);
        MPI_Win_lock_all(0, f.win);
        for (int round = 1; round <= 6; round++) {
            const int count = round <= 3 ? COUNT : 3;
            values_push(ones, count, target, 0, MPI_SUM, f.win);
            EXPECT_OK(round % 2 ? Accrue_Win_flush(target, f.win) : Accrue_Win_flush_all(f.win));
            MPI_Get(seen, count, MPI_INT64_T, target, 0, count, MPI_INT64_T, f.win);
            MPI_Win_flush(target, f.win);
            values_expect(seen, count, round, 0);
        }
        MPI_Win_unlock_all(f.win);
        free(seen);
        free(ones);
        fixture_detach(&f);
    }
}

static void indices_may_repeat_and_count_extents(void)
{
    /* The middle two of each four values. */
    const int start = 1, indices[] = {2, 0, 2, -1, 2};
    MPI_Datatype middle, entry;
    MPI_Type_create_indexed_block(1, 2, &start, MPI_INT64_T, &middle);
    MPI_Type_create_resized(middle, 0, 32, &entry);
    MPI_Type_commit(&entry);
    struct fixture f = fixture_of_values(15);
    int64_t *values = values_make(20, 0, 1);
    EXPECT_OK(Accrue_Accumulate_indexed(values, 5, entry, rank_after(harness.rank), 4, indices,
                                        MPI_SUM, f.win));
    MPI_Type_free(&entry);
    MPI_Type_free(&middle);
    EXPECT_OK(Accrue_Win_fence(f.win));
    const int64_t expected[] = {0, 13, 14, 0, 0, 5, 6, 0, 0, 0, 0, 0, 0, 1 + 9 + 17, 2 + 10 + 18};
    EXPECT_BYTES(f.values, expected, sizeof expected);
    free(values);
    fixture_detach(&f);
}

struct particle {
    char kind;
    double mass;
    int32_t cell;
};

static MPI_Datatype particles_type(int count)
{
    const int blocks[] = {1, 1, 1};
    const MPI_Aint places[] = {offsetof(struct particle, kind), offsetof(struct particle, mass),
                               offsetof(struct particle, cell)};
    const MPI_Datatype members[] = {MPI_CHAR, MPI_DOUBLE, MPI_INT32_T};
    MPI_Datatype one, all;
    MPI_Type_create_struct(3, blocks, places, members, &one);
    MPI_Type_contiguous(count, one, &all);
    MPI_Type_commit(&all);
    MPI_Type_free(&one);
    return all;
}

static void replace_takes_mixed_types_and_keeps_their_gaps(void)
{
    enum { COUNT = 3000, BYTES = COUNT * sizeof(struct particle) };
    struct particle *sent = harness_alloc(BYTES), *expected = harness_alloc(BYTES);
    memset(sent, -1, BYTES);
    for (int i = 0; i < COUNT; i++) {
        sent[i].kind = expected[i].kind = (char)('a' + i % 26);
        sent[i].mass = expected[i].mass = i / 3.0;
        sent[i].cell = expected[i].cell = -i;
    }
    MPI_Datatype types[] = {particles_type(1), particles_type(COUNT)};
    const int counts[] = {COUNT, 1};
    for (int k = 0; k < 2; k++) {
        struct fixture f = fixture_attach(CREATED, BYTES, 1);
        EXPECT_OK(Accrue_Accumulate(sent, counts[k], types[k], rank_after(harness.rank), 0,
                                    counts[!k], types[!k], MPI_REPLACE, f.win));
        EXPECT_OK(Accrue_Win_fence(f.win));
        EXPECT_BYTES(f.bytes, expected, BYTES);
        fixture_detach(&f);
    }
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
    free(expected);
    free(sent);
}

static void an_origin_inside_its_own_target_is_read_first(void)
{
    enum { COUNT = 5000 };
    struct fixture f = fixture_of_values(COUNT + 1);
    for (int i = 0; i <= COUNT; i++)
        f.values[i] = i;
    values_push(f.values, COUNT, harness.rank, 1, MPI_SUM, f.win);
    EXPECT_OK(Accrue_Win_fence(f.win));
    values_expect(f.values + 1, COUNT, 1, 2);
    fixture_detach(&f);
}

static void null_targets_and_empty_updates_change_nothing(void)
{
    struct fixture f = fixture_of_values(1);
    const int64_t one = 1;
    value_add(1, MPI_PROC_NULL, 1000, f.win);
    EXPECT_OK(Accrue_Accumulate_notify(&one, 1, MPI_INT64_T, MPI_PROC_NULL, 0, 1, MPI_INT64_T,
                                       MPI_SUM, 0, f.win));
    values_push(NULL, 0, 0, 1, MPI_SUM, f.win);
    EXPECT_OK(Accrue_Accumulate_indexed(NULL, 0, MPI_INT64_T, 0, 0, NULL, MPI_SUM, f.win));
    EXPECT_OK(Accrue_Win_flush(MPI_PROC_NULL, f.win));
    EXPECT_OK(Accrue_Win_flush(0, f.win));
    EXPECT_OK(Accrue_Win_fence(f.win));
    EXPECT_EQ(f.values[0], 0);
    EXPECT(!counter_test(0, 1, f.win));
    fixture_detach(&f);
}

/* MPI gives each new window the last one's handle. */
static void windows_come_and_go(void)
{
    for (int round = 1; round <= 4; round++) {
        struct fixture f = fixture_of_values(round);
        for (int again = 1; again <= 2; again++) {
            value_add(round, rank_after(harness.rank), round - 1, f.win);
            EXPECT_OK(Accrue_Win_detach(f.win));
            EXPECT_EQ(f.values[round - 1], (int64_t)round * again);
            EXPECT_OK(Accrue_Win_attach(f.win, harness_comm()));
        }
        fixture_detach(&f);
    }
}

static void freeing_an_attached_window_completes_it(void)
{
    struct fixture f = fixture_of_values(1);
    value_add(7, rank_after(harness.rank), 0, f.win);
    EXPECT_EQ(MPI_Win_free(&f.win), MPI_SUCCESS);
    EXPECT_EQ(f.values[0], 7);
    free(f.values);

    /* Updates are still landing when the host would release the memory. */
    const int64_t count = harness.tiny ? 1000 : 1 << 19;
    int64_t *values = values_make(count, 1, 0);
    for (int i = 0; i < 12; i++) {
        f = fixture_attach(ALLOCATED, 8 * count, 8);
        for (int k = 0; k <= i % 3; k++)
            values_push(values, count, rank_after(harness.rank), 0, MPI_SUM, f.win);
        fixture_free(&f);
    }
    free(values);
}

static int window_free_late(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)extra;
    struct fixture *f = value;
    if (MPI_Win_free(&f->win) != MPI_SUCCESS || f->values[0] != 1)
        abort();
    free(f->values);
    return MPI_Comm_free_keyval(&key);
}

/* MPICH itself fails if a window is never freed, so MPI_Finalize frees this one. As the first test
   it hooks MPI_Finalize before Accrue does, and its hook runs after Accrue's. */
static void a_window_may_stay_attached_until_the_end(void)
{
    static struct fixture f;
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, window_free_late, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &f);
    f = fixture_of_values(1);
    value_add(1, rank_after(harness.rank), 0, f.win);
    EXPECT_OK(Accrue_Win_fence(f.win));
}

/* Lazily zeroed pages keep the memory in use small. */
static void offsets_pass_32_bits(void)
{
    const int64_t count = ((int64_t)1 << 29) + 2;
    const int last = (int)count - 1;
    struct fixture f = fixture_of_values(harness.rank == 0 ? count : 0);
    const int64_t one = 1;
    value_add(1, 0, count - 2, f.win);
    EXPECT_OK(Accrue_Accumulate_indexed(&one, 1, MPI_INT64_T, 0, 0, &last, MPI_SUM, f.win));
    EXPECT_OK(Accrue_Win_fence(f.win));
    if (harness.rank == 0)
        values_expect(f.values + count - 2, 2, harness.size, 0);
    fixture_detach(&f);
}

static void counts_pass_31_bits(void)
{
    const int64_t count = ((int64_t)1 << 31) + 5;
    struct fixture f = fixture_attach(CREATED, harness.rank == 0 ? count : 0, 1);
    if (harness.rank == 1) {
        char *ones = memset(harness_alloc((size_t)count), 1, (size_t)count);
        ones[count - 1] = 2;
        EXPECT_OK(
            Accrue_Accumulate(ones, count, MPI_UINT8_T, 0, 0, count, MPI_UINT8_T, MPI_SUM, f.win));
        free(ones);
    }
    EXPECT_OK(Accrue_Win_fence(f.win));
    if (harness.rank == 0) {
        EXPECT(f.bytes[0] == 1 && memcmp(f.bytes, f.bytes + 1, (size_t)count - 2) == 0);
        EXPECT_EQ(f.bytes[count - 1], 2);
    }
    fixture_detach(&f);
}

/* As Debian sets it up, Open MPI 4.1 cannot create a window on one process. */
HARNESS_MAIN(
    "1 shm OMPI_MCA_osc=^ucx, "
    "2 shm, 3 shm tiny ACCRUE_KERNELS=mpi, 2 tcp windows, 2 mpi windows, 4 nodes windows chaos, 2 "
    "shm large, "
    "2 shm only=the_first_window_may_be_a_shared_one",
    LONE_TEST(the_first_window_may_be_a_shared_one), TEST(a_window_may_stay_attached_until_the_end),
    TEST(updates_take_the_intended_transport), TEST(every_flavor_has_its_own_sizes_and_units),
    TEST(an_allocated_window_may_have_any_size), TEST(a_window_may_start_anywhere),
    TEST(parts_that_are_not_shared_are_not_guessed_at),
    LARGE_TEST(parts_that_are_not_shared_are_not_guessed_at), TEST(a_rank_may_expose_nothing),
    TEST(targets_are_the_windows_ranks_whatever_the_communicator),
    TEST(a_short_sum_follows_a_long_replace), TEST(a_stream_keeps_its_order),
    TEST(data_is_visible_at_each_notification), TEST(counters_are_separate_and_taken_exactly),
    TEST(mpi_get_sees_what_was_flushed), TEST(indices_may_repeat_and_count_extents),
    TEST(replace_takes_mixed_types_and_keeps_their_gaps),
    TEST(an_origin_inside_its_own_target_is_read_first),
    TEST(null_targets_and_empty_updates_change_nothing), TEST(windows_come_and_go),
    TEST(freeing_an_attached_window_completes_it), LARGE_TEST(offsets_pass_32_bits),
    LARGE_TEST(counts_pass_31_bits))
