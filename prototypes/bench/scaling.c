/* How the time and memory that a halo takes to make grow with the number of entries. */
#include "bench.h"

#include <malloc.h>
#include <stdlib.h>

static const struct table table = {
    .name = "scaling",
    .title = "Making a halo: nanoseconds, and bytes of peak memory, for each entry of a rank.",
    .contenders = {
        {.name = "create_shared, ns", .role = REFERENCE},
        {.name = "create_shared, B", .role = REFERENCE},
        {.name = "create_ghosts, ns", .role = REFERENCE},
        {.name = "create_ghosts, B", .role = REFERENCE},
    }};

static double cost_begin(void)
{
    /* Otherwise memory that an earlier case freed would be used again unseen. */
    malloc_trim(0);
    memory_peak_reset();
    MPI_Barrier(MPI_COMM_WORLD);
    return clock_now();
}

static void cost_end(double start, int count, double costs[2])
{
    costs[0] = world_max(clock_now() - start) * 1e9 / count;
    costs[1] = world_max(memory_peak_rise()) * MIB / count;
}

/* With every entry 1, each that has a partner must become 2. Frees the halo. */
static void halo_prove(Accrue_Halo halo, int entries, int partners)
{
    float *values = memory_allocate(entries, sizeof *values);
    for (int i = 0; i < entries; i++)
        values[i] = 1;
    Accrue_Halo_accumulate(MPI_IN_PLACE, values, MPI_FLOAT, MPI_SUM, halo);
    int doubled = 0;
    for (int i = 0; i < entries; i++)
        doubled += values[i] == 2;
    if (doubled != partners)
        world_fail("%d of %d entries were summed, not %d", doubled, entries, partners);
    free(values);
    Accrue_Halo_free(&halo);
}

/* The ranks' ids are in random order, and a tenth of them are shared. */
static void size_measure(const struct trial *trial, int count)
{
    int *order = list_create(count, 1, true, 1 + peer);
    int *ranks = memory_allocate(count, sizeof *ranks);
    int64_t *ids = memory_allocate(count, sizeof *ids);
    for (int i = 0; i < count; i++) {
        ranks[i] = peer;
        ids[i] = order[i] + (int64_t)peer * (count - count / 10);
    }
    double costs[4];
    Accrue_Halo halo;
    double start = cost_begin();
    Accrue_Halo_create_shared(count, ids, MPI_INFO_NULL, MPI_COMM_WORLD, &halo);
    cost_end(start, count, &costs[0]);
    halo_prove(halo, count, count / 10);

    start = cost_begin();
    Accrue_Halo_create_ghosts(count, NULL, ranks, order, MPI_INFO_NULL, MPI_COMM_WORLD, &halo);
    cost_end(start, count, &costs[2]);
    halo_prove(halo, count, count);

    table_add(trial, costs);
    free(ids);
    free(ranks);
    free(order);
}

void suite_scaling(void)
{
    /* The first halo also starts the engine, which is not what is measured. */
    Accrue_Halo first;
    Accrue_Halo_create_shared(0, NULL, MPI_INFO_NULL, MPI_COMM_WORLD, &first);
    table_begin(&table);
    for (int count = 10000; count <= 10000000; count *= 10) {
        struct trial trial = {0};
        if (trial_select(&trial, doubles_bytes(count), "%d entries", count))
            size_measure(&trial, count);
    }
    table_end();
    Accrue_Halo_free(&first);
}
