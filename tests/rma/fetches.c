/* Fetching calls, and windows that the ranks of a node update directly. */
#include "fixture.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { STRIPE = 1 << 16, THREADS = 2 };

static bool is_near(int rank)
{
    return harness.route != ROUTE_TCP && rank % harness.nodes == harness.rank % harness.nodes;
}

static void for_each_flavor(void (*test)(struct fixture *f), int64_t bytes, int unit)
{
    for (enum flavor flavor = CREATED; flavor <= ACCRUES; flavor++) {
        if (!flavor_is_possible(flavor))
            continue;
        harness_note("flavor %d", flavor);
        struct fixture f = fixture_attach(flavor, bytes, unit);
        test(&f);
        fixture_detach(&f);
    }
}

static void count_direct_calls(struct fixture *f)
{
    for (int target = 0; target < harness.size; target++) {
        const int64_t before = harness_stat("rma_direct_messages");
        value_add(1, target, 0, f->win);
        if (f->flavor != ALLOCATED) /* which depends on the MPI */
            EXPECT_EQ(harness_stat("rma_direct_messages") - before,
                      f->flavor != CREATED && is_near(target));
    }
    EXPECT_OK(Accrue_Win_fence(f->win));
    EXPECT_EQ(f->values[0], harness.size);
}

static void a_node_updates_memory_that_it_shares_directly(void)
{
    for_each_flavor(count_direct_calls, 8, 8);
}

enum { TICKETS = 300 };

/* Half are drawn by addition and half by swapping, from a counter that lies across two stripes. */
static void *tickets_draw(void *argument)
{
    const struct fixture *f = argument;
    const int64_t one = 1;
    for (int i = 0; i < TICKETS; i++) {
        int64_t ticket = 0, seen = -1;
        if (i % 2)
            EXPECT_OK(
                Accrue_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, STRIPE - 1, MPI_SUM, f->win));
        while (EXPECT_OK(Accrue_Win_flush(0, f->win)) && i % 2 == 0 && seen != ticket) {
            const int64_t next = (seen = ticket) + 1;
            EXPECT_OK(
                Accrue_Compare_and_swap(&next, &seen, &ticket, MPI_INT64_T, 0, STRIPE - 1, f->win));
        }
        EXPECT_OK(Accrue_Accumulate(&(int8_t){1}, 1, MPI_INT8_T, 0, ticket, 1, MPI_INT8_T, MPI_SUM,
                                    f->win));
    }
    return NULL;
}

static void draw_tickets_on_threads(struct fixture *f)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, tickets_draw, f);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    EXPECT_OK(Accrue_Win_fence(f->win));
    for (int i = 0, total = TICKETS * THREADS * harness.size; harness.rank == 0 && i <= total; i++)
        if (!EXPECT_EQ(f->bytes[i], i < total))
            break;
}

static void no_ticket_is_drawn_twice(void)
{
    for_each_flavor(draw_tickets_on_threads, 2L * STRIPE, 1);
}

enum { ROW = 3 * STRIPE / 8 };

/* The row starts off its alignment, so that a value lies across each boundary between stripes. */
static void race_on_a_row(struct fixture *f)
{
    int64_t *ones = values_make(ROW, 1, 0), *marks = values_make(ROW, -(harness.rank % 2), 0),
            *seen = values_make(ROW, 0, 0);
    MPI_Datatype backwards;
    MPI_Type_vector(ROW, 1, -1, MPI_INT64_T, &backwards);
    MPI_Type_commit(&backwards);
    for (int round = 0; round < 20; round++) {
        values_push(ones, ROW, 0, 4, MPI_SUM, f->win);
        EXPECT_OK(Accrue_Accumulate(ones, ROW, MPI_INT64_T, 0, 4 + 8 * (ROW - 1), 1, backwards,
                                    MPI_SUM, f->win));
        EXPECT_OK(Accrue_Get_accumulate(marks, ROW, MPI_INT64_T, seen, ROW, MPI_INT64_T, 0,
                                        4 + 8 * ROW, ROW, MPI_INT64_T, MPI_REPLACE, f->win));
        EXPECT_OK(Accrue_Win_flush(0, f->win));
        for (int i = 0; i < ROW && EXPECT_BETWEEN(seen[i], -1, 0);)
            i++;
    }
    EXPECT_OK(Accrue_Win_fence(f->win));
    EXPECT_OK(Accrue_Get(seen, ROW, MPI_INT64_T, 0, 4, ROW, MPI_INT64_T, f->win));
    EXPECT_OK(Accrue_Win_fence(f->win));
    values_expect(seen, ROW, 40L * harness.size, 0);
    MPI_Type_free(&backwards);
    free(ones);
    free(marks);
    free(seen);
}

static void direct_packet_and_own_updates_lose_and_tear_nothing(void)
{
    for_each_flavor(race_on_a_row, 16L * ROW + 16, 1);
}

enum { MANY = 20000 };

static void fetch_many_at_once(struct fixture *f)
{
    int64_t *olds = values_make(MANY, 1, 0);
    for (int i = 0; i < MANY; i++) /* each is its own result */
        EXPECT_OK(Accrue_Fetch_and_op(&olds[i], &olds[i], MPI_INT64_T, rank_after(harness.rank), 0,
                                      MPI_SUM, f->win));
    EXPECT_OK(Accrue_Win_flush_all(f->win));
    values_expect(olds, MANY, 0, 1);
    free(olds);
}

static void many_fetches_are_in_flight_and_in_order(void)
{
    for_each_flavor(fetch_many_at_once, 8, 8);
}

/* The target waits in MPI, where only its helper can answer. */
static void fetch_from_a_busy_target(int64_t count)
{
    struct fixture f = fixture_of_values(count);
    int64_t *values = values_make(count, 1, 0), *olds = values_make(count, -1, 0);
    for (int64_t i = 0; i < count; i++)
        f.values[i] = i;
    EXPECT_OK(Accrue_Win_fence(f.win));
    harness_peak_mark();
    if (harness.rank == 0) {
        EXPECT_OK(Accrue_Get_accumulate(values, count, MPI_INT64_T, olds, count, MPI_INT64_T, 1, 0,
                                        count, MPI_INT64_T, MPI_SUM, f.win));
        EXPECT_OK(Accrue_Get(values, count, MPI_INT64_T, 1, 0, count, MPI_INT64_T, f.win));
        EXPECT_OK(Accrue_Win_flush(1, f.win));
        values_expect(olds, count, 0, 1);
        values_expect(values, count, 1, 1);
    }
    harness_barrier();
    if (!harness.sanitized && !harness.chaos)
        EXPECT_BETWEEN(harness_peak_growth(), 0, 8 << 20);
    fixture_detach(&f);
    EXPECT_EQ(harness_stat("buffered_bytes"), 0);
    free(values);
    free(olds);
}

static void a_long_fetch_takes_bounded_memory(void)
{
    fetch_from_a_busy_target(harness.tiny ? 50000 : 3000000);
}

static void a_gibibyte_is_fetched_in_bounded_memory(void)
{
    fetch_from_a_busy_target(1 << 27);
}

static void refuse_bad_fetches(struct fixture *f)
{
    int64_t value = 5, old = 6;
    MPI_Datatype derived;
    MPI_Type_dup(MPI_INT64_T, &derived);
    EXPECT_ERROR(Accrue_Get(&old, 1, MPI_INT64_T, 0, 1, 1, MPI_INT64_T, f->win), MPI_ERR_RMA_RANGE,
                 "disp is 1");
    EXPECT_ERROR(Accrue_Get(NULL, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, f->win), MPI_ERR_BUFFER,
                 "origin is NULL");
    EXPECT_ERROR(Accrue_Get(&old, 1, MPI_INT, 0, 0, 2, MPI_INT, f->win), MPI_ERR_COUNT,
                 "origin_count is 1");
    EXPECT_ERROR(Accrue_Get_accumulate(&value, 1, MPI_INT64_T, &old, 1, MPI_DOUBLE, 0, 0, 1,
                                       MPI_INT64_T, MPI_SUM, f->win),
                 MPI_ERR_TYPE, "result_type");
    EXPECT_ERROR(Accrue_Fetch_and_op(&value, NULL, MPI_INT64_T, 0, 0, MPI_SUM, f->win),
                 MPI_ERR_BUFFER, "result is NULL");
    EXPECT_ERROR(Accrue_Fetch_and_op(&value, &old, MPI_DOUBLE, 0, 0, MPI_BOR, f->win), MPI_ERR_OP,
                 "MPI_BOR");
    EXPECT_ERROR(Accrue_Fetch_and_op(&value, &old, MPI_INT64_T, -9, 0, MPI_SUM, f->win),
                 MPI_ERR_RANK, "target is -9");
    EXPECT_ERROR(Accrue_Compare_and_swap(&value, &value, &old, MPI_DOUBLE, 0, 0, f->win),
                 MPI_ERR_TYPE, "integer");
    EXPECT_ERROR(Accrue_Compare_and_swap(&value, NULL, &old, MPI_INT64_T, 0, 0, f->win),
                 MPI_ERR_BUFFER, "compare is NULL");
    EXPECT_OK(Accrue_Fetch_and_op(&value, &old, MPI_INT64_T, MPI_PROC_NULL, 0, MPI_SUM, f->win));
    EXPECT_OK(Accrue_Win_fence(f->win));
    EXPECT(old == 6 && f->values[0] == 0);
    EXPECT_OK(Accrue_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, &old, 1, derived, 0, 0, 1,
                                    MPI_INT64_T, MPI_NO_OP, f->win));
    MPI_Type_free(&derived);
    EXPECT_OK(Accrue_Fetch_and_op(NULL, &value, MPI_INT64_T, 0, 0, MPI_NO_OP, f->win));
    EXPECT_OK(Accrue_Win_fence(f->win));
    EXPECT(old == 0 && value == 0);
}

static void bad_fetches_change_nothing(void)
{
    for_each_flavor(refuse_bad_fetches, 8, 8);
}

static void a_bad_allocation_fails_everywhere(void)
{
    const bool is_culprit = harness.rank == harness.size - 1;
    MPI_Comm comm = harness_comm();
    MPI_Win win = MPI_WIN_NULL;
    void *base = NULL;
    EXPECT_ERROR(Accrue_Win_allocate(-is_culprit, 1, MPI_INFO_NULL, comm, &base, &win),
                 MPI_ERR_SIZE, "size is -1");
    EXPECT_ERROR(Accrue_Win_allocate(8, !is_culprit, MPI_INFO_NULL, comm, &base, &win),
                 MPI_ERR_DISP, "disp_unit is 0");
    EXPECT_ERROR(Accrue_Win_allocate(8, 1, MPI_INFO_NULL, comm, is_culprit ? NULL : &base, &win),
                 MPI_ERR_ARG, "baseptr");
    EXPECT_ERROR(
        Accrue_Win_allocate((MPI_Aint)is_culprit << 50, 1, MPI_INFO_NULL, comm, &base, &win),
        MPI_ERR_NO_MEM, "shared memory");
    EXPECT(win == MPI_WIN_NULL && !base);
}

static void an_allocated_window_is_mpis_too_and_gives_its_memory_back(void)
{
    const int64_t before = harness_address_space();
    for (int round = 0; round < 6; round++) {
        struct fixture f = fixture_attach(ACCRUES, harness.rank == 0 ? 16 << 20 : 0, 8);
        int64_t value = 0;
        value_add(1, 0, 3, f.win);
        EXPECT_OK(round % 2 ? Accrue_Win_detach(f.win) : Accrue_Win_fence(f.win));
        MPI_Win_fence(0, f.win);
        MPI_Get(&value, 1, MPI_INT64_T, 0, 3, 1, MPI_INT64_T, f.win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, f.win);
        EXPECT_EQ(value, harness.size);
        EXPECT_EQ(round % 3 ? MPI_Win_free(&f.win) : Accrue_Win_free(&f.win), MPI_SUCCESS);
    }
    if (!harness.sanitized)
        EXPECT_BETWEEN(harness_address_space() - before, INT64_MIN, 80 << 20);
}

HARNESS_MAIN("2 shm multiple, 2 tcp multiple, 2 mpi multiple, 3 nodes multiple tiny chaos, 2 shm "
             "large, 2 tcp windows large",
             TEST(a_node_updates_memory_that_it_shares_directly), TEST(no_ticket_is_drawn_twice),
             TEST(direct_packet_and_own_updates_lose_and_tear_nothing),
             TEST(many_fetches_are_in_flight_and_in_order), TEST(a_long_fetch_takes_bounded_memory),
             TEST(bad_fetches_change_nothing), TEST(a_bad_allocation_fails_everywhere),
             TEST(an_allocated_window_is_mpis_too_and_gives_its_memory_back),
             LARGE_TEST(a_gibibyte_is_fetched_in_bounded_memory))
