/* Lists and schedules for shared points.
 *
 * Each rank first folds its own copies of a point, in order of index. With the ranks' subtotals s0,
 * s1, ... in order of rank, every copy must end as ((s0 op s1) op s2) op ... Each rank computes
 * that for itself. Points are of three kinds:
 *
 *   inner    all copies are here. They are grouped by their number, and summed in one pass.
 *   pair     on two ranks. Each side just reduces the other's subtotal into its own, the higher
 *            with its operands swapped. That takes no buffer and no order among neighbours, and
 *            most of a boundary is like this.
 *   general  on more. s0 replaces this rank's subtotal unless it is that, and the others are folded
 *            in rank by rank, this rank's own from a snapshot.
 *
 * A message is its pairs, then the subtotals that are some point's s0, then the rest. */
#include "halo/plan.h"

#include <stdlib.h>
#include <string.h>

/* The lists of this rank alone come first, then those of each neighbour. */
enum { OWN_AGAIN = FOLD_LOCAL_LISTS, OWN_LISTS };
enum { PAIRS, FIRSTS_OUT, REST_OUT, FIRSTS_IN, REST_IN, NEIGHBOUR_LISTS };

enum { LOCAL_STEPS = 1, OWN_STRETCHES = 2, NEIGHBOUR_STRETCHES = 8 };

/* Inner points are taken this many at a time, whatever their number of copies, so that the array
   passes through the cache once. */
enum { TILE_POINTS = 2048, REGION_BITS = 9 };

struct fold {
    int self;
    struct points *points;
    int *neighbours; /* in rank order */
    int nneighbours;
    bool has_slots;
    int64_t *ends; /* of each list in `indices`, so far */
    int *indices;  /* NULL while the lists are only being measured */
};

int points_reserve(struct points *points, int64_t copies)
{
    points->starts = malloc((size_t)(copies / 2 + 1) * sizeof *points->starts);
    points->indices = malloc((size_t)(copies + 1) * sizeof *points->indices);
    if (!points->starts || !points->indices)
        return error_no_memory("a halo's points");
    points->starts[0] = 0;
    return MPI_SUCCESS;
}

void points_free(struct points *points)
{
    free(points->starts);
    free(points->indices);
    tuples_free(&points->sharers);
}

/* ---- Inner points ---- */

/* Sorted by the number of copies, with a group's index as the value. */
static int inner_add_tile(struct plan *plan, const struct points *points, const struct tuples *tile,
                          int **next)
{
    for (int64_t first = 0, end = 0; first < tile->count; first = end) {
        end = tuples_run_end(tile, first, TUPLE_KEY);
        if ((plan->ninner & (plan->ninner - 1)) == 0) {
            struct groups *grown =
                realloc(plan->inner, (2 * (size_t)plan->ninner + 1) * sizeof *grown);
            if (!grown)
                return error_no_memory("a halo's lists");
            plan->inner = grown;
        }
        const struct groups groups = {(int)(end - first), (int)tile->items[first].key, *next};
        for (int64_t i = 0; i < groups.count; i++) {
            const int *copies = points->indices + points->starts[tile->items[first + i].value];
            for (int64_t j = 0; j < groups.copies; j++)
                (*next)[j * groups.count + i] = copies[j];
        }
        *next += (int64_t)groups.count * groups.copies;
        plan->inner[plan->ninner++] = groups;
    }
    return MPI_SUCCESS;
}

static int group_region(const struct points *points, int group)
{
    return points->indices[points->starts[group + 1] - 1] >> REGION_BITS;
}

/* The groups that no other rank has, in the order of the array's regions, and then -1. */
static int *inner_order(const struct points *points, int64_t entries)
{
    int *ends = calloc((size_t)(entries >> REGION_BITS) + 2, sizeof *ends);
    bool *is_shared = calloc((size_t)points->ngroups, sizeof *is_shared);
    int *order = ends && is_shared ? malloc(((size_t)points->ngroups + 1) * sizeof *order) : NULL;
    if (order) {
        for (int64_t i = 0; i < points->sharers.count; i++)
            if (points->sharers.items[i].value < 0)
                is_shared[~points->sharers.items[i].value] = true;
        for (int group = 0; group < points->ngroups; group++)
            ends[group_region(points, group) + 1] += !is_shared[group];
        for (int64_t region = 0; region <= entries >> REGION_BITS; region++)
            ends[region + 1] += ends[region];
        order[ends[(entries >> REGION_BITS) + 1]] = -1;
        for (int group = 0; group < points->ngroups; group++)
            if (!is_shared[group])
                order[ends[group_region(points, group)]++] = group;
    }
    free(is_shared);
    free(ends);
    return order;
}

static int inner_make(struct plan *plan, const struct points *points, int64_t entries)
{
    if (points->ngroups == 0)
        return MPI_SUCCESS;
    int *order = inner_order(points, entries);
    int *next = plan->inner_indices =
        malloc((size_t)points->starts[points->ngroups] * sizeof *next);
    int code = order && next ? MPI_SUCCESS : error_no_memory("a halo's lists");
    struct tuples tile = {0};
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the counts fill it
    for (const int *group = order; code == MPI_SUCCESS && *group >= 0;) {
        for (tile.count = 0; *group >= 0 && tile.count < TILE_POINTS && code == MPI_SUCCESS;
             group++)
            code =
                tuples_add(&tile, points->starts[*group + 1] - points->starts[*group], 0, *group);
        if (code == MPI_SUCCESS)
            code = tuples_sort(&tile, TUPLE_KEY);
        if (code == MPI_SUCCESS)
            code = inner_add_tile(plan, points, &tile, &next);
    }
    tuples_free(&tile);
    free(order);
    return code;
}

/* ---- The boundary ---- */

/* Where `rank` is among the neighbours, or would go. */
static int fold_find(const struct fold *fold, int rank)
{
    int low = 0;
    for (int high = fold->nneighbours; low < high;) {
        const int middle = low + (high - low) / 2;
        if (fold->neighbours[middle] < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int fold_find_neighbours(struct fold *fold)
{
    const struct tuples *sharers = &fold->points->sharers;
    for (int64_t i = 0; i < sharers->count; i++) {
        const int rank = sharers->items[i].rank, at = fold_find(fold, rank);
        fold->has_slots |= sharers->items[i].value < 0;
        if (at < fold->nneighbours && fold->neighbours[at] == rank)
            continue;
        int *ranks = realloc(fold->neighbours, ((size_t)fold->nneighbours + 1) * sizeof *ranks);
        if (!ranks)
            return error_no_memory("a halo's neighbours");
        memmove(ranks + at + 1, ranks + at, (size_t)(fold->nneighbours++ - at) * sizeof *ranks);
        ranks[at] = rank;
        fold->neighbours = ranks;
    }
    return MPI_SUCCESS;
}

static int neighbour_list(int neighbour, int which)
{
    return OWN_LISTS + neighbour * NEIGHBOUR_LISTS + which;
}

static void fold_add(struct fold *fold, int list, int index)
{
    if (fold->indices)
        fold->indices[fold->ends[list]] = index;
    fold->ends[list]++;
}

static void fold_add_slot(struct fold *fold, int slot, int own)
{
    const struct points *points = fold->points;
    fold_add(fold, FOLD_SLOTS, slot);
    fold_add(fold, FOLD_FIRSTS, own >= 0 ? own : points->indices[points->starts[~own]]);
    for (int i = own >= 0 ? 0 : points->starts[~own] + 1; own < 0 && i < points->starts[~own + 1];
         i++) {
        fold_add(fold, FOLD_LATERS, points->indices[i]);
        fold_add(fold, FOLD_LATER_SLOTS, slot);
    }
}

/* `place` is where this rank's subtotal lies. */
static void fold_add_general(struct fold *fold, const struct tuple others[], int64_t count,
                             int place)
{
    const bool is_first = fold->self < others[0].rank;
    for (int64_t i = 0; i < count; i++) {
        const int neighbour = fold_find(fold, others[i].rank);
        fold_add(fold, neighbour_list(neighbour, i == 0 && !is_first ? FIRSTS_IN : REST_IN), place);
        fold_add(fold, neighbour_list(neighbour, is_first ? FIRSTS_OUT : REST_OUT), place);
    }
    if (!is_first)
        fold_add(fold, OWN_AGAIN, place);
}

static void fold_add_points(struct fold *fold)
{
    const struct tuples *sharers = &fold->points->sharers;
    int slot = 0;
    for (int64_t first = 0, end = 0; first < sharers->count; first = end, slot++) {
        const struct tuple *others = &sharers->items[first];
        const int place = fold->has_slots ? slot : others->value;
        end = tuples_run_end(sharers, first, TUPLE_KEY);
        if (fold->has_slots)
            fold_add_slot(fold, slot, others->value);
        if (end - first == 1)
            fold_add(fold, neighbour_list(fold_find(fold, others->rank), PAIRS), place);
        else
            fold_add_general(fold, others, end - first, place);
    }
}

/* Goes through the points twice: to measure the lists, and to fill them. */
static int fold_make_lists(struct fold *fold, struct plan *plan)
{
    fold->ends = calloc((size_t)plan->nlists, sizeof *fold->ends);
    if (!fold->ends)
        return error_no_memory("a halo's lists");
    fold_add_points(fold);
    int64_t total = 0;
    for (int list = 0; list < plan->nlists; list++) {
        total += fold->ends[list];
        fold->ends[list] = total - fold->ends[list];
    }
    fold->indices = malloc((size_t)(total + 1) * sizeof *fold->indices);
    if (!fold->indices)
        return error_no_memory("a halo's lists");
    fold_add_points(fold);
    for (int list = 0; list < plan->nlists; list++) {
        const int64_t first = list > 0 ? fold->ends[list - 1] : 0;
        TRY(index_list_set(&plan->lists[list], fold->indices + first, fold->ends[list] - first));
    }
    return MPI_SUCCESS;
}

/* A schedule in the making. Empty lists and steps are left out. */
struct draft {
    const struct fold *fold;
    const struct index_list *lists;
    struct schedule *schedule;
    bool mirrored;
};

static void draft_extend(const struct draft *draft, struct slice *slice, int list,
                         enum action action)
{
    if (draft->lists[list].count > 0)
        schedule_extend(draft->schedule, slice, list, action);
}

static void draft_add_step(const struct draft *draft, const struct step *step)
{
    if (step->into.count > 0)
        draft->schedule->steps[draft->schedule->nsteps++] = *step;
}

/* Without a mirror a pair is like any other point: the higher rank stores the lower's subtotal,
   then folds its own in. */
static void draft_add_own_step(const struct draft *draft, int lower_neighbours)
{
    struct step step = {.rank = STEP_LOCAL, .follows = FOLLOWS_NOTHING};
    struct slice *slices[] = {&step.from, &step.into};
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < lower_neighbours && !draft->mirrored; i++)
            draft_extend(draft, slices[side], neighbour_list(i, PAIRS), ACTION_REDUCE);
        draft_extend(draft, slices[side], OWN_AGAIN, ACTION_REDUCE);
    }
    draft_add_step(draft, &step);
}

static void draft_add_neighbour(const struct draft *draft, int neighbour)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has this neighbour
    const int rank = draft->fold->neighbours[neighbour], pairs = neighbour_list(neighbour, PAIRS);
    struct message *send = &draft->schedule->sends[draft->schedule->nsends++];
    send->rank = rank;
    draft_extend(draft, &send->from, pairs, ACTION_REDUCE);
    draft_extend(draft, &send->from, neighbour_list(neighbour, FIRSTS_OUT), ACTION_REDUCE);
    draft_extend(draft, &send->from, neighbour_list(neighbour, REST_OUT), ACTION_REDUCE);

    const enum action from_below = draft->mirrored ? ACTION_MIRROR : ACTION_STORE;
    struct step step = {.rank = rank};
    step.follows = draft->lists[pairs].count > 0 ? neighbour : FOLLOWS_NOTHING;
    draft_extend(draft, &step.into, pairs, rank > draft->fold->self ? ACTION_REDUCE : from_below);
    draft_extend(draft, &step.into, neighbour_list(neighbour, FIRSTS_IN), ACTION_STORE);
    draft_extend(draft, &step.into, neighbour_list(neighbour, REST_IN), ACTION_REDUCE);
    draft_add_step(draft, &step);
}

static void fold_schedule(const struct fold *fold, struct plan *plan, int which)
{
    const struct draft draft = {fold, plan->lists, &plan->schedules[which],
                                which == SCHEDULE_MIRRORED};
    const int lower = fold_find(fold, fold->self);
    for (int i = 0; i < lower; i++)
        draft_add_neighbour(&draft, i);
    draft_add_own_step(&draft, lower);
    for (int i = lower; i < fold->nneighbours; i++)
        draft_add_neighbour(&draft, i);
}

static int fold_plan(struct fold *fold, struct index_list *entries, struct plan *plan)
{
    TRY(tuples_sort(&fold->points->sharers, TUPLE_KEY));
    TRY(fold_find_neighbours(fold));
    const int64_t count = fold->nneighbours;
    TRY(plan_init(plan, PLAN_FOLD, OWN_LISTS + count * NEIGHBOUR_LISTS, LOCAL_STEPS + count,
                  OWN_STRETCHES + count * NEIGHBOUR_STRETCHES));
    TRY(fold_make_lists(fold, plan));
    TRY(inner_make(plan, fold->points, entries->max + 1));
    const struct index_list unused = plan->lists[FOLD_ENTRIES];
    plan->lists[FOLD_ENTRIES] = *entries;
    *entries = unused;
    for (int which = 0; which < SCHEDULES; which++)
        fold_schedule(fold, plan, which);
    plan_bound_overlap(plan);
    return MPI_SUCCESS;
}

int plan_from_points(struct plan *plan, int self, struct points *points, struct index_list entries)
{
    struct fold fold = {.self = self, .points = points};
    const int code = fold_plan(&fold, &entries, plan);
    index_list_free(&entries);
    free(fold.neighbours);
    free(fold.ends);
    free(fold.indices);
    return code;
}
