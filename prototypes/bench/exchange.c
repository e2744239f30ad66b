/* Two ranks swap contiguous doubles and add what arrives. */
#include "bench.h"

#include <stdlib.h>

static const MPI_Count sizes[] = {8,        64,      200,      KIB,       3000,   4 * KIB,
                                  16 * KIB, 40008,   64 * KIB, 256 * KIB, 600008, MIB,
                                  3000008,  8 * MIB, 32 * MIB, 128 * MIB};

enum { ONE_SIDED = 2 };

static double *outgoing, *shared, *scratch, *sums;
static int count;
static MPI_Comm engine;
static MPI_Win window;

static void outgoing_rewrite(int step)
{
    doubles_write(outgoing, count, step);
}

static void shared_rewrite(int step)
{
    doubles_write(shared, count, step);
}

static void run_loop(void)
{
    doubles_swap(outgoing, scratch, count);
    doubles_add(sums, scratch, count);
}

static void run_reduce_local(void)
{
    doubles_swap(outgoing, scratch, count);
    MPI_Reduce_local(scratch, sums, count, MPI_DOUBLE, MPI_SUM);
}

/* The empty message tells each rank that its own sums are complete. */
static void run_one_sided(void)
{
    MPI_Accumulate(outgoing, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, MPI_SUM, window);
    MPI_Win_flush(peer, window);
    MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, 0, NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void run_add(void)
{
    doubles_add(sums, outgoing, count);
}

static void accrue_exchange(const double *source, MPI_Comm comm)
{
    MPIX_Sendrecv_accumulate(source, count, MPI_DOUBLE, peer, 0, sums, count, MPI_DOUBLE, MPI_SUM,
                             peer, 0, comm, MPI_STATUS_IGNORE);
}

static void run_host(void)
{
    accrue_exchange(outgoing, MPI_COMM_WORLD);
}

static void run_engine(void)
{
    accrue_exchange(outgoing, engine);
}

static void run_direct(void)
{
    accrue_exchange(shared, engine);
}

static const struct table table = {
    .name = "exchange",
    .title = "Exchange and sum of doubles, in microseconds.",
    .contenders = {
        {.name = "MPI + loop", .role = BASELINE, .run = run_loop},
        {.name = "Reduce_local", .role = REFERENCE, .run = run_reduce_local},
        [ONE_SIDED] = {.name = "Accumulate", .role = REFERENCE, .run = run_one_sided},
        {.name = "add", .role = FLOOR, .run = run_add},
        {.name = "host", .role = SUBJECT, .run = run_host},
        {.name = "engine", .role = SUBJECT, .run = run_engine},
        {.name = "direct",
         .role = SUBJECT,
         .run = run_direct,
         .rewrite = shared_rewrite,
         .versus = "add"},
    }};

static void buffers_create(MPI_Count bytes)
{
    outgoing = memory_allocate(bytes, 1);
    scratch = memory_allocate(bytes, 1);
    sums = memory_allocate(bytes, 1);
    Accrue_Alloc_shared((MPI_Aint)bytes, engine, (void *)&shared);
    MPI_Win_create(sums, (MPI_Aint)bytes, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
}

static void buffers_free(void)
{
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    Accrue_Free_shared(shared);
    free(sums);
    free(scratch);
    free(outgoing);
}

void suite_exchange(void)
{
    struct trial trial = {.rewrite = outgoing_rewrite};
    MPI_Count largest = sizes[0];
    for (int i = 0; i < LENGTH(sizes); i++)
        if (trial_select(&trial, sizes[i], "%s", size_text(sizes[i])))
            largest = sizes[i];
    engine = engine_comm();
    buffers_create(largest);
    table_begin(&table);
    for (int i = 0; i < LENGTH(sizes); i++) {
        if (!trial_select(&trial, sizes[i], "%s", size_text(sizes[i])))
            continue;
        count = (int)(sizes[i] / doubles_bytes(1));
        trial.result = sums;
        trial.result_bytes = sizes[i];
        /* MPI_Accumulate can take seconds on the largest sizes, so they need a long budget. */
        trial.absent = (double)sizes[i] > options.seconds * 256 * MIB ? 1U << ONE_SIDED : 0;
        table_measure(&trial);
    }
    table_end();
    buffers_free();
}
