/* How far one very long exchange raises a rank's peak memory. */
#include "bench.h"

#include <stdlib.h>

enum way { WAY_MPI, WAY_HOST, WAY_ENGINE, WAY_IN_PLACE, WAYS };

static const struct table table = {
    .name = "memory",
    .title = "Rise in a rank's peak resident memory during one exchange, in MiB.",
    .contenders = {
        [WAY_MPI] = {.name = "MPI + loop", .role = REFERENCE},
        [WAY_HOST] = {.name = "host", .role = REFERENCE},
        [WAY_ENGINE] = {.name = "engine", .role = REFERENCE},
        [WAY_IN_PLACE] = {.name = "engine, in place", .role = REFERENCE},
    }};

static void way_run(enum way way, const double *outgoing, double *sums, int count)
{
    if (way == WAY_MPI) {
        double *scratch = memory_allocate(count, sizeof(double));
        doubles_swap(outgoing, scratch, count);
        doubles_add(sums, scratch, count);
        free(scratch);
        return;
    }
    MPIX_Sendrecv_accumulate(way == WAY_IN_PLACE ? MPI_IN_PLACE : outgoing, count, MPI_DOUBLE, peer,
                             0, sums, count, MPI_DOUBLE, MPI_SUM, peer, 0,
                             way == WAY_HOST ? MPI_COMM_WORLD : engine_comm(), MPI_STATUS_IGNORE);
}

/* Rank r sends (r + 1) times a pattern. Three ways add it, then the two ranks' sums are added. */
static void way_check(enum way way, const double *sums, int count)
{
    const double factor = way == WAY_IN_PLACE ? 3 * (1 + 2) : (way + 1.0) * (peer + 1);
    int wrong = 0;
    for (int i = 0; i < count; i++)
        wrong += sums[i] != factor * (i & 1023);
    if (wrong)
        world_fail("\"%s\" gives %d wrong sums", table.contenders[way].name, wrong);
}

void suite_memory(void)
{
    const MPI_Count bytes = options.max_bytes < KIB * MIB ? options.max_bytes : KIB * MIB;
    const int count = (int)(bytes / doubles_bytes(1)), rank = world_rank();
    struct trial trial = {0};
    if (!trial_select(&trial, bytes, "%s", size_text(bytes)))
        return;
    double *outgoing = memory_allocate(count, sizeof(double));
    double *sums = memory_allocate(count, sizeof(double));
    for (int i = 0; i < count; i++)
        outgoing[i] = (rank + 1) * (i & 1023);
    engine_comm();

    double rises[WAYS];
    for (enum way way = WAY_MPI; way < WAYS; way++) {
        MPI_Barrier(MPI_COMM_WORLD);
        memory_peak_reset();
        way_run(way, outgoing, sums, count);
        rises[way] = world_max(memory_peak_rise());
        way_check(way, sums, count);
    }
    table_begin(&table);
    table_add(&trial, rises);
    table_end();
    free(sums);
    free(outgoing);
}
