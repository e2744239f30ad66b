/* Plans from blocks of a structured grid. Only the points where blocks overlap are visited. */
#include "halo/block.h"
#include "halo/constructors.h"
#include "halo/discovery.h"
#include "halo/fold.h"
#include "util/base.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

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

/* Collective. All ranks must describe the same space. */
static int grid_check_agreement(const struct team *team, int ndims, const struct block *mine)
{
    enum { NDIMS = GRID_AXES_MAX, VALUES };
    int64_t most[2 * VALUES];
    for (int i = 0; i < VALUES; i++) {
        most[i] = i == NDIMS ? ndims : mine->axes[i].period;
        most[VALUES + i] = -most[i];
    }
    TRY(discovery_reduce(team, most, COUNT_OF(most), MPI_MAX));
    if (most[NDIMS] != -most[VALUES + NDIMS])
        return error_set(MPI_ERR_ARG, "ndims is %" PRId64 " on one rank and %" PRId64 " on another",
                         -most[VALUES + NDIMS], most[NDIMS]);
    for (int d = 0; d < ndims; d++)
        if (most[d] != -most[VALUES + d])
            return error_set(MPI_ERR_ARG,
                             "periods[%d] is %" PRId64 " on one rank and %" PRId64 " on another", d,
                             -most[VALUES + d], most[d]);
    return MPI_SUCCESS;
}

/* Level 0 is the axis that varies slowest in memory. */
static int block_axis_at(const struct block *block, int level)
{
    return block->order == MPI_ORDER_C ? level : GRID_AXES_MAX - 1 - level;
}

/* A walk over the entries of one block, in index order, that are copies of my points. */
struct walk {
    const struct block *mine, *theirs;
    int64_t my_strides[GRID_AXES_MAX]; /* by axis */
    int last_wrap;                     /* the last level at which my block meets itself, or -1 */
    struct notes *copies;              /* my first copy's index, the copy's rank and its index */
};

static void walk_init(struct walk *walk, const struct block *mine, struct notes *copies)
{
    *walk = (struct walk){.mine = mine, .last_wrap = -1, .copies = copies};
    int64_t stride = 1;
    for (int level = GRID_AXES_MAX - 1; level >= 0; level--) {
        const int d = block_axis_at(mine, level);
        walk->my_strides[d] = stride;
        stride *= mine->axes[d].size;
        if (walk->last_wrap < 0 && mine->axes[d].period > 0 &&
            mine->axes[d].size > mine->axes[d].period)
            walk->last_wrap = level;
    }
}

/* `at_head`: the walk is over my own block and has not wrapped yet. A first copy is not noted, so
   that the block's interior is skipped. */
// NOLINTNEXTLINE(misc-no-recursion): one call for each axis
static int walk_level(const struct walk *walk, int level, int64_t head, int64_t index, bool at_head)
{
    if (at_head && level > walk->last_wrap)
        return MPI_SUCCESS;
    if (level == GRID_AXES_MAX)
        return notes_add(walk->copies, head, walk->theirs->rank, (int)index);
    const int d = block_axis_at(walk->theirs, level);
    const struct axis *theirs = &walk->theirs->axes[d], *mine = &walk->mine->axes[d];
    const int64_t first = at_head && level == walk->last_wrap ? mine->period : 0;
    for (int64_t offset = axis_next_shared(theirs, mine, first); offset < theirs->size;
         offset = axis_next_shared(theirs, mine, offset + 1)) {
        const int64_t my_offset = axis_offset(mine, theirs->start + offset);
        TRY(walk_level(walk, level + 1, head + my_offset * walk->my_strides[d],
                       index * theirs->size + offset, at_head && offset == my_offset));
    }
    return MPI_SUCCESS;
}

/* `order` has a note for each block, by rank: its place in `others`, or -1 for mine. */
static int blocks_put_in_order(const struct block *mine, const struct blocks *others,
                               struct notes *order)
{
    TRY(notes_add(order, -1, mine->rank, 0));
    for (int64_t i = 0; i < others->count; i++)
        TRY(notes_add(order, i, others->items[i].rank, 0));
    TRY(notes_sort(order, NOTE_RANK));
    notes_keep_distinct_ranks(order);
    return MPI_SUCCESS;
}

static int blocks_walk(const struct block *mine, const struct blocks *others, struct notes *copies)
{
    struct notes order = {0};
    struct walk walk;
    walk_init(&walk, mine, copies);
    int code = blocks_put_in_order(mine, others, &order);
    for (int64_t i = 0; i < order.count && code == MPI_SUCCESS; i++) {
        walk.theirs = order.items[i].key < 0 ? mine : &others->items[order.items[i].key];
        code = walk_level(&walk, 0, 0, 0, walk.theirs == mine);
    }
    notes_free(&order);
    return code;
}

/* Names one point's copies, and puts my first, which the walks left out, in its place. */
static int point_complete(const struct note seen[], int64_t count, int self, struct notes *copies)
{
    const struct note head = {.rank = self, .value = (int)seen[0].key};
    int64_t lower = 0;
    while (lower < count && seen[lower].rank < self)
        lower++;
    const int64_t name = fold_point_name(lower > 0 ? &seen[0] : &head);
    for (int64_t i = 0; i <= count; i++) {
        const struct note *copy = i == lower ? &head : &seen[i < lower ? i : i - 1];
        TRY(notes_add(copies, name, copy->rank, copy->value));
    }
    return MPI_SUCCESS;
}

static int blocks_list_copies(const struct block *mine, const struct blocks *others,
                              struct notes *copies)
{
    struct notes seen = {0};
    int code = block_is_empty(mine) ? MPI_SUCCESS : blocks_walk(mine, others, &seen);
    if (code == MPI_SUCCESS)
        code = notes_sort(&seen, NOTE_KEY);
    for (int64_t first = 0, end = 0; first < seen.count && code == MPI_SUCCESS; first = end) {
        end = notes_run_end(&seen, first, NOTE_KEY);
        code = point_complete(&seen.items[first], end - first, mine->rank, copies);
    }
    notes_free(&seen);
    return code;
}

int plan_from_grid(struct plan *plan, const struct team *team, int code, struct grid grid)
{
    struct block mine = {.rank = team->rank};
    if (code == MPI_SUCCESS)
        code = block_from_grid(&grid, &mine);
    TRY(team_agree(team, code));
    TRY(grid_check_agreement(team, grid.ndims, &mine));

    struct blocks others;
    struct notes copies = {0};
    code = block_find_neighbours(team, &mine, &others);
    if (code == MPI_SUCCESS)
        code = blocks_list_copies(&mine, &others, &copies);
    if (code == MPI_SUCCESS)
        code = plan_from_copies(plan, team->rank, &copies, plan_range(0, block_volume(&mine)));
    free(others.items);
    notes_free(&copies);
    return code;
}
