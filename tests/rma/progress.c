/* Updates complete whatever the target does, lose nothing under contention, and stay in bounded
 * memory. A target that needs to call something would hang these tests, which then time out. */
#include "fixture.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { LONG_COUNT = 300000, THREADS = 3 };

/* Watches memory that the library's thread writes, which the race detector would report. */
__attribute__((no_sanitize("thread"))) static int64_t value_peek(const volatile int64_t *value)
{
    return *value;
}

static void target_computes(const int64_t *done)
{
    while (!value_peek(done))
        continue;
}

static void target_sleeps(const int64_t *done)
{
    while (!value_peek(done))
        harness_sleep(0.005);
}

static void target_blocks_in_mpi(const int64_t *done)
{
    (void)done;
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 is let go only after rank 1's flushes have returned. */
static void flush_while(void (*occupy)(const int64_t *done))
{
    struct fixture f = fixture_of_values(LONG_COUNT + 1);
    if (harness.rank == 0) {
        occupy(&f.values[LONG_COUNT]);
    } else if (harness.rank == 1) {
        int64_t *values = values_make(LONG_COUNT, 0, 1);
        harness_sleep(0.02); /* so that the target's helper has gone to sleep */
        value_add(0, 0, 0, f.win);
        EXPECT_OK(Accrue_Win_flush(0, f.win));
        values_push(values, LONG_COUNT, 0, 0, MPI_SUM, f.win);
        EXPECT_OK(Accrue_Win_flush(0, f.win));
        value_add(1, 0, LONG_COUNT, f.win);
        EXPECT_OK(Accrue_Win_flush(0, f.win));
        if (occupy == target_blocks_in_mpi)
            MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        free(values);
    }
    EXPECT_OK(Accrue_Win_fence(f.win));
    if (harness.rank == 0)
        values_expect(f.values, LONG_COUNT, 0, 1);
    fixture_detach(&f);
}

static void a_flush_returns_while_the_target_computes(void)
{
    flush_while(target_computes);
}

static void a_flush_returns_while_the_target_sleeps(void)
{
    flush_while(target_sleeps);
}

static void a_flush_returns_while_the_target_blocks_in_mpi(void)
{
    flush_while(target_blocks_in_mpi);
}

static void a_short_update_goes_out_with_no_further_call(void)
{
    enum { ROUNDS = 3 };
    struct fixture f = fixture_of_values(ROUNDS);
    for (int round = 0; round < ROUNDS; round++) {
        value_add(1, rank_after(harness.rank), round, f.win);
        target_sleeps(&f.values[round]);
        harness_sleep(0.01 * round);
    }
    EXPECT_OK(Accrue_Win_fence(f.win));
    values_expect(f.values, ROUNDS, 1, 0);
    fixture_detach(&f);
}

/* Rank 1 streams at rank 0 until rank 2 has answered a lone update that was made first. */
static void a_stream_does_not_hold_up_another_target(void)
{
    if (harness.size < 3) {
        harness_skip("needs three ranks");
        return;
    }
    struct fixture f = fixture_of_values(2);
    if (harness.rank == 1) {
        value_add(1, 2, 0, f.win);
        while (!value_peek(&f.values[0]))
            value_add(1, 0, 1, f.win);
    } else if (harness.rank == 2) {
        target_sleeps(&f.values[0]);
        value_add(1, 1, 0, f.win);
    }
    EXPECT_OK(Accrue_Win_fence(f.win));
    EXPECT_EQ(f.values[0], harness.rank == 1 || harness.rank == 2);
    fixture_detach(&f);
}

static void waiting_for_a_notification_keeps_mpi_moving(void)
{
    struct fixture f = fixture_of_values(1);
    int64_t *values = values_make(LONG_COUNT, harness.rank, 1);
    if (harness.rank == 0) {
        MPI_Request request;
        MPI_Irecv(values, LONG_COUNT, MPI_INT64_T, 1, 0, MPI_COMM_WORLD, &request);
        EXPECT_OK(Accrue_Win_wait_notify(0, 1, f.win));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Irecv(values, LONG_COUNT, MPI_INT64_T, 1, 0, MPI_COMM_WORLD, &request);
        for (int flag = 0; !flag && EXPECT_OK(Accrue_Win_test_notify(0, 1, f.win, &flag));)
            continue;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        values_expect(values, LONG_COUNT, 1, 1);
    }
    for (int round = 0; harness.rank == 1 && round < 2; round++) {
        MPI_Ssend(values, LONG_COUNT, MPI_INT64_T, 0, 0, MPI_COMM_WORLD);
        counter_raise(0, 0, f.win);
    }
    free(values);
    fixture_detach(&f);
}

enum { CONTENDED = 3000, CONTENDED_ROUNDS = 12, SHORT_UPDATES = 300 };

/* Each round adds 2 to every value of every rank, and one more for each short update to three. */
static void *window_contend(void *argument)
{
    const MPI_Win win = *(const MPI_Win *)argument;
    int64_t *ones = values_make(CONTENDED, 1, 0);
    int indices[CONTENDED];
    for (int i = 0; i < CONTENDED; i++)
        indices[i] = i * 7 % CONTENDED;
    for (int round = 0; round < CONTENDED_ROUNDS; round++) {
        for (int i = 0; i < SHORT_UPDATES * harness.size; i++)
            values_push(ones, 3, i % harness.size, 0, MPI_SUM, win);
        for (int target = 0; target < harness.size; target++) {
            EXPECT_OK(Accrue_Accumulate_indexed(ones, CONTENDED, MPI_INT64_T, target, 0, indices,
                                                MPI_SUM, win));
            EXPECT_OK(Accrue_Accumulate_notify(ones, CONTENDED, MPI_INT64_T, target, 0, CONTENDED,
                                               MPI_INT64_T, MPI_SUM, 1, win));
        }
        EXPECT_OK(round % 2 ? Accrue_Win_flush_all(win)
                            : Accrue_Win_flush(round % harness.size, win));
    }
    EXPECT_OK(Accrue_Win_wait_notify(1, (MPI_Count)CONTENDED_ROUNDS * harness.size, win));
    free(ones);
    return NULL;
}

static void many_origins_and_threads_give_exact_totals(void)
{
    struct fixture f = fixture_of_values(CONTENDED);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        EXPECT_EQ(pthread_create(&threads[i], NULL, window_contend, &f.win), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    const int64_t rounds = (int64_t)THREADS * CONTENDED_ROUNDS * harness.size;
    values_expect(f.values, 3, rounds * (2 + SHORT_UPDATES), 0);
    values_expect(f.values + 3, CONTENDED - 3, rounds * 2, 0);
    fixture_detach(&f);
}

static void *window_fence_often(void *argument)
{
    const struct fixture *f = argument;
    for (int round = 1; round <= 20; round++) {
        value_add(1, rank_after(harness.rank), round % 2, f->win);
        EXPECT_OK(Accrue_Win_fence(f->win));
        EXPECT_EQ(f->values[round % 2], (round + 1) / 2);
    }
    return NULL;
}

static void threads_fence_different_windows_at_once(void)
{
    struct fixture fixtures[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        fixtures[i] = fixture_of_values(2);
    for (int i = 0; i < THREADS; i++)
        EXPECT_EQ(pthread_create(&threads[i], NULL, window_fence_often, &fixtures[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        fixture_detach(&fixtures[i]);
}

/* Rank 0 only sleeps, while rank 1 sends it `shorts` updates of 24 bytes and then one of `count`
   values. */
static void flood(int64_t shorts, int64_t count)
{
    struct fixture f = fixture_of_values(harness.rank == 0 ? count + 1 : 0);
    int64_t *ones = values_make(harness.rank == 1 ? count : 1, 1, 0);
    harness_peak_mark();
    if (harness.rank == 0) {
        target_sleeps(&f.values[count]);
    } else if (harness.rank == 1) {
        for (int64_t i = 0; i < shorts; i++)
            values_push(ones, 3, 0, 0, MPI_SUM, f.win);
        values_push(ones, count, 0, 0, MPI_SUM, f.win);
        value_add(1, 0, count, f.win);
    }
    EXPECT_OK(Accrue_Win_fence(f.win));
    if (!harness.sanitized)
        EXPECT_BETWEEN(harness_peak_growth(), INT64_MIN, 8 << 20);
    if (harness.rank == 0) {
        values_expect(f.values, 3, shorts + 1, 0);
        values_expect(f.values + 3, count - 3, 1, 0);
    }
    free(ones);
    fixture_detach(&f);
}

static void a_fast_origin_is_held_back(void)
{
    const int64_t scale = harness.tiny || harness.chaos ? 1 : 40;
    flood(20000 * scale, 100000 * scale);
}

static void a_gibibyte_streams_in_bounded_memory(void)
{
    flood(10000000, (int64_t)1 << 27);
}

static void an_idle_window_costs_nothing(void)
{
    if (harness.carried) {
        harness_skip("MPI has nothing to sleep on, so the helper thread polls it");
        return;
    }
    struct fixture f = fixture_of_values(1);
    value_add(1, rank_after(harness.rank), 0, f.win);
    EXPECT_OK(Accrue_Win_fence(f.win));
    harness_sleep(0.1);
    const int64_t wakeups = harness_stat("helper_wakeups");
    const clock_t start = clock();
    harness_sleep(0.2);
    if (!harness.sanitized)
        EXPECT_BETWEEN(clock() - start, 0, CLOCKS_PER_SEC / 100);
    EXPECT_BETWEEN(harness_stat("helper_wakeups") - wakeups, 0, 3);
    harness_barrier();
    fixture_detach(&f);
}

HARNESS_MAIN("2 shm multiple, 2 tcp multiple, 2 mpi multiple, 3 nodes multiple tiny chaos, "
             "2 shm large, 2 tcp windows large",
             TEST(a_flush_returns_while_the_target_computes),
             TEST(a_flush_returns_while_the_target_sleeps),
             TEST(a_flush_returns_while_the_target_blocks_in_mpi),
             TEST(a_short_update_goes_out_with_no_further_call),
             TEST(a_stream_does_not_hold_up_another_target),
             TEST(waiting_for_a_notification_keeps_mpi_moving),
             TEST(many_origins_and_threads_give_exact_totals),
             TEST(threads_fence_different_windows_at_once), TEST(a_fast_origin_is_held_back),
             TEST(an_idle_window_costs_nothing), LARGE_TEST(a_gibibyte_streams_in_bounded_memory))
