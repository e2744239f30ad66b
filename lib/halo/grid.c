/* Plans from blocks of a structured grid. Only the points where blocks overlap are visited. */
#include "halo/block.h"
#include "halo/constructors.h"
#include "halo/discovery.h"
#include "halo/fold.h"
#include "halo/wraps.h"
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

/* All such axes are wraps, or none: folding only some first would take copies out of index order.
   Every rank comes to the same answer. */
static bool grid_has_wraps(const struct extremes *extremes)
{
    for (int d = 0; d < GRID_AXES_MAX; d++)
        if (axis_meets_itself(extremes, d) &&
            !(extremes_agree(extremes, STARTS + d) && extremes_agree(extremes, SIZES + d) &&
              extremes->most[SIZES + d] <= 2 * extremes->most[PERIODS + d]))
            return false;
    return true;
}

/* Moves the axes that are wraps from the block to the plan. */
static int block_take_wraps(struct block *mine, const struct extremes *extremes, struct plan *plan)
{
    if (block_is_empty(mine) || !grid_has_wraps(extremes))
        return MPI_SUCCESS;
    int64_t stride = 1;
    for (int level = GRID_AXES_MAX - 1; level >= 0; level--) {
        const int d = block_axis_at(mine, level);
        struct axis *axis = &mine->axes[d];
        if (axis_meets_itself(extremes, d)) {
            if (!plan->wraps)
                plan->wraps = calloc(1, sizeof *plan->wraps);
            if (!plan->wraps)
                return error_no_memory("a halo's lists");
            TRY(wraps_add(plan->wraps, block_volume(mine), stride, axis->size, axis->period));
            axis->period = 0;
        }
        stride *= axis->size;
    }
    return MPI_SUCCESS;
}

static int wraps_find_shared(struct wraps *wraps, const struct notes *copies, int self)
{
    struct notes shared = {0};
    int code = MPI_SUCCESS;
    for (int64_t i = 0; i < copies->count && code == MPI_SUCCESS; i++)
        if (copies->items[i].rank == self)
            code = notes_add(&shared, copies->items[i].value, 0, 0);
    if (code == MPI_SUCCESS)
        code = notes_sort(&shared, NOTE_KEY);
    if (code == MPI_SUCCESS)
        code = wraps_set_shared(wraps, &shared);
    notes_free(&shared);
    return code;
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
    struct extremes extremes;
    TRY(extremes_find(team, grid.ndims, &mine, &extremes));
    TRY(extremes_check(&extremes));
    code = block_take_wraps(&mine, &extremes, plan);

    struct blocks others = {0};
    struct notes copies = {0};
    code = block_find_neighbours(team, code, &mine, &others);
    if (code == MPI_SUCCESS)
        code = blocks_list_copies(&mine, &others, &copies);
    if (code == MPI_SUCCESS && plan->wraps)
        code = wraps_find_shared(plan->wraps, &copies, team->rank);
    if (code == MPI_SUCCESS)
        code = plan_from_copies(plan, team->rank, &copies, plan_range(0, block_volume(&mine)));
    free(others.items);
    notes_free(&copies);
    return code;
}
