/* Plans from blocks of a structured grid. */
#include "engine/comm.h"
#include "halo/exchange.h"
#include "halo/plan.h"
#include "halo/sparse_exchange.h"
#include "util/base.h"

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* ---- Blocks of a structured grid, and how a rank finds those that overlap its own ---- */

struct axis {
    int start, size, period;
};

/* One rank's array. Axes past the user's last are one point long. */
struct block {
    int rank;
    int order;
    struct axis axes[GRID_AXES_MAX];
};

struct block_list {
    struct block *items;
    int64_t count;
};

/* The least offset from the start of `axis` that falls on global point `point`. It is negative or
   past the size if the block does not hold the point. */
static inline int64_t axis_offset(const struct axis *axis, int64_t point)
{
    const int64_t offset = point - axis->start;
    if (axis->period == 0 || (offset >= 0 && offset < axis->period))
        return offset;
    return (offset % axis->period + axis->period) % axis->period;
}

/* Finding neighbouring blocks without any rank seeing them all. Space is cut into tiles the size
 * of an average block, and each tile has a home rank. A block goes to the homes of the tiles that
 * it touches; blocks that share a point meet at one, which introduces them. */

/* The least offset into `theirs`, from `offset` on, whose point `mine` also holds. It is not less
   than their size if there is none. */
static int64_t axis_next_shared(const struct axis *theirs, const struct axis *mine, int64_t offset)
{
    const int64_t at = axis_offset(mine, theirs->start + offset);
    if (at < 0)
        return offset - at;
    if (at < mine->size)
        return offset;
    return mine->period > 0 ? offset + mine->period - at : theirs->size;
}

static bool block_is_empty(const struct block *block)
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
            if (a != b && blocks_overlap(&met[a], &met[b]))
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

/* Collective, as a sparse exchange is, but the error may be this rank's alone. Gives the
   other blocks that share a point with `mine`, in any order and perhaps more than once. Free
   their items even after an error. */
static int block_find_neighbours(const struct team *team, int code, const struct block *mine,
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
    *found = (struct block_list){.items = in.items};
    for (int64_t i = 0; i < in.labels.count; i++)
        found->count += in.labels.items[i].value;
    tuples_free(&in.labels);
    tuples_free(&homes);
    parcels_free(&met);
    parcels_free(&out);
    return code;
}

/* Plans from blocks of a structured grid. Only the points where blocks overlap are visited. */

static int grid_check_shape(const struct grid *grid)
{
    if (grid->ndims < 1 || grid->ndims > GRID_AXES_MAX)
        return error_set(MPI_ERR_ARG, "ndims is %d, but must be 1 to %d", grid->ndims,
                         GRID_AXES_MAX);
    if (!grid->start || !grid->sizes)
        return error_set(MPI_ERR_ARG, "%s is NULL", grid->start ? "sizes" : "start");
    if (!grid->periods)
        return error_set(MPI_ERR_ARG, "periods is NULL; give 0 for an axis that is not periodic");
    if (grid->order != MPI_ORDER_C && grid->order != MPI_ORDER_FORTRAN)
        return error_set(MPI_ERR_ARG, "order is %d, but must be MPI_ORDER_C or MPI_ORDER_FORTRAN",
                         grid->order);
    return MPI_SUCCESS;
}

static int block_check_volume(const struct block *block)
{
    int64_t entries = block_is_empty(block) ? 0 : 1;
    for (int d = 0; d < GRID_AXES_MAX; d++) {
        entries *= block->axes[d].size;
        if (entries > INT_MAX)
            return error_set(MPI_ERR_COUNT,
                             "sizes[%d] is %d, which takes the block past %d entries", d,
                             block->axes[d].size, INT_MAX);
    }
    return MPI_SUCCESS;
}

static int64_t block_volume(const struct block *block)
{
    int64_t entries = block_is_empty(block) ? 0 : 1;
    for (int d = 0; d < GRID_AXES_MAX; d++)
        entries *= block->axes[d].size;
    return entries;
}

static int block_from_grid(const struct grid *grid, struct block *block)
{
    TRY(grid_check_shape(grid));
    block->order = grid->order;
    for (int d = grid->ndims; d < GRID_AXES_MAX; d++)
        block->axes[d].size = 1;
    for (int d = 0; d < grid->ndims; d++) {
        if (grid->sizes[d] < 0)
            return error_set(MPI_ERR_ARG, "sizes[%d] is %d, which is negative", d, grid->sizes[d]);
        if (grid->periods[d] < 0)
            return error_set(MPI_ERR_ARG, "periods[%d] is %d, which is negative", d,
                             grid->periods[d]);
        block->axes[d] = (struct axis){grid->start[d], grid->sizes[d], grid->periods[d]};
    }
    return block_check_volume(block);
}

/* The least and the greatest of some numbers over all ranks. */
enum {
    PERIODS,
    STARTS = GRID_AXES_MAX,
    SIZES = 2 * GRID_AXES_MAX,
    NDIMS = 3 * GRID_AXES_MAX,
    NUMBERS
};

struct extremes {
    int64_t least[NUMBERS], most[NUMBERS];
};

/* Collective. An empty block has no say about starts and sizes. */
static int extremes_find(const struct team *team, int ndims, const struct block *mine,
                         struct extremes *found)
{
    int64_t values[2][NUMBERS] = {{[NDIMS] = ndims}};
    for (int d = 0; d < GRID_AXES_MAX; d++) {
        values[0][PERIODS + d] = mine->axes[d].period;
        values[0][STARTS + d] = mine->axes[d].start;
        values[0][SIZES + d] = mine->axes[d].size;
    }
    for (int i = 0; i < NUMBERS; i++) {
        values[1][i] = -values[0][i];
        if (i >= STARTS && i < NDIMS && block_is_empty(mine))
            values[0][i] = values[1][i] = -INT64_MAX;
    }
    TRY(collective_allreduce(&values[0][0], 2 * NUMBERS, MPI_INT64_T, MPI_MAX, team->comm));
    for (int i = 0; i < NUMBERS; i++) {
        found->most[i] = values[0][i];
        found->least[i] = -values[1][i];
    }
    return MPI_SUCCESS;
}

static bool extremes_agree(const struct extremes *extremes, int number)
{
    return extremes->least[number] == extremes->most[number];
}

/* All ranks must describe the same space. */
static int extremes_check(const struct extremes *extremes)
{
    if (!extremes_agree(extremes, NDIMS))
        return error_set(MPI_ERR_ARG, "ndims is %" PRId64 " on one rank and %" PRId64 " on another",
                         extremes->least[NDIMS], extremes->most[NDIMS]);
    for (int d = 0; d < GRID_AXES_MAX; d++)
        if (!extremes_agree(extremes, PERIODS + d))
            return error_set(MPI_ERR_ARG,
                             "periods[%d] is %" PRId64 " on one rank and %" PRId64 " on another", d,
                             extremes->least[PERIODS + d], extremes->most[PERIODS + d]);
    return MPI_SUCCESS;
}

/* Level 0 is the axis that varies slowest in memory. */
static int block_axis_at(const struct block *block, int level)
{
    return block->order == MPI_ORDER_C ? level : GRID_AXES_MAX - 1 - level;
}

/* Some block holds a point twice along the axis. */
static bool axis_meets_itself(const struct extremes *extremes, int d)
{
    return extremes->most[PERIODS + d] > 0 &&
           extremes->most[SIZES + d] > extremes->most[PERIODS + d];
}

/* All such axes are folded in place, or none: folding only some first would take copies out of
   index order. Every rank comes to the same answer. */
static bool grid_has_periodic(const struct extremes *extremes)
{
    for (int d = 0; d < GRID_AXES_MAX; d++)
        if (axis_meets_itself(extremes, d) &&
            !(extremes_agree(extremes, STARTS + d) && extremes_agree(extremes, SIZES + d) &&
              extremes->most[SIZES + d] <= 2 * extremes->most[PERIODS + d]))
            return false;
    return true;
}

/* Moves the axes that are folded in place from the block to the plan. */
static int block_take_periodic(struct block *mine, const struct extremes *extremes,
                               struct plan *plan)
{
    if (block_is_empty(mine) || !grid_has_periodic(extremes))
        return MPI_SUCCESS;
    int64_t stride = 1;
    for (int level = GRID_AXES_MAX - 1; level >= 0; level--) {
        const int d = block_axis_at(mine, level);
        struct axis *axis = &mine->axes[d];
        if (axis_meets_itself(extremes, d)) {
            if (!plan->periodic)
                plan->periodic = calloc(1, sizeof *plan->periodic);
            if (!plan->periodic)
                return error_no_memory("a halo's lists");
            TRY(periodic_add(plan->periodic, block_volume(mine), stride, axis->size, axis->period));
            axis->period = 0;
        }
        stride *= axis->size;
    }
    return MPI_SUCCESS;
}

static int periodic_find_shared(struct periodic_axes *periodic, const struct tuples *copies,
                                int self)
{
    struct tuples shared = {0};
    int code = MPI_SUCCESS;
    for (int64_t i = 0; i < copies->count && code == MPI_SUCCESS; i++)
        if (copies->items[i].rank == self)
            code = tuples_add(&shared, copies->items[i].value, 0, 0);
    if (code == MPI_SUCCESS)
        code = tuples_sort(&shared, TUPLE_KEY);
    if (code == MPI_SUCCESS)
        code = periodic_set_shared(periodic, &shared);
    tuples_free(&shared);
    return code;
}

/* A walk over the entries of one block, in index order, that are copies of my points. */
struct walk {
    const struct block *mine, *theirs;
    int64_t my_strides[GRID_AXES_MAX]; /* by axis */
    int last_periodic;                 /* the last level at which my block meets itself, or -1 */
    struct tuples *copies;             /* my first copy's index, the copy's rank and its index */
};

static void walk_init(struct walk *walk, const struct block *mine, struct tuples *copies)
{
    *walk = (struct walk){.mine = mine, .last_periodic = -1, .copies = copies};
    int64_t stride = 1;
    for (int level = GRID_AXES_MAX - 1; level >= 0; level--) {
        const int d = block_axis_at(mine, level);
        walk->my_strides[d] = stride;
        stride *= mine->axes[d].size;
        if (walk->last_periodic < 0 && mine->axes[d].period > 0 &&
            mine->axes[d].size > mine->axes[d].period)
            walk->last_periodic = level;
    }
}

/* `at_head`: the walk is over my own block and has not wrapped yet. A first copy is not noted, so
   that the block's interior is skipped. */
// NOLINTNEXTLINE(misc-no-recursion): one call for each axis
static int walk_level(const struct walk *walk, int level, int64_t head, int64_t index, bool at_head)
{
    if (at_head && level > walk->last_periodic)
        return MPI_SUCCESS;
    if (level == GRID_AXES_MAX)
        return tuples_add(walk->copies, head, walk->theirs->rank, (int)index);
    const int d = block_axis_at(walk->theirs, level);
    const struct axis *theirs = &walk->theirs->axes[d], *mine = &walk->mine->axes[d];
    const int64_t first = at_head && level == walk->last_periodic ? mine->period : 0;
    for (int64_t offset = axis_next_shared(theirs, mine, first); offset < theirs->size;
         offset = axis_next_shared(theirs, mine, offset + 1)) {
        const int64_t my_offset = axis_offset(mine, theirs->start + offset);
        TRY(walk_level(walk, level + 1, head + my_offset * walk->my_strides[d],
                       index * theirs->size + offset, at_head && offset == my_offset));
    }
    return MPI_SUCCESS;
}

/* `order` has a tuple for each block, by rank: its place in `others`, or -1 for mine. */
static int blocks_put_in_order(const struct block *mine, const struct block_list *others,
                               struct tuples *order)
{
    TRY(tuples_add(order, -1, mine->rank, 0));
    for (int64_t i = 0; i < others->count; i++)
        TRY(tuples_add(order, i, others->items[i].rank, 0));
    TRY(tuples_sort(order, TUPLE_RANK));
    tuples_keep_distinct_ranks(order);
    return MPI_SUCCESS;
}

static int blocks_walk(const struct block *mine, const struct block_list *others,
                       struct tuples *copies)
{
    struct tuples order = {0};
    struct walk walk;
    walk_init(&walk, mine, copies);
    int code = blocks_put_in_order(mine, others, &order);
    for (int64_t i = 0; i < order.count && code == MPI_SUCCESS; i++) {
        walk.theirs = order.items[i].key < 0 ? mine : &others->items[order.items[i].key];
        code = walk_level(&walk, 0, 0, 0, walk.theirs == mine);
    }
    tuples_free(&order);
    return code;
}

/* Names one point's copies, and puts my first, which the walks left out, in its place. */
static int point_complete(const struct tuple seen[], int64_t count, int self, struct tuples *copies)
{
    const struct tuple head = {.rank = self, .value = (int)seen[0].key};
    int64_t lower = 0;
    while (lower < count && seen[lower].rank < self)
        lower++;
    const int64_t name = fold_point_name(lower > 0 ? &seen[0] : &head);
    for (int64_t i = 0; i <= count; i++) {
        const struct tuple *copy = i == lower ? &head : &seen[i < lower ? i : i - 1];
        TRY(tuples_add(copies, name, copy->rank, copy->value));
    }
    return MPI_SUCCESS;
}

static int blocks_list_copies(const struct block *mine, const struct block_list *others,
                              struct tuples *copies)
{
    struct tuples seen = {0};
    int code = block_is_empty(mine) ? MPI_SUCCESS : blocks_walk(mine, others, &seen);
    if (code == MPI_SUCCESS)
        code = tuples_sort(&seen, TUPLE_KEY);
    for (int64_t first = 0, end = 0; first < seen.count && code == MPI_SUCCESS; first = end) {
        end = tuples_run_end(&seen, first, TUPLE_KEY);
        code = point_complete(&seen.items[first], end - first, mine->rank, copies);
    }
    tuples_free(&seen);
    return code;
}

int plan_from_grid(struct plan *plan, const struct team *team, int code, struct grid grid)
{
    struct block mine = {.rank = team->rank};
    if (code == MPI_SUCCESS)
        code = block_from_grid(&grid, &mine);
    TRY(team_agree(team, code));
    struct extremes extremes;
    TRY(extremes_find(team, grid.ndims, &mine, &extremes));
    TRY(extremes_check(&extremes));
    code = block_take_periodic(&mine, &extremes, plan);

    struct block_list others = {0};
    struct tuples copies = {0};
    code = block_find_neighbours(team, code, &mine, &others);
    if (code == MPI_SUCCESS)
        code = blocks_list_copies(&mine, &others, &copies);
    if (code == MPI_SUCCESS && plan->periodic)
        code = periodic_find_shared(plan->periodic, &copies, team->rank);
    if (code == MPI_SUCCESS)
        code = plan_from_copies(plan, team->rank, &copies, plan_range(0, block_volume(&mine)));
    free(others.items);
    tuples_free(&copies);
    return code;
}
