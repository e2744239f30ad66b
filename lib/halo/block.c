/* Finding neighbouring blocks without any rank seeing them all. Space is cut into tiles the size
 * of an average block, and each tile has a home rank. A block goes to the homes of the tiles that
 * it touches; blocks that share a point meet at one, which introduces them. */
#include "halo/block.h"

#include <stdlib.h>

static int tiles_choose_widths(const struct team *team, const struct block *mine,
                               int64_t widths[GRID_AXES_MAX])
{
    int64_t sums[GRID_AXES_MAX + 1] = {0};
    if (!block_is_empty(mine)) {
        for (int d = 0; d < GRID_AXES_MAX; d++)
            sums[d] = mine->axes[d].size;
        sums[GRID_AXES_MAX] = 1;
    }
    TRY(collective_allreduce(sums, COUNT_OF(sums), MPI_INT64_T, MPI_SUM, team->comm));
    for (int d = 0; d < GRID_AXES_MAX; d++)
        widths[d] = sums[d] / max64(sums[GRID_AXES_MAX], 1);
    return MPI_SUCCESS;
}

/* Extends each tile's name, in the keys of `tiles`, by every place that `axis` touches. */
static int tiles_extend(const struct tuples *tiles, const struct axis *axis, int64_t width,
                        struct tuples *extended)
{
    /* Counting from the least possible start keeps places from being negative. */
    const struct axis whole = {.start = axis->period > 0 ? 0 : INT32_MIN, .period = axis->period};
    const int64_t distinct = axis->period > 0 ? min64(axis->size, axis->period) : axis->size;
    for (int64_t offset = 0; offset < distinct;) {
        const int64_t at = axis_offset(&whole, axis->start + offset);
        for (int64_t i = 0; i < tiles->count; i++) {
            const uint64_t name = hash_bits((uint64_t)tiles->items[i].key, 62);
            TRY(tuples_add(extended, (int64_t)name + at / width, 0, 0));
        }
        const int64_t to_next = width - at % width;
        offset += axis->period > 0 ? min64(to_next, axis->period - at) : to_next;
    }
    return MPI_SUCCESS;
}

/* Labels one parcel, of the one block, for each home. */
static int block_find_homes(const struct team *team, const struct block *mine,
                            const int64_t widths[GRID_AXES_MAX], struct tuples *homes)
{
    if (block_is_empty(mine))
        return MPI_SUCCESS;
    TRY(tuples_add(homes, 0, 0, 0));
    for (int d = 0; d < GRID_AXES_MAX; d++) {
        struct tuples tiles = *homes;
        *homes = (struct tuples){0};
        const int code = tiles_extend(&tiles, &mine->axes[d], widths[d], homes);
        tuples_free(&tiles);
        TRY(code);
    }
    for (int64_t i = 0; i < homes->count; i++)
        homes->items[i] = (struct tuple){0, sparse_home(team, (uint64_t)homes->items[i].key), 1};
    TRY(tuples_sort(homes, TUPLE_RANK));
    tuples_keep_distinct_ranks(homes);
    return MPI_SUCCESS;
}

/* A tuple for each introduction: the rank to tell, and which of the blocks to tell it of. */
static int home_find_overlaps(const struct block met[], int count, struct tuples *overlaps)
{
    for (int a = 0; a < count; a++)
        for (int b = 0; b < count; b++)
            if (a != b && boxes_overlap(met[a].axes, met[b].axes))
                TRY(tuples_add(overlaps, 0, met[a].rank, b));
    return MPI_SUCCESS;
}

static int home_pack(const struct block met[], const struct tuples *overlaps, struct parcels *out)
{
    struct block *blocks = malloc((size_t)(overlaps->count + 1) * sizeof *blocks);
    if (!blocks)
        return error_no_memory("a grid's neighbours");
    for (int64_t i = 0; i < overlaps->count; i++)
        blocks[i] = met[overlaps->items[i].value];
    out->items = blocks;
    return tuples_label_runs(overlaps, &out->labels);
}

static int home_introduce(const struct parcels *met, struct parcels *out)
{
    struct tuples overlaps = {0};
    int code = home_find_overlaps(met->items, (int)met->labels.count, &overlaps);
    if (code == MPI_SUCCESS)
        code = home_pack(met->items, &overlaps, out);
    tuples_free(&overlaps);
    return code;
}

/* Each comes once for every home at which the two met. */
static int blocks_put_in_order(const struct block *mine, const struct parcels *others,
                               struct block_list *sorted)
{
    const struct block *items = others->items;
    struct tuples order = {0};
    int code = tuples_add(&order, -1, mine->rank, 0);
    for (int64_t i = 0, count = parcels_count(others); i < count && code == MPI_SUCCESS; i++)
        code = tuples_add(&order, i, items[i].rank, 0);
    if (code == MPI_SUCCESS)
        code = tuples_sort(&order, TUPLE_RANK);
    tuples_keep_distinct_ranks(&order);
    if (code == MPI_SUCCESS && !(sorted->items = malloc((size_t)(order.count + 1) * sizeof *mine)))
        code = error_no_memory("a grid's neighbours");
    for (int64_t i = 0; i < order.count && code == MPI_SUCCESS; i++)
        sorted->items[sorted->count++] = order.items[i].key < 0 ? *mine : items[order.items[i].key];
    tuples_free(&order);
    return code;
}

int block_find_neighbours(const struct team *team, int code, const struct block *mine,
                          struct block_list *found)
{
    struct tuples homes = {0};
    struct parcels met = {0}, out = {0}, in = {0};
    int64_t widths[GRID_AXES_MAX];
    TRY(tiles_choose_widths(team, mine, widths));
    if (code == MPI_SUCCESS)
        code = block_find_homes(team, mine, widths, &homes);
    code = sparse_exchange(team, code, &homes, mine, sizeof *mine, &met);
    if (code == MPI_SUCCESS)
        code = home_introduce(&met, &out);
    code = sparse_exchange(team, code, &out.labels, out.items, sizeof *mine, &in);
    if (code == MPI_SUCCESS)
        code = blocks_put_in_order(mine, &in, found);
    parcels_free(&in);
    tuples_free(&homes);
    parcels_free(&met);
    parcels_free(&out);
    return code;
}
