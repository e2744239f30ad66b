/* A sum is made in its caller's floating-point mode, whichever thread does the work. Two ranks. */
#include "support.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { COUNT = 40000 };
enum face { RECEIVE, HALO, WINDOW, FACES };

static double incoming[COUNT], held[COUNT];

static struct {
    Accrue_Halo halo;
    MPI_Win window;
} made;

/* All in the mode that is about to be left. */
static void faces_make(void)
{
    static int64_t ids[COUNT];
    for (int i = 0; i < COUNT; i++)
        ids[i] = i;
    harness_comm();
    EXPECT_OK(Accrue_Halo_create_shared(COUNT, ids, MPI_INFO_NULL, MPI_COMM_WORLD, &made.halo));
    MPI_Win_create(held, sizeof held, sizeof *held, MPI_INFO_NULL, MPI_COMM_WORLD, &made.window);
    EXPECT_OK(Accrue_Win_attach(made.window, MPI_COMM_WORLD));
}

static void faces_free(void)
{
    fesetenv(FE_DFL_ENV);
    EXPECT_OK(Accrue_Halo_free(&made.halo));
    EXPECT_OK(Accrue_Win_detach(made.window));
    MPI_Win_free(&made.window);
}

/* Rank 0 is in MPI while rank 1 adds to its array. A halo finishes with no help. */
static void add_while_away(enum face face)
{
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    if (face == HALO) {
        EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, harness.rank ? incoming : held, MPI_DOUBLE,
                                         MPI_SUM, made.halo));
        return;
    }
    if (face == WINDOW)
        EXPECT_OK(Accrue_Win_fence(made.window));
    else if (harness.rank == 0)
        EXPECT_OK(MPIX_Irecv_accumulate(held, COUNT, MPI_DOUBLE, MPI_SUM, 1, 0, harness_comm(),
                                        &request));
    harness_barrier();
    if (harness.rank == 1 && face == WINDOW) {
        EXPECT_OK(Accrue_Accumulate(incoming, COUNT, MPI_DOUBLE, 0, 0, COUNT, MPI_DOUBLE, MPI_SUM,
                                    made.window));
        EXPECT_OK(Accrue_Win_flush(0, made.window));
    } else if (harness.rank == 1) {
        EXPECT_OK(MPIX_Send_accumulate(incoming, COUNT, MPI_DOUBLE, 0, 0, harness_comm()));
        harness_sleep(0.03);
    }
    harness_barrier();
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT_OK(Accrue_Win_fence(made.window));
}

static void arrays_fill(double a, double b)
{
    for (int i = 0; i < COUNT; i++) {
        held[i] = a;
        incoming[i] = b;
    }
}

static void expect_sums(double sum)
{
    for (int i = 0; i < COUNT && harness.rank == 0; i++)
        if (!(isnan(sum) ? EXPECT(isnan(held[i])) : EXPECT_BYTES(&held[i], &sum, sizeof sum)))
            return;
}

static void every_face_gives(double a, double b, double sum)
{
    for (enum face face = RECEIVE; face < FACES; face++) {
        harness_note("face %d", face);
        arrays_fill(a, b);
        add_while_away(face);
        expect_sums(sum);
    }
    faces_free();
}

static void rounding_is_the_callers(void)
{
    faces_make();
    fesetround(FE_UPWARD);
    every_face_gives(1, 0x1p-100, 0x1.0000000000001p0);
}

static void so_is_flushing_to_zero(void)
{
#ifdef __x86_64__
    faces_make();
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    every_face_gives(0x1p-1030, 0x1p-1040, 0);
#else
    harness_skip("only x86's switch is known here");
#endif
}

/* As the first test, it starts the helper thread. */
static void traps_that_were_switched_off_stay_off(void)
{
    harness_barrier();
    feenableexcept(FE_INVALID);
    faces_make();
    fedisableexcept(FE_ALL_EXCEPT);
    every_face_gives(INFINITY, -INFINITY, NAN);
}

static void *wait_in_the_default_mode(void *request)
{
    fesetround(FE_TONEAREST);
    harness_barrier();
    EXPECT_OK(Accrue_Wait(request, MPI_STATUS_IGNORE));
    EXPECT_EQ(fegetround(), FE_TONEAREST);
    return NULL;
}

static void another_thread_that_waits_keeps_its_own_mode(void)
{
    arrays_fill(1, 0x1p-100);
    if (harness.rank == 1) {
        harness_barrier();
        EXPECT_OK(MPIX_Send_accumulate(incoming, COUNT, MPI_DOUBLE, 0, 0, harness_comm()));
        return;
    }
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    pthread_t thread;
    fesetround(FE_UPWARD);
    EXPECT_OK(
        MPIX_Irecv_accumulate(held, COUNT, MPI_DOUBLE, MPI_SUM, 1, 0, harness_comm(), &request));
    pthread_create(&thread, NULL, wait_in_the_default_mode, &request);
    pthread_join(thread, NULL);
    fesetround(FE_TONEAREST);
    expect_sums(0x1.0000000000001p0);
}

HARNESS_MAIN("2 shm serialized, 2 tcp multiple, 2 streamed multiple, 2 staged serialized",
             TEST(traps_that_were_switched_off_stay_off), TEST(rounding_is_the_callers),
             TEST(so_is_flushing_to_zero), TEST(another_thread_that_waits_keeps_its_own_mode))
