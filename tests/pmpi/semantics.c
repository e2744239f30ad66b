/* What MPI promises about a window besides its values, on windows that Accrue has taken. */
#include "rma/fixture.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static void for_each_flavor(void (*test)(struct fixture *f))
{
    for (enum flavor flavor = CREATED; flavor < FLAVORS; flavor++) {
        if (!flavor_is_possible(flavor))
            continue;
        harness_note("flavor %d", flavor);
        const int64_t taken = harness_stat("taken_bytes");
        struct fixture f = fixture_create(flavor, 64 + 8 * harness.rank, 8);
        EXPECT_EQ(harness_stat("taken_bytes") - taken, 64 + 8 * harness.rank);
        harness_barrier();
        test(&f);
        fixture_free(&f);
    }
}

static void *attribute_of(MPI_Win win, int key)
{
    void *value = NULL;
    int found = 0;
    EXPECT(MPI_Win_get_attr(win, key, (void *)&value, &found) == MPI_SUCCESS && found);
    return value;
}

static void check_attributes(struct fixture *f)
{
    const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED};
    EXPECT(attribute_of(f->win, MPI_WIN_BASE) == f->bytes);
    EXPECT_EQ(*(MPI_Aint *)attribute_of(f->win, MPI_WIN_SIZE), 64 + 8 * harness.rank);
    EXPECT_EQ(*(int *)attribute_of(f->win, MPI_WIN_DISP_UNIT), 8);
    EXPECT_EQ(*(int *)attribute_of(f->win, MPI_WIN_CREATE_FLAVOR), flavors[f->flavor]);
    EXPECT_EQ(*(int *)attribute_of(f->win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    if (f->flavor == CREATED)
        return;
    f->values[0] = harness.rank + 1;
    MPI_Win_fence(0, f->win);
    for (int rank = 0; rank < harness.size; rank++) {
        const bool is_near =
            rank == harness.rank ||
            (harness.route != ROUTE_TCP && rank % harness.nodes == harness.rank % harness.nodes);
        const int64_t *base = NULL;
        MPI_Aint size = -1;
        int unit = 0;
        EXPECT_EQ(MPI_Win_shared_query(f->win, rank, &size, &unit, (void *)&base), MPI_SUCCESS);
        if (EXPECT_EQ(size, is_near ? 64 + 8 * rank : 0) && is_near)
            EXPECT(unit == 8 && *base == rank + 1);
    }
}

static void a_window_is_what_the_program_asked_for(void)
{
    for_each_flavor(check_attributes);
}

enum { TURNS = 60 };

/* A writer raises two values one after the other, so only its lock keeps them equal. */
static void take_turns(struct fixture *f)
{
    for (int turn = 0; turn < 3 * TURNS; turn++) {
        int64_t values[2] = {-1, -2};
        const bool writes = turn % 3 == 0, locks_all = turn % 3 == 1;
        if (locks_all)
            MPI_Win_lock_all(0, f->win);
        else
            MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, f->win);
        for (int i = 0; i < 2; i++) {
            MPI_Get(&values[i], 1, MPI_INT64_T, 0, i, 1, MPI_INT64_T, f->win);
            MPI_Win_flush(0, f->win);
            if (turn % 7 == 0)
                harness_sleep(1e-5);
            values[i] += writes;
            if (writes)
                MPI_Put(&values[i], 1, MPI_INT64_T, 0, i, 1, MPI_INT64_T, f->win);
            MPI_Win_flush(0, f->win);
        }
        EXPECT_EQ(values[0], values[1]);
        EXPECT_EQ(locks_all ? MPI_Win_unlock_all(f->win) : MPI_Win_unlock(0, f->win), MPI_SUCCESS);
    }
    MPI_Win_fence(0, f->win);
    EXPECT_EQ(f->values[1], harness.rank == 0 ? TURNS * harness.size : 0);
}

static void an_exclusive_lock_keeps_all_others_out(void)
{
    for_each_flavor(take_turns);
}

static void hold_shared_locks_together(struct fixture *f)
{
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, f->win);
    harness_barrier();
    EXPECT_EQ(MPI_Win_unlock(0, f->win), MPI_SUCCESS);
}

static void shared_locks_are_held_together(void)
{
    for_each_flavor(hold_shared_locks_together);
}

/* The origin would overtake the target's store if its start did not wait for the post. */
static void post_late(struct fixture *f)
{
    const int64_t one = 1;
    const int other = 1 - harness.rank;
    MPI_Group world, group;
    if (harness.rank > 1)
        return;
    MPI_Win_get_group(f->win, &world);
    MPI_Group_incl(world, 1, &other, &group);
    for (int round = 0; round < 3 && harness.rank == 0; round++) {
        MPI_Win_start(group, 0, f->win);
        MPI_Accumulate(&one, 1, MPI_INT64_T, 1, 0, 1, MPI_INT64_T, MPI_SUM, f->win);
        MPI_Win_complete(f->win);
    }
    for (int round = 0; round < 3 && harness.rank == 1; round++) {
        harness_sleep(0.005);
        f->values[0] = 10;
        MPI_Win_post(group, 0, f->win);
        MPI_Win_wait(f->win);
        EXPECT_EQ(f->values[0], 11);
    }
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

static void a_start_waits_for_its_post(void)
{
    for_each_flavor(post_late);
}

/* Rank 1 sets the flag only once it has rank 0's long message, which needs rank 0's MPI to run. */
static void poll_for_a_flag(struct fixture *f)
{
    enum { COUNT = 1 << 20 };
    int64_t *values = values_make(COUNT, 0, 1), flag = 0;
    MPI_Datatype gapped;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Type_vector(COUNT / 2, 1, 2, MPI_INT64_T, &gapped);
    MPI_Type_commit(&gapped);
    MPI_Win_lock_all(0, f->win);
    if (harness.rank == 0)
        MPI_Isend(values, 1, gapped, 1, 0, MPI_COMM_WORLD, &request);
    while (harness.rank == 0 && !flag) {
        MPI_Fetch_and_op(NULL, &flag, MPI_INT64_T, 0, 0, MPI_NO_OP, f->win);
        MPI_Win_flush_local(0, f->win);
    }
    if (harness.rank == 1) {
        MPI_Recv(values, COUNT / 2, MPI_INT64_T, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Accumulate(&values[1], 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_REPLACE, f->win);
    }
    MPI_Win_unlock_all(f->win);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(flag, harness.rank == 0 ? 2 : 0);
    MPI_Type_free(&gapped);
    free(values);
}

static void polling_a_window_keeps_mpi_moving(void)
{
    for_each_flavor(poll_for_a_flag);
}

static void *swap_until_mine(void *argument)
{
    const struct fixture *f = argument;
    for (int64_t i = 0, seen = 0, old = -1; i < TURNS; i += old == seen, seen = old) {
        const int64_t next = seen + 1;
        MPI_Compare_and_swap(&next, &seen, &old, MPI_INT64_T, harness.size - 1, 2, f->win);
        MPI_Win_flush_local_all(f->win);
    }
    return NULL;
}

static void swap_on_threads(struct fixture *f)
{
    pthread_t thread;
    MPI_Win_lock_all(0, f->win);
    pthread_create(&thread, NULL, swap_until_mine, f);
    swap_until_mine(f);
    pthread_join(thread, NULL);
    MPI_Win_unlock_all(f->win);
    MPI_Win_fence(0, f->win);
    EXPECT_EQ(f->values[2], harness.rank == harness.size - 1 ? 2 * TURNS * harness.size : 0);
}

static void threads_share_one_epoch(void)
{
    for_each_flavor(swap_on_threads);
}

static void move_bytes(struct fixture *f)
{
    const int32_t sent[] = {1, 2, 3};
    int32_t got[6] = {-1, -1, -1, -1, -1, -1};
    const int next = rank_after(harness.rank);
    MPI_Win_fence(0, f->win);
    EXPECT_EQ(MPI_Put(sent, 12, MPI_BYTE, next, 1, 4, MPI_DOUBLE, f->win), MPI_SUCCESS);
    MPI_Win_fence(0, f->win);
    EXPECT_EQ(MPI_Get(got, 6, MPI_INT32_T, next, 1, 16, MPI_BYTE, f->win), MPI_SUCCESS);
    MPI_Win_fence(0, f->win);
    EXPECT_BYTES(got, ((int32_t[]){1, 2, 3, 0, -1, -1}), sizeof got);
    memset(got, 0, sizeof got);
    EXPECT_OK(MPI_Get_accumulate(sent, 1, MPI_INT32_T, got, 3, MPI_INT32_T, next, 1, 3, MPI_INT32_T,
                                 MPI_SUM, f->win));
    MPI_Win_fence(0, f->win);
    EXPECT_BYTES(got, sent, sizeof sent);
    EXPECT_BYTES(&f->values[1], ((int32_t[]){2, 2, 3}), sizeof sent);
}

static void a_call_moves_bytes_and_may_fill_only_part(void)
{
    for_each_flavor(move_bytes);
}

static void misuse(struct fixture *f)
{
    const int64_t one = 1;
    MPI_Win win = f->win;
    EXPECT_ERROR(MPI_Put(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, win), MPI_ERR_RMA_SYNC,
                 "MPI_Put: no epoch");
    EXPECT_ERROR(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC, "not locked");
    EXPECT_ERROR(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC, "MPI_Win_lock_all");
    EXPECT_ERROR(MPI_Win_flush(0, win), MPI_ERR_RMA_SYNC, "needs a lock");
    EXPECT_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC, "MPI_Win_start");
    EXPECT_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC, "MPI_Win_post");
    EXPECT_ERROR(MPI_Win_lock(-5, 0, 0, win), MPI_ERR_LOCKTYPE, "lock_type is -5");
    EXPECT_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, harness.size, 0, win), MPI_ERR_RANK, "target");
    EXPECT_ERROR(MPI_Win_post(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP, "MPI_GROUP_NULL");
    EXPECT_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
    EXPECT_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC, "already");
    EXPECT_ERROR(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "holds a lock");
    EXPECT_ERROR(MPI_Put(&one, 1, MPI_INT64_T, 1, 0, 1, MPI_INT64_T, win), MPI_ERR_RMA_SYNC,
                 "target 1");
    EXPECT_ERROR(MPI_Put(&one, 1, MPI_INT64_T, 0, 8, 1, MPI_INT64_T, win), MPI_ERR_RMA_RANGE,
                 "disp is 8");
    EXPECT_ERROR(MPI_Put(&one, 2, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_COUNT,
                 "origin_count is 2");
    EXPECT_OK(MPI_Put(NULL, 1, MPI_INT64_T, MPI_PROC_NULL, 0, 1, MPI_INT64_T, win));
    EXPECT_OK(MPI_Win_unlock(0, win));
    MPI_Win_fence(0, win);
    values_expect(f->values, 8, 0, 0);
}

static void misuse_is_an_error_and_changes_nothing(void)
{
    for_each_flavor(misuse);
}

static void mix_both_interfaces(struct fixture *f)
{
    const int64_t one = 1;
    EXPECT_OK(Accrue_Win_attach(f->win, MPI_COMM_WORLD));
    value_add(1, 0, 0, f->win);
    EXPECT_OK(Accrue_Win_detach(f->win));
    MPI_Win_fence(0, f->win);
    MPI_Accumulate(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM, f->win);
    MPI_Win_fence(0, f->win);
    EXPECT_EQ(f->values[0], harness.rank == 0 ? 2 * harness.size : 0);
}

static void a_program_may_call_accrue_itself_too(void)
{
    for_each_flavor(mix_both_interfaces);
}

/* The tests are over by then, so a failure ends the job. */
static int clean_up(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)state;
    struct fixture *f = value;
    const int64_t one = 1;
    MPI_Win_fence(0, f->win);
    MPI_Put(&one, 1, MPI_INT64_T, rank_after(harness.rank), 0, 1, MPI_INT64_T, f->win);
    MPI_Win_fence(0, f->win);
    if (f->values[0] != 1)
        abort();
    return MPI_Win_free(&f->win);
}

static void a_window_works_in_the_programs_own_clean_up(void)
{
    static struct fixture f;
    int key;
    f = fixture_create(ALLOCATED, 8, 8);
    EXPECT_OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL));
    EXPECT_OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, &f));
    EXPECT_OK(MPI_Comm_free_keyval(&key));
}

HARNESS_MAIN("2 shm multiple, 2 tcp multiple, 2 mpi multiple, 3 nodes multiple tiny chaos",
             TEST(a_window_is_what_the_program_asked_for),
             TEST(an_exclusive_lock_keeps_all_others_out), TEST(shared_locks_are_held_together),
             TEST(a_start_waits_for_its_post), TEST(polling_a_window_keeps_mpi_moving),
             TEST(threads_share_one_epoch), TEST(a_call_moves_bytes_and_may_fill_only_part),
             TEST(misuse_is_an_error_and_changes_nothing),
             TEST(a_program_may_call_accrue_itself_too),
             TEST(a_window_works_in_the_programs_own_clean_up))
