/* Rank 0 adds doubles into rank 1's window. The baseline is MPI_Accumulate at its best: inside one
 * MPI_Win_lock_all, with every hint that applies, and with a target that waits in MPI. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { ORIGIN, TARGET };
enum { FORCE = 3, FORCES = 4096, BURST = 64, RUN_UPDATES = 256, BUSY_SAMPLES = 5 };

static const MPI_Count sizes[] = {24,       200,       KIB,    4 * KIB, 16 * KIB, 40008,
                                  64 * KIB, 256 * KIB, 600008, MIB,     8 * MIB,  64 * MIB};
static const double busy_seconds = 0.3;

static double *terms, *sums;
static int count;          /* doubles in an update */
static int burst, flushes; /* updates before each flush, and flushes in a run */
static int spread;         /* places that a burst scatters over, a power of two */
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

static MPI_Aint update_place(int i)
{
    return (MPI_Aint)((unsigned)i * 1237U & (unsigned)(spread - 1)) * count;
}

static void mpi_burst(void)
{
    for (int i = 0; i < burst; i++)
        MPI_Accumulate(terms, count, MPI_DOUBLE, peer, update_place(i), count, MPI_DOUBLE, MPI_SUM,
                       window);
    MPI_Win_flush(peer, window);
}

static void accrue_burst(void)
{
    for (int i = 0; i < burst; i++)
        Accrue_Accumulate(terms, count, MPI_DOUBLE, peer, update_place(i), count, MPI_DOUBLE,
                          MPI_SUM, window);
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
    for (int i = world_rank() == ORIGIN ? flushes : 0; i > 0; i--)
        operation();
}

static void run_mpi_flushes(void)
{
    origin_repeat(mpi_burst);
    mpi_tell(ORIGIN);
}

static void run_accrue_flushes(void)
{
    origin_repeat(accrue_burst);
    accrue_tell(ORIGIN, 0);
}

static void run_helper_flushes(void)
{
    origin_repeat(accrue_burst);
    mpi_tell(ORIGIN);
}

static void flushes_begin(const char *name, const char *subject)
{
    static char title[512];
    static struct table table = {
        .title = title,
        .contenders = {{.name = "MPI", .role = BASELINE, .run = run_mpi_flushes},
                       {.name = "Accrue", .role = SUBJECT, .run = run_accrue_flushes},
                       {.name = "helper", .role = SUBJECT, .run = run_helper_flushes}}};
    table.name = name;
    (void)snprintf(title, sizeof title,
                   "%s, in microseconds an update. The target waits in MPI_Recv for MPI, in "
                   "Accrue_Win_wait_notify for Accrue, and in MPI_Recv again for helper, where "
                   "Accrue's thread competes with it for its core.",
                   subject);
    table_begin(&table);
}

static void flushes_measure(struct trial *trial)
{
    trial->rewrite = terms_rewrite;
    trial->singly = true;
    trial->operations = burst * flushes;
    trial->result = sums;
    trial->result_bytes = doubles_bytes((MPI_Count)count * spread);
    table_measure(trial);
}

/* Short updates are repeated, so that the closing word counts for little. */
static void sizes_measure(bool allocate, int longest_burst)
{
    struct trial trial = {0};
    MPI_Count largest = sizes[0];
    for (int i = 0; i < LENGTH(sizes); i++)
        if (trial_select(&trial, sizes[i], "%s", size_text(sizes[i])))
            largest = sizes[i];
    window_open(largest, allocate);
    for (int i = 0; i < LENGTH(sizes); i++) {
        const int updates = (int)fmax(1, fmin(RUN_UPDATES, (double)(2 * MIB) / (double)sizes[i]));
        count = (int)(sizes[i] / doubles_bytes(1));
        burst = updates < longest_burst ? updates : longest_burst;
        flushes = updates / burst;
        spread = 1;
        if (trial_select(&trial, sizes[i], "%s", size_text(sizes[i])))
            flushes_measure(&trial);
    }
    table_end();
    window_close();
}

void suite_accumulate(void)
{
    flushes_begin("accumulate", "A flush after each update, on the user's memory");
    sizes_measure(false, 1);
    flushes_begin("bursts", "A flush after 64 updates or 2 MiB, on the user's memory");
    sizes_measure(false, BURST);
}

void suite_allocated(void)
{
    flushes_begin("allocated", "A flush after each update, on MPI_Win_allocate's memory");
    sizes_measure(true, 1);
    flushes_begin("allocated-bursts",
                  "A flush after 64 updates or 2 MiB, on MPI_Win_allocate's memory");
    sizes_measure(true, BURST);
}

static const char *flavor_name(bool allocate)
{
    return allocate ? "MPI_Win_allocate" : "MPI_Win_create";
}

void suite_stream(void)
{
    static const int lengths[] = {200, 2000, 20000};
    struct trial trial = {0};
    count = FORCE;
    flushes = 1;
    spread = FORCES;
    flushes_begin("stream", "Scattered 24-byte updates and then one flush");
    for (int allocate = 0; allocate <= 1; allocate++) {
        window_open(doubles_bytes((MPI_Count)FORCES * FORCE), allocate);
        for (int i = 0; i < LENGTH(lengths); i++) {
            burst = lengths[i];
            if (trial_select(&trial, doubles_bytes(FORCE), "%d updates, %s", burst,
                             flavor_name(allocate)))
                flushes_measure(&trial);
        }
        window_close();
    }
    table_end();
}

static void run_mpi_round_trip(void)
{
    for (int from = ORIGIN; from <= TARGET; from++) {
        if (world_rank() == from)
            mpi_burst();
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
    burst = spread = 1;
    table_begin(&table);
    for (int allocate = 0; allocate <= 1; allocate++) {
        window_open(notified[LENGTH(notified) - 1], allocate);
        trial.result = sums;
        for (int i = 0; i < LENGTH(notified); i++) {
            count = (int)(notified[i] / doubles_bytes(1));
            trial.result_bytes = notified[i];
            if (trial_select(&trial, notified[i], "%s, %s", size_text(notified[i]),
                             flavor_name(allocate)))
                table_measure(&trial);
        }
        window_close();
    }
    table_end();
}

/* The origin lets the target get well into its computing first. */
static double busy_sample(void (*operation)(void))
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank() == TARGET) {
        for (const double start = clock_now(); clock_now() - start < busy_seconds;)
            continue;
        return world_max(0);
    }
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    const double start = clock_now();
    operation();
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
    burst = spread = 1;
    table_begin(&table);
    for (int allocate = 0; allocate <= 1; allocate++) {
        if (!trial_select(&trial, doubles_bytes(FORCE), "24 B, %s", flavor_name(allocate)))
            continue;
        /* MPICH 4.0 misplaces its own updates unless parts are multiples of 16 bytes. */
        window_open(2 * trial.bytes, allocate);
        terms[0] = 1;
        sums[0] = 0;
        for (int i = 0; i < BUSY_SAMPLES; i++) {
            seconds[0][i] = busy_sample(mpi_burst);
            seconds[1][i] = busy_sample(accrue_burst);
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
