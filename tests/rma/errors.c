/* Bad one-sided calls are refused by name, change nothing, and leave the window working. */
#include "fixture.h"

enum { COUNT = 8 };
static const int64_t ones[2 * COUNT] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

static int sum_into(int target, MPI_Aint disp, MPI_Count count, MPI_Win win)
{
    return Accrue_Accumulate(ones, count, MPI_INT64_T, target, disp, count, MPI_INT64_T, MPI_SUM,
                             win);
}

static void expect_untouched_and_working(struct fixture *f)
{
    int flag = 1;
    EXPECT_OK(sum_into(rank_after(harness.rank), 0, COUNT, f->win));
    EXPECT_OK(Accrue_Win_fence(f->win));
    values_expect(f->values, COUNT, 1, 0);
    EXPECT_OK(Accrue_Win_test_notify(0, 1, f->win, &flag));
    EXPECT(!flag);
    fixture_detach(f);
}

static void displacements_stay_inside_the_window(void)
{
    struct fixture f = fixture_of_values(COUNT);
    for (int target = 0; target < harness.size; target++) {
        EXPECT_ERROR(sum_into(target, -1, 2, f.win), MPI_ERR_RMA_RANGE, "disp is -1");
        EXPECT_ERROR(sum_into(target, COUNT, 1, f.win), MPI_ERR_RMA_RANGE, "disp is 8");
        EXPECT_ERROR(sum_into(target, 0, COUNT + 1, f.win), MPI_ERR_RMA_RANGE, "count is 9");
        /* In bytes these wrap around to 0 and to just below the greatest offset. */
        EXPECT_ERROR(sum_into(target, (MPI_Aint)1 << 61, 1, f.win), MPI_ERR_RMA_RANGE, "disp");
        EXPECT_ERROR(sum_into(target, INT64_MAX / 8, 2, f.win), MPI_ERR_RMA_RANGE, "disp");
        EXPECT_ERROR(Accrue_Accumulate_notify(ones, 1, MPI_INT64_T, target, COUNT, 1, MPI_INT64_T,
                                              MPI_SUM, 0, f.win),
                     MPI_ERR_RMA_RANGE, "Accrue_Accumulate_notify");
    }
    expect_untouched_and_working(&f);
}

static void datatypes_stay_inside_the_window(void)
{
    struct fixture f = fixture_of_values(COUNT);
    for (int stride = -COUNT; stride <= COUNT; stride += 2 * COUNT) {
        MPI_Datatype pair;
        MPI_Type_vector(2, 1, stride, MPI_INT64_T, &pair);
        MPI_Type_commit(&pair);
        EXPECT_ERROR(Accrue_Accumulate(ones, 2, MPI_INT64_T, 0, stride < 0 ? COUNT - 1 : 0, 1, pair,
                                       MPI_SUM, f.win),
                     MPI_ERR_RMA_RANGE, "target 0");
        MPI_Type_free(&pair);
    }
    expect_untouched_and_working(&f);
}

static void indices_stay_inside_the_window(void)
{
    struct fixture f = fixture_of_values(COUNT);
    const int high[] = {0, 1, COUNT - 1, 2}, low[] = {0, -2}, huge[] = {0, 1 << 24};
    EXPECT_ERROR(Accrue_Accumulate_indexed(ones, 4, MPI_INT64_T, 0, 1, high, MPI_SUM, f.win),
                 MPI_ERR_RMA_RANGE, "indices[2] is 7");
    EXPECT_ERROR(Accrue_Accumulate_indexed(ones, 2, MPI_INT64_T, 0, 1, low, MPI_SUM, f.win),
                 MPI_ERR_RMA_RANGE, "indices[1] is -2");
    MPI_Datatype vast; /* the second index times this extent wraps around to 0 */
    MPI_Type_create_resized(MPI_INT64_T, 0, (MPI_Aint)1 << 40, &vast);
    MPI_Type_commit(&vast);
    EXPECT_ERROR(Accrue_Accumulate_indexed(ones, 2, vast, 0, 0, huge, MPI_SUM, f.win),
                 MPI_ERR_RMA_RANGE, "indices[1]");
    MPI_Type_free(&vast);
    EXPECT_ERROR(Accrue_Accumulate_indexed(ones, 2, MPI_INT64_T, 0, 0, NULL, MPI_SUM, f.win),
                 MPI_ERR_ARG, "indices is NULL");
    expect_untouched_and_working(&f);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void never_runs(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    FAIL("a user op ran");
}

static void ops_and_types_are_checked(void)
{
    struct fixture f = fixture_of_values(COUNT);
    MPI_Op user;
    MPI_Op_create(never_runs, 1, &user);
    const MPI_Op ops[] = {user, MPI_OP_NULL, MPI_NO_OP, MPI_BXOR, MPI_MAXLOC};
    for (int i = 0; i < LENGTH_OF(ops); i++)
        EXPECT_ERROR(Accrue_Accumulate(ones, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, ops[i], f.win),
                     MPI_ERR_OP, "op");
    MPI_Op_free(&user);
    EXPECT_ERROR(Accrue_Accumulate(ones, 1, MPI_DOUBLE, 0, 0, 1, MPI_INT64_T, MPI_SUM, f.win),
                 MPI_ERR_TYPE, "origin_type");
    EXPECT_ERROR(Accrue_Accumulate(ones, 1, MPI_DATATYPE_NULL, 0, 0, 1, MPI_INT, MPI_SUM, f.win),
                 MPI_ERR_TYPE, "origin_type");
    EXPECT_ERROR(Accrue_Accumulate(ones, 1, MPI_INT, 0, 0, 1, MPI_DATATYPE_NULL, MPI_SUM, f.win),
                 MPI_ERR_TYPE, "target_type");
    expect_untouched_and_working(&f);
}

static void counts_ranks_and_counters_are_checked(void)
{
    struct fixture f = fixture_of_values(COUNT);
    int flag = 0;
    EXPECT_ERROR(sum_into(0, 0, -1, f.win), MPI_ERR_COUNT, "origin_count");
    EXPECT_ERROR(Accrue_Accumulate(ones, 1, MPI_INT, 0, 0, -1, MPI_INT, MPI_SUM, f.win),
                 MPI_ERR_COUNT, "target_count");
    EXPECT_ERROR(Accrue_Accumulate(ones, 3, MPI_INT, 0, 0, 2, MPI_INT, MPI_SUM, f.win),
                 MPI_ERR_COUNT, "target_count is 2");
    EXPECT_ERROR(Accrue_Accumulate(NULL, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, f.win),
                 MPI_ERR_BUFFER, "origin");
    EXPECT_ERROR(sum_into(harness.size, 0, 1, f.win), MPI_ERR_RANK, "target");
    EXPECT_ERROR(sum_into(MPI_ANY_SOURCE, 0, 1, f.win), MPI_ERR_RANK, "target");
    EXPECT_ERROR(Accrue_Win_flush(harness.size, f.win), MPI_ERR_RANK, "target");
    EXPECT_ERROR(Accrue_Accumulate_notify(ones, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, -1, f.win),
                 MPI_ERR_ARG, "counter is -1");
    EXPECT_ERROR(Accrue_Win_wait_notify(64, 1, f.win), MPI_ERR_ARG, "counter is 64");
    EXPECT_ERROR(Accrue_Win_wait_notify(0, -1, f.win), MPI_ERR_COUNT, "count is -1");
    EXPECT_ERROR(Accrue_Win_test_notify(64, 1, f.win, &flag), MPI_ERR_ARG, "counter is 64");
    EXPECT_ERROR(Accrue_Win_test_notify(0, 1, f.win, NULL), MPI_ERR_ARG, "flag");
    expect_untouched_and_working(&f);
}

static void expect_unattached(MPI_Win win, const char *text)
{
    EXPECT_ERROR(sum_into(0, 0, 1, win), MPI_ERR_WIN, text);
    EXPECT_ERROR(Accrue_Win_flush_all(win), MPI_ERR_WIN, text);
    EXPECT_ERROR(Accrue_Win_fence(win), MPI_ERR_WIN, text);
    EXPECT_ERROR(Accrue_Win_wait_notify(0, 1, win), MPI_ERR_WIN, text);
    EXPECT_ERROR(Accrue_Win_detach(win), MPI_ERR_WIN, text);
}

static void a_window_is_attached_exactly_once(void)
{
    struct fixture f = fixture_create(CREATED, COUNT * 8L, 8);
    for (int round = 0; round < 2; round++) {
        expect_unattached(f.win, "not attached");
        EXPECT_OK(Accrue_Win_attach(f.win, MPI_COMM_WORLD));
        EXPECT_ERROR(Accrue_Win_attach(f.win, MPI_COMM_WORLD), MPI_ERR_WIN, "already attached");
        EXPECT_OK(Accrue_Win_fence(f.win));
        EXPECT_OK(Accrue_Win_detach(f.win));
    }
    fixture_free(&f);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    expect_unattached(MPI_WIN_NULL, "MPI_WIN_NULL");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static void the_communicator_has_the_windows_processes(void)
{
    struct fixture f = fixture_create(CREATED, COUNT * 8L, 8);
    EXPECT_ERROR(Accrue_Win_attach(f.win, MPI_COMM_NULL), MPI_ERR_COMM, "MPI_COMM_NULL");
    EXPECT_ERROR(Accrue_Win_attach(f.win, MPI_COMM_SELF), MPI_ERR_COMM, "same processes");
    EXPECT_OK(Accrue_Win_attach(f.win, MPI_COMM_WORLD));
    expect_untouched_and_working(&f);
}

static void a_dynamic_window_is_refused(void)
{
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    EXPECT_ERROR(Accrue_Win_attach(win, MPI_COMM_WORLD), MPI_ERR_RMA_FLAVOR, "dynamic");
    expect_unattached(win, "not attached");
    MPI_Win_free(&win);
}

static int handled_class;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void error_note(MPI_Win *win, int *code, ...)
{
    (void)win;
    MPI_Error_class(*code, &handled_class);
}

static void errors_go_to_the_windows_handler(void)
{
    struct fixture f = fixture_of_values(COUNT);
    MPI_Errhandler handler;
    MPI_Win_create_errhandler(error_note, &handler);
    MPI_Win_set_errhandler(f.win, handler);
    MPI_Errhandler_free(&handler);
    EXPECT_ERROR(sum_into(0, COUNT, 1, f.win), MPI_ERR_RMA_RANGE, "Accrue_Accumulate");
    EXPECT_EQ(handled_class, MPI_ERR_RMA_RANGE);
    expect_untouched_and_working(&f);
}

/* Its promises need the helper thread, which may not call MPI at this thread level. */
static void a_window_does_not_go_through_an_mpi_that_is_not_threaded(void)
{
    static int64_t item;
    const int64_t one = 1;
    MPI_Win win;
    MPI_Win_create(&item, sizeof item, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
#ifdef HAVE_UCX
    EXPECT_OK(Accrue_Win_attach(win, MPI_COMM_WORLD));
    EXPECT_OK(
        Accrue_Accumulate(&one, 1, MPI_INT64_T, 1 - harness.rank, 0, 1, MPI_INT64_T, MPI_SUM, win));
    EXPECT_OK(Accrue_Win_detach(win));
    EXPECT(item == one && harness_stat("ucx_packets") > 0);
#else
    EXPECT_ERROR(Accrue_Win_attach(win, MPI_COMM_WORLD), MPI_ERR_OTHER, "MPI_THREAD_MULTIPLE");
    EXPECT(item != one);
#endif
    MPI_Win_free(&win);
}

HARNESS_MAIN(
    "2 mpi only=a_window_does_not_go_through_an_mpi_that_is_not_threaded, 2 shm, 3 nodes windows",
    TEST(displacements_stay_inside_the_window),
    LONE_TEST(a_window_does_not_go_through_an_mpi_that_is_not_threaded),
    TEST(datatypes_stay_inside_the_window), TEST(indices_stay_inside_the_window),
    TEST(ops_and_types_are_checked), TEST(counts_ranks_and_counters_are_checked),
    TEST(a_window_is_attached_exactly_once), TEST(the_communicator_has_the_windows_processes),
    TEST(a_dynamic_window_is_refused), TEST(errors_go_to_the_windows_handler))
