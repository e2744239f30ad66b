/* Plans from blocks of a structured grid. Only the points where blocks overlap are visited. */
#include "halo/block.h"
#include "halo/local.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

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

static int block_take_box(struct block *block, const struct grid *grid)
{
    if (!grid->owned_start || !grid->owned_sizes)
        return error_set(MPI_ERR_ARG, "%s is NULL",
                         grid->owned_start ? "owned_sizes" : "owned_start");
    bool is_empty = false;
    memcpy(block->owned, block->axes, sizeof block->owned);
    for (int d = 0; d < grid->ndims; d++) {
        if (grid->owned_sizes[d] < 0)
            return error_set(MPI_ERR_ARG, "owned_sizes[%d] is %d, which is negative", d,
                             grid->owned_sizes[d]);
        is_empty |= grid->owned_sizes[d] == 0;
        block->owned[d].start = grid->owned_start[d];
        block->owned[d].size = grid->owned_sizes[d];
    }
    for (int d = 0; d < grid->ndims && !is_empty; d++) {
        const struct axis *box = &block->owned[d], *axis = &block->axes[d];
        if (box->start < axis->start ||
            (int64_t)box->start + box->size > (int64_t)axis->start + axis->size)
            return error_set(MPI_ERR_ARG,
                             "owned_start[%d] is %d and owned_sizes[%d] is %d, which leaves the "
                             "block's %d points from %d",
                             d, box->start, d, box->size, axis->size, axis->start);
        if (axis->period > 0 && box->size > axis->period)
            return error_set(
                MPI_ERR_ARG,
                "owned_sizes[%d] is %d, so the owned box overlaps itself in a period of %d", d,
                box->size, axis->period);
    }
    return MPI_SUCCESS;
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
    TRY(block_check_volume(block));
    return grid->has_owners ? block_take_box(block, grid) : MPI_SUCCESS;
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
    int64_t strides[GRID_AXES_MAX];
    const int64_t volume = block_strides(mine, strides);
    for (int level = GRID_AXES_MAX - 1; level >= 0; level--) {
        const int d = block_axis_at(mine, level);
        struct axis *axis = &mine->axes[d];
        if (axis_meets_itself(extremes, d)) {
            if (!plan->periodic)
                plan->periodic = calloc(1, sizeof *plan->periodic);
            if (!plan->periodic)
                return error_no_memory("a halo's lists");
            TRY(periodic_add(plan->periodic, volume, strides[d], axis->size, axis->period));
            axis->period = 0;
        }
    }
    return MPI_SUCCESS;
}

/* With periodic axes, no point has two copies here. */
static int periodic_find_shared(struct periodic_axes *periodic, const struct tuples *sharers)
{
    struct tuples shared = {0};
    int code = MPI_SUCCESS;
    for (int64_t i = 0; i < sharers->count && code == MPI_SUCCESS;
         i = tuples_run_end(sharers, i, TUPLE_KEY))
        code = tuples_add(&shared, sharers->items[i].value, 0, 0);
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
    block_strides(mine, walk->my_strides);
    for (int level = GRID_AXES_MAX - 1; level >= 0; level--) {
        const int d = block_axis_at(mine, level);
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

/* `seen` is one point's copies in order, without my first, which is their key. */
static int points_add(struct points *points, const struct tuple seen[], int64_t count, int self)
{
    const struct tuple head = {.rank = self, .value = (int)seen[0].key};
    const int64_t name = fold_point_name(seen[0].rank < self ? &seen[0] : &head);
    const int start = points->starts[points->ngroups];
    int end = start + 1, own = head.value;
    points->indices[start] = head.value;
    for (int64_t i = 0; i < count; i++)
        if (seen[i].rank == self)
            points->indices[end++] = seen[i].value;
    if (end - start > 1) {
        own = ~points->ngroups;
        points->starts[++points->ngroups] = end;
    }
    for (int64_t i = 0; i < count; i++)
        if (seen[i].rank != self && (i == 0 || seen[i].rank != seen[i - 1].rank))
            TRY(tuples_add(&points->sharers, name, seen[i].rank, own));
    return MPI_SUCCESS;
}

static int blocks_find_points(const struct block *mine, const struct block_list *blocks,
                              struct points *points)
{
    struct tuples seen = {0};
    struct walk walk;
    int code = MPI_SUCCESS;
    walk_init(&walk, mine, &seen);
    for (int64_t i = 0; i < blocks->count && !block_is_empty(mine) && code == MPI_SUCCESS; i++) {
        walk.theirs = &blocks->items[i];
        code = walk_level(&walk, 0, 0, 0, walk.theirs->rank == mine->rank);
    }
    if (code == MPI_SUCCESS)
        code = tuples_sort(&seen, TUPLE_KEY);
    if (code == MPI_SUCCESS)
        code = points_reserve(points, 2 * seen.count);
    for (int64_t first = 0, end = 0; first < seen.count && code == MPI_SUCCESS; first = end) {
        end = tuples_run_end(&seen, first, TUPLE_KEY);
        code = points_add(points, &seen.items[first], end - first, mine->rank);
    }
    tuples_free(&seen);
    return code;
}

static int plan_from_blocks(struct plan *plan, const struct block *mine,
                            const struct block_list *blocks)
{
    struct points points = {0};
    struct index_list entries = {0};
    int code = blocks_find_points(mine, blocks, &points);
    if (code == MPI_SUCCESS && plan->periodic)
        code = periodic_find_shared(plan->periodic, &points.sharers);
    if (code == MPI_SUCCESS)
        code = index_list_set_from(&entries, 0, NULL,
                                   block_strides(mine, (int64_t[GRID_AXES_MAX]){0}));
    if (code == MPI_SUCCESS)
        code = plan_from_points(plan, mine->rank, &points, entries);
    points_free(&points);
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
    if (!grid.has_owners)
        code = block_take_periodic(&mine, &extremes, plan);

    struct block_list blocks = {0};
    code = block_find_neighbours(team, code, &mine, &blocks);
    if (code == MPI_SUCCESS)
        code = (grid.has_owners ? plan_from_owned_blocks : plan_from_blocks)(plan, &mine, &blocks);
    free(blocks.items);
    return code;
}
