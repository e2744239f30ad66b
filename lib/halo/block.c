/* Finding neighbouring blocks without any rank seeing them all. Space is cut into tiles the size
 * of an average block, and each tile has a home rank. A block goes to the homes of the tiles that
 * it touches; blocks that share a point meet at one, which introduces them. */
#include "halo/block.h"

#include "halo/discovery.h"
#include "util/base.h"

#include <stdlib.h>

int64_t axis_next_shared(const struct axis *theirs, const struct axis *mine, int64_t offset)
{
    const int64_t at = axis_offset(mine, theirs->start + offset);
    if (at < 0)
        return offset - at;
    if (at < mine->size)
        return offset;
    return mine->period > 0 ? offset + mine->period - at : theirs->size;
}

bool block_is_empty(const struct block *block)
{
    for (int d = 0; d < GRID_AXES_MAX; d++)
        if (block->axes[d].size == 0)
            return true;
    return false;
}

static bool blocks_overlap(const struct block *a, const struct block *b)
{
    for (int d = 0; d < GRID_AXES_MAX; d++)
        if (axis_next_shared(&a->axes[d], &b->axes[d], 0) >= a->axes[d].size)
            return false;
    return true;
}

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
static int tiles_extend(const struct notes *tiles, const struct axis *axis, int64_t width,
                        struct notes *extended)
{
    /* Counting from the least possible start keeps places from being negative. */
    const struct axis whole = {.start = axis->period > 0 ? 0 : INT32_MIN, .period = axis->period};
    const int64_t distinct = axis->period > 0 ? min64(axis->size, axis->period) : axis->size;
    for (int64_t offset = 0; offset < distinct;) {
        const int64_t at = axis_offset(&whole, axis->start + offset);
        for (int64_t i = 0; i < tiles->count; i++) {
            const uint64_t name = hash_bits((uint64_t)tiles->items[i].key, 62);
            TRY(notes_add(extended, (int64_t)name + at / width, 0, 0));
        }
        const int64_t to_next = width - at % width;
        offset += axis->period > 0 ? min64(to_next, axis->period - at) : to_next;
    }
    return MPI_SUCCESS;
}

/* Labels one parcel, of the one block, for each home. */
static int block_find_homes(const struct team *team, const struct block *mine,
                            const int64_t widths[GRID_AXES_MAX], struct notes *homes)
{
    if (block_is_empty(mine))
        return MPI_SUCCESS;
    TRY(notes_add(homes, 0, 0, 0));
    for (int d = 0; d < GRID_AXES_MAX; d++) {
        struct notes tiles = *homes;
        *homes = (struct notes){0};
        const int code = tiles_extend(&tiles, &mine->axes[d], widths[d], homes);
        notes_free(&tiles);
        TRY(code);
    }
    for (int64_t i = 0; i < homes->count; i++)
        homes->items[i] = (struct note){0, discovery_home(team, (uint64_t)homes->items[i].key), 1};
    TRY(notes_sort(homes, NOTE_RANK));
    notes_keep_distinct_ranks(homes);
    return MPI_SUCCESS;
}

/* A note for each introduction: the rank to tell, and which of the blocks to tell it of. */
static int home_find_overlaps(const struct block met[], int count, struct notes *overlaps)
{
    for (int a = 0; a < count; a++)
        for (int b = 0; b < count; b++)
            if (a != b && blocks_overlap(&met[a], &met[b]))
                TRY(notes_add(overlaps, 0, met[a].rank, b));
    return MPI_SUCCESS;
}

static int home_pack(const struct block met[], const struct notes *overlaps, struct parcels *out)
{
    struct block *blocks = malloc((size_t)(overlaps->count + 1) * sizeof *blocks);
    if (!blocks)
        return error_no_memory("a grid's neighbours");
    for (int64_t i = 0; i < overlaps->count; i++)
        blocks[i] = met[overlaps->items[i].value];
    out->items = blocks;
    return discovery_label_runs(overlaps, &out->labels);
}

static int home_introduce(const struct parcels *met, struct parcels *out)
{
    struct notes overlaps = {0};
    int code = home_find_overlaps(met->items, (int)met->labels.count, &overlaps);
    if (code == MPI_SUCCESS)
        code = home_pack(met->items, &overlaps, out);
    notes_free(&overlaps);
    return code;
}

int block_find_neighbours(const struct team *team, int code, const struct block *mine,
                          struct blocks *found)
{
    struct notes homes = {0};
    struct parcels met = {0}, out = {0}, in = {0};
    int64_t widths[GRID_AXES_MAX];
    TRY(tiles_choose_widths(team, mine, widths));
    if (code == MPI_SUCCESS)
        code = block_find_homes(team, mine, widths, &homes);
    code = discovery_exchange(team, code, &homes, mine, sizeof *mine, &met);
    if (code == MPI_SUCCESS)
        code = home_introduce(&met, &out);
    code = discovery_exchange(team, code, &out.labels, out.items, sizeof *mine, &in);
    *found = (struct blocks){.items = in.items};
    for (int64_t i = 0; i < in.labels.count; i++)
        found->count += in.labels.items[i].value;
    notes_free(&in.labels);
    notes_free(&homes);
    parcels_free(&met);
    parcels_free(&out);
    return code;
}
