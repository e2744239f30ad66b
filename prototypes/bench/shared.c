/* Sums in which every copy of a point ends with the total: mesh nodes that two ranks share, and
 * the guard cells of a periodic grid. */
#include "bench.h"

#include <stdlib.h>

static double *array, *packed, *scratch;
static MPI_Count array_count;
static MPI_Datatype entry;
static Accrue_Halo halo;

static int *list; /* of the shared nodes */
static int nodes, width;

static int cells, guards; /* along each axis */
static bool wrapped;      /* the two axes that are not split are periodic too */
static struct box slab;   /* at the low end of the split axis; contiguous, so it needs no packing */

static void array_rewrite(int step)
{
    doubles_write(array, array_count, step);
}

static void nodes_by_hand(void)
{
    MPI_Request requests[2];
    MPI_Irecv(scratch, nodes * width, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[0]);
    list_pack(packed, array, list, nodes, width);
    MPI_Isend(packed, nodes * width, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    list_add(array, scratch, list, nodes, width);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

/* The cells at the low end of an axis that the neighbour there also holds. */
static struct box side_box(int axis)
{
    const int edge = cells + 2 * guards;
    struct box box = {edge, {0, 0, 0}, {edge, edge, edge}};
    box.size[axis] = 2 * guards;
    return box;
}

/* Axis by axis, which carries edges and corners. A rank that is its own neighbour sends nothing. */
static void grid_by_hand(void)
{
    const int count = box_count(&slab);
    double *const slabs[2] = {array, array + array_count - count};
    MPI_Request requests[4];
    MPI_Status statuses[4];
    for (int end = 0; end < 2; end++)
        MPI_Irecv(scratch + (ptrdiff_t)end * count, count, MPI_DOUBLE, peer, end, MPI_COMM_WORLD,
                  &requests[end]);
    for (int end = 0; end < 2; end++)
        MPI_Isend(slabs[end], count, MPI_DOUBLE, peer, !end, MPI_COMM_WORLD, &requests[2 + end]);
    MPI_Waitall(4, requests, statuses);
    for (int end = 0; end < 2; end++)
        doubles_add(slabs[end], scratch + (ptrdiff_t)end * count, count);
    for (int axis = 1; wrapped && axis < 3; axis++) {
        const struct box low = side_box(axis);
        box_fold(array, &low, axis == 1 ? cells * low.edge : cells);
    }
}

static void run_halo(void)
{
    Accrue_Halo_accumulate(MPI_IN_PLACE, array, entry, MPI_SUM, halo);
}

/* Takes over the halo. */
static void halo_measure(struct trial *trial)
{
    entry = entry_type(width);
    array = memory_allocate(array_count, sizeof(double));
    packed = memory_allocate(trial->bytes, 1);
    scratch = memory_allocate(trial->bytes, 1);
    trial->rewrite = array_rewrite;
    trial->result = array;
    trial->result_bytes = doubles_bytes(array_count);
    table_measure(trial);
    free(scratch);
    free(packed);
    free(array);
    MPI_Type_free(&entry);
    Accrue_Halo_free(&halo);
}

static void nodes_measure(int count, int entry_width, bool shuffled)
{
    enum { SPACING = 4 };
    struct trial trial = {0};
    nodes = count;
    width = entry_width;
    if (!trial_select(&trial, doubles_bytes((MPI_Count)nodes * width), "%d nodes of %d, %s", nodes,
                      width, shuffled ? "shuffled" : "sorted"))
        return;
    const int entries = nodes * SPACING;
    list = list_create(nodes, SPACING, shuffled, 1 + peer);
    int64_t *ids = memory_allocate(entries, sizeof *ids);
    for (int i = 0; i < entries; i++)
        ids[i] = (int64_t)(1 + peer) * entries + i;
    for (int i = 0; i < nodes; i++)
        ids[list[i]] = i;
    Accrue_Halo_create_shared(entries, ids, MPI_INFO_NULL, MPI_COMM_WORLD, &halo);
    free(ids);
    array_count = (MPI_Count)entries * width;
    halo_measure(&trial);
    free(list);
}

static void grid_measure(int n, int depth, bool all_axes)
{
    struct trial trial = {0};
    cells = n;
    guards = depth;
    wrapped = all_axes;
    width = 1;
    slab = side_box(0);
    if (!trial_select(&trial, 2 * doubles_bytes(box_count(&slab)), "%d^3, %d deep, periodic in %s",
                      n, depth, wrapped ? "xyz" : "z"))
        return;
    const int edge = slab.edge, period = wrapped ? n : 0;
    const int start[3] = {world_rank() * n - depth, wrapped ? -depth : 0, wrapped ? -depth : 0};
    Accrue_Halo_create_grid(3, start, (const int[]){edge, edge, edge},
                            (const int[]){2 * n, period, period}, MPI_ORDER_C, MPI_INFO_NULL,
                            MPI_COMM_WORLD, &halo);
    array_count = (MPI_Count)edge * edge * edge;
    halo_measure(&trial);
}

void suite_shared(void)
{
    static const struct table table = {
        .name = "shared",
        .title = "Sums of shared mesh nodes, in microseconds.",
        .contenders = {
            {.name = "by hand", .role = BASELINE, .run = nodes_by_hand},
            {.name = "halo", .role = SUBJECT, .run = run_halo},
        }};
    static const int counts[] = {64, 1000, 16000, 200000};
    table_begin(&table);
    for (int i = 0; i < LENGTH(counts); i++) {
        nodes_measure(counts[i], 1, false);
        nodes_measure(counts[i], 1, true);
        nodes_measure(counts[i], 3, false);
    }
    table_end();
}

void suite_grid(void)
{
    static const struct table table = {
        .name = "grid",
        .title = "Sums of guard cells on a grid split along z, in microseconds.",
        .contenders = {
            {.name = "by hand", .role = BASELINE, .run = grid_by_hand},
            {.name = "halo", .role = SUBJECT, .run = run_halo},
        }};
    static const int edges[] = {8, 32, 64, 128};
    table_begin(&table);
    for (int i = 0; i < LENGTH(edges); i++) {
        grid_measure(edges[i], 1, false);
        grid_measure(edges[i], 1, true);
        grid_measure(edges[i], 2, true);
    }
    table_end();
}
