/* An exchange round a ring of any size, for running with more ranks than cores. */
#include "bench.h"

#include <stdlib.h>

/* On a crowded machine the barrier before a run costs milliseconds, so a run is many exchanges,
 * each with its rewrite. */
enum { EXCHANGES = 24 };

static double *outgoing, *scratch, *sums;
static int count, left, right;

static void run_loop(void)
{
    for (int step = 0; step < EXCHANGES; step++) {
        doubles_write(outgoing, count, step);
        MPI_Sendrecv(outgoing, count, MPI_DOUBLE, right, 0, scratch, count, MPI_DOUBLE, left, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        doubles_add(sums, scratch, count);
    }
}

static void accrue_ring(MPI_Comm comm)
{
    for (int step = 0; step < EXCHANGES; step++) {
        doubles_write(outgoing, count, step);
        MPIX_Sendrecv_accumulate(outgoing, count, MPI_DOUBLE, right, 0, sums, count, MPI_DOUBLE,
                                 MPI_SUM, left, 0, comm, MPI_STATUS_IGNORE);
    }
}

static void run_host(void)
{
    accrue_ring(MPI_COMM_WORLD);
}

static void run_engine(void)
{
    accrue_ring(engine_comm());
}

void suite_crowd(void)
{
    static const struct table table = {
        .name = "crowd",
        .title = "Rewrite, exchange and sum round a ring, in microseconds.",
        .contenders = {
            {.name = "MPI + loop", .role = BASELINE, .run = run_loop},
            {.name = "host", .role = SUBJECT, .run = run_host},
            {.name = "engine", .role = SUBJECT, .run = run_engine},
        }};
    static const MPI_Count sizes[] = {64, 64 * KIB, MIB};
    const int ranks = world_size();
    left = (world_rank() + ranks - 1) % ranks;
    right = (world_rank() + 1) % ranks;
    engine_comm();
    table_begin(&table);
    for (int i = 0; i < LENGTH(sizes); i++) {
        struct trial trial = {.operations = EXCHANGES, .result_bytes = sizes[i]};
        if (!trial_select(&trial, sizes[i], "%d ranks, %s", ranks, size_text(sizes[i])))
            continue;
        count = (int)(sizes[i] / doubles_bytes(1));
        outgoing = memory_allocate(sizes[i], 1);
        scratch = memory_allocate(sizes[i], 1);
        trial.result = sums = memory_allocate(sizes[i], 1);
        table_measure(&trial);
        free(sums);
        free(scratch);
        free(outgoing);
    }
    table_end();
}
