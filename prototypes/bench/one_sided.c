/* Rank 0 adds doubles into rank 1's window. The baseline is MPI_Accumulate at its best: inside one
 * MPI_Win_lock_all, with every hint that applies, and with a target that waits in MPI. */
#include "bench.h"

#include <stdlib.h>
#include <time.h>

enum { ORIGIN, TARGET };
enum { FORCE = 3, FORCES = 4096, BUSY_SAMPLES = 5 };

static const MPI_Count sizes[] = {24,       200,       KIB,    4 * KIB, 16 * KIB, 40008,
                                  64 * KIB, 256 * KIB, 600008, MIB,     8 * MIB,  64 * MIB};
static const double busy_seconds = 0.3;

static double *terms, *sums;
static int count, repeats;
static bool is_allocated;
static MPI_Win window;

static void window_open(MPI_Count bytes, bool allocate)
{
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "accumulate_ordering", "none");
    MPI_Info_set(hints, "accumulate_ops", "same_op");
    MPI_Info_set(hints, "which_accumulate_ops", "sum");
    MPI_Info_set(hints, "same_size", "true");
    MPI_Info_set(hints, "same_disp_unit", "true");
    is_allocated = allocate;
    terms = memory_allocate(bytes, 1);
    if (allocate) {
        MPI_Win_allocate((MPI_Aint)bytes, sizeof(double), hints, MPI_COMM_WORLD, (void *)&sums,
                         &window);
    } else {
        sums = memory_allocate(bytes, 1);
        MPI_Win_create(sums, (MPI_Aint)bytes, sizeof(double), hints, MPI_COMM_WORLD, &window);
    }
    MPI_Info_free(&hints);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    Accrue_Win_attach(window, MPI_COMM_WORLD);
}

static void window_close(void)
{
    Accrue_Win_detach(window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    if (!is_allocated)
        free(sums);
    free(terms);
}

static void terms_rewrite(int step)
{
    doubles_write(terms, count, step);
}

static void mpi_add(MPI_Aint disp)
{
    MPI_Accumulate(terms, count, MPI_DOUBLE, peer, disp, count, MPI_DOUBLE, MPI_SUM, window);
}

static void accrue_add(MPI_Aint disp)
{
    Accrue_Accumulate(terms, count, MPI_DOUBLE, peer, disp, count, MPI_DOUBLE, MPI_SUM, window);
}

static void mpi_complete_one(void)
{
    mpi_add(0);
    MPI_Win_flush(peer, window);
}

static void accrue_complete_one(void)
{
    accrue_add(0);
    Accrue_Win_flush(peer, window);
}

/* A run ends with a word from the origin, which the target has been waiting for in MPI... */
static void mpi_tell(int from)
{
    if (world_rank() == from) {
        MPI_Send(NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Win_sync(window);
    }
}

/* ...or in Accrue. */
static void accrue_tell(int from, int doubles)
{
    if (world_rank() == from)
        Accrue_Accumulate_notify(terms, doubles, MPI_DOUBLE, peer, 0, doubles, MPI_DOUBLE, MPI_SUM,
                                 0, window);
    else
        Accrue_Win_wait_notify(0, 1, window);
}

static void origin_repeat(void (*operation)(void))
{
    for (int i = world_rank() == ORIGIN ? repeats : 0; i > 0; i--)
        operation();
}

static void run_mpi_flushes(void)
{
    origin_repeat(mpi_complete_one);
    mpi_tell(ORIGIN);
}

static void run_accrue_flushes(void)
{
    origin_repeat(accrue_complete_one);
    accrue_tell(ORIGIN, 0);
}

static void run_helper_flushes(void)
{
    origin_repeat(accrue_complete_one);
    mpi_tell(ORIGIN);
}

#define FLUSH_TITLE                                                                                \
    ", in microseconds. The target waits in MPI_Recv for MPI, in Accrue_Win_wait_notify for "      \
    "Accrue, and in MPI_Recv for helper, where Accrue's thread shares the target's core."

static void sizes_measure(const char *name, const char *title, bool allocate)
{
    const struct table table = {
        .name = name,
        .title = title,
        .contenders = {{.name = "MPI", .role = BASELINE, .run = run_mpi_flushes},
                       {.name = "Accrue", .role = SUBJECT, .run = run_accrue_flushes},
                       {.name = "helper", .role = SUBJECT, .run = run_helper_flushes}}};
    struct trial trial = {.rewrite = terms_rewrite, .singly = true};
    MPI_Count largest = sizes[0];
    for (int i = 0; i < LENGTH(sizes); i++)
        if (trial_select(&trial, sizes[i], "%s", size_text(sizes[i])))
            largest = sizes[i];
    window_open(largest, allocate);
    table_begin(&table);
    for (int i = 0; i < LENGTH(sizes); i++) {
        if (!trial_select(&trial, sizes[i], "%s", size_text(sizes[i])))
            continue;
        count = (int)(sizes[i] / doubles_bytes(1));
        /* Short updates are repeated, so that the closing word counts for little. */
        trial.operations = repeats = sizes[i] <= 16 * KIB ? 32 : sizes[i] <= 64 * KIB ? 8 : 1;
        trial.result = sums;
        trial.result_bytes = sizes[i];
        table_measure(&trial);
    }
    table_end();
    window_close();
}

void suite_accumulate(void)
{
    sizes_measure("accumulate", "Accumulate and flush on the user's memory" FLUSH_TITLE, false);
}

void suite_allocated(void)
{
    sizes_measure("allocated", "Accumulate and flush on MPI_Win_allocate's memory" FLUSH_TITLE,
                  true);
}

static MPI_Aint force_place(int i)
{
    return (MPI_Aint)((unsigned)i * 1237U % FORCES) * FORCE;
}

static void mpi_stream(void)
{
    for (int i = 0; i < repeats; i++)
        mpi_add(force_place(i));
    MPI_Win_flush(peer, window);
}

static void accrue_stream(void)
{
    for (int i = 0; i < repeats; i++)
        accrue_add(force_place(i));
    Accrue_Win_flush(peer, window);
}

static void run_mpi_stream(void)
{
    if (world_rank() == ORIGIN)
        mpi_stream();
    mpi_tell(ORIGIN);
}

static void run_accrue_stream(void)
{
    if (world_rank() == ORIGIN)
        accrue_stream();
    accrue_tell(ORIGIN, 0);
}

static void run_helper_stream(void)
{
    if (world_rank() == ORIGIN)
        accrue_stream();
    mpi_tell(ORIGIN);
}

void suite_stream(void)
{
    static const int lengths[] = {200, 2000, 20000};
    static const struct table table = {
        .name = "stream",
        .title = "Each 24-byte update of a scattered stream that ends in one flush" FLUSH_TITLE,
        .contenders = {{.name = "MPI", .role = BASELINE, .run = run_mpi_stream},
                       {.name = "Accrue", .role = SUBJECT, .run = run_accrue_stream},
                       {.name = "helper", .role = SUBJECT, .run = run_helper_stream}}};
    struct trial trial = {.rewrite = terms_rewrite,
                          .result_bytes = doubles_bytes((MPI_Count)FORCES * FORCE),
                          .singly = true};
    count = FORCE;
    table_begin(&table);
    for (int allocate = 0; allocate <= 1; allocate++) {
        window_open(trial.result_bytes, allocate);
        trial.result = sums;
        for (int i = 0; i < LENGTH(lengths); i++) {
            trial.operations = repeats = lengths[i];
            if (trial_select(&trial, doubles_bytes(FORCE), "%d updates, %s", repeats,
                             allocate ? "MPI_Win_allocate" : "MPI_Win_create"))
                table_measure(&trial);
        }
        window_close();
    }
    table_end();
}

static void run_mpi_round_trip(void)
{
    for (int from = ORIGIN; from <= TARGET; from++) {
        if (world_rank() == from)
            mpi_complete_one();
        mpi_tell(from);
    }
}

static void run_accrue_round_trip(void)
{
    accrue_tell(ORIGIN, count);
    accrue_tell(TARGET, count);
}

void suite_notify(void)
{
    static const MPI_Count notified[] = {24, KIB, 64 * KIB};
    static const struct table table = {
        .name = "notify",
        .title = "An update that its target waits for, there and back, in microseconds. MPI "
                 "accumulates, flushes and sends an empty message.",
        .contenders = {{.name = "MPI", .role = BASELINE, .run = run_mpi_round_trip},
                       {.name = "Accrue", .role = SUBJECT, .run = run_accrue_round_trip}}};
    struct trial trial = {.rewrite = terms_rewrite};
    table_begin(&table);
    for (int allocate = 0; allocate <= 1; allocate++) {
        window_open(notified[LENGTH(notified) - 1], allocate);
        trial.result = sums;
        for (int i = 0; i < LENGTH(notified); i++) {
            count = (int)(notified[i] / doubles_bytes(1));
            trial.result_bytes = notified[i];
            if (trial_select(&trial, notified[i], "%s, %s", size_text(notified[i]),
                             allocate ? "MPI_Win_allocate" : "MPI_Win_create"))
                table_measure(&trial);
        }
        window_close();
    }
    table_end();
}

/* The origin lets the target get well into its computing first. */
static double busy_sample(void (*complete_one)(void))
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank() == TARGET) {
        for (const double start = clock_now(); clock_now() - start < busy_seconds;)
            continue;
        return world_max(0);
    }
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    const double start = clock_now();
    complete_one();
    return world_max(clock_now() - start);
}

void suite_busy(void)
{
    static const struct table table = {
        .name = "busy",
        .title = "Accumulate and flush to a target that computes for 300 ms and calls nothing, in "
                 "microseconds.",
        .contenders = {{.name = "MPI", .role = BASELINE}, {.name = "Accrue", .role = SUBJECT}}};
    struct trial trial = {0};
    double seconds[2][BUSY_SAMPLES];
    count = FORCE;
    table_begin(&table);
    for (int allocate = 0; allocate <= 1; allocate++) {
        if (!trial_select(&trial, doubles_bytes(FORCE), "24 B, %s",
                          allocate ? "MPI_Win_allocate" : "MPI_Win_create"))
            continue;
        window_open(trial.bytes, allocate);
        terms[0] = 1;
        sums[0] = 0;
        for (int i = 0; i < BUSY_SAMPLES; i++) {
            seconds[0][i] = busy_sample(mpi_complete_one);
            seconds[1][i] = busy_sample(accrue_complete_one);
        }
        Accrue_Win_fence(window);
        if (world_max(sums[0]) != 2 * BUSY_SAMPLES)
            world_fail("%s: updates were lost", trial.label);
        table_add(&trial, (double[]){1e6 * median_take(seconds[0], BUSY_SAMPLES),
                                     1e6 * median_take(seconds[1], BUSY_SAMPLES)});
        window_close();
    }
    table_end();
}
