/* Lists and schedules for shared points.
 *
 * With a point's copies c0, c1, ... in order of rank and index, each must end as
 * ((c0 op c1) op c2) op ... Every rank computes that for itself, in its first copy, the point's
 * head, and then copies the head to its others. Points are of three kinds:
 *
 *   inner    all copies are here. The others are folded into the head.
 *   pair     two copies, on two ranks. Each side just reduces the other's into its own, the
 *            higher with its operands swapped. That takes no buffer and no order among
 *            neighbours, and most of a boundary is like this.
 *   general  the rest. c0 replaces the head unless it is the head, and the others are folded in
 *            rank by rank, this rank's own from a snapshot.
 *
 * A message is its pairs, then its copies that are some point's c0, then the rest. With two
 * arrays, the entries are first copied from one to the other. */
#include "halo/plan.h"

#include <stdlib.h>
#include <string.h>

/* The lists of this rank alone come first, then those of each neighbour. */
enum {
    ENTRIES,
    INNER_HEADS,
    INNER_OTHERS,
    OWN_COPIES,
    OWN_HEADS,
    SPREAD_HEADS,
    SPREAD_OTHERS,
    OWN_LISTS
};
enum { PAIRS, FIRSTS_OUT, REST_OUT, FIRSTS_IN, REST_IN, NEIGHBOUR_LISTS };

enum { LOCAL_STEPS = 5, OWN_STRETCHES = 10, NEIGHBOUR_STRETCHES = 8 };

struct fold {
    int self;
    int *neighbours; /* in rank order */
    int nneighbours;
    int64_t *ends; /* of each list in `indices`, so far */
    int *indices;  /* NULL while the lists are only being measured */
};

/* One point's copies, and which of them are this rank's. */
struct point {
    const struct tuple *copies, *end;
    const struct tuple *own, *own_end;
};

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

static int fold_find_neighbours(struct fold *fold, const struct tuples *copies)
{
    for (int64_t i = 0; i < copies->count; i++) {
        const int rank = copies->items[i].rank, at = fold_find(fold, rank);
        if (rank == fold->self || (at < fold->nneighbours && fold->neighbours[at] == rank))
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

static void fold_add(struct fold *fold, int list, const struct tuple *entry)
{
    if (fold->indices)
        fold->indices[fold->ends[list]] = entry->value;
    fold->ends[list]++;
}

/* Adds this rank's copies from `first` on to one list, and the head as often to another. */
static void fold_add_own(struct fold *fold, const struct point *point, const struct tuple *first,
                         int copies_list, int heads_list)
{
    for (const struct tuple *own = first; own < point->own_end; own++) {
        fold_add(fold, copies_list, own);
        fold_add(fold, heads_list, point->own);
    }
}

static void fold_add_general(struct fold *fold, const struct point *point)
{
    const struct tuple *first = point->copies;
    for (const struct tuple *copy = first; copy < point->end; copy++) {
        if (copy->rank == fold->self)
            continue;
        const int neighbour = fold_find(fold, copy->rank);
        fold_add(fold, neighbour_list(neighbour, copy == first ? FIRSTS_IN : REST_IN), point->own);
        if (copy > first && copy[-1].rank == copy->rank)
            continue;
        for (const struct tuple *own = point->own; own < point->own_end; own++)
            fold_add(fold, neighbour_list(neighbour, own == first ? FIRSTS_OUT : REST_OUT), own);
    }
    fold_add_own(fold, point, point->own == first ? first + 1 : point->own, OWN_COPIES, OWN_HEADS);
    fold_add_own(fold, point, point->own + 1, SPREAD_OTHERS, SPREAD_HEADS);
}

static void fold_add_point(struct fold *fold, const struct tuple *copies, const struct tuple *end)
{
    struct point point = {copies, end, copies, end};
    while (point.own->rank != fold->self)
        point.own++;
    while (point.own_end[-1].rank != fold->self)
        point.own_end--;
    if (point.own == copies && point.own_end == end) {
        fold_add_own(fold, &point, copies + 1, INNER_OTHERS, INNER_HEADS);
    } else if (end - copies == 2) {
        const int other = copies[point.own == copies ? 1 : 0].rank;
        fold_add(fold, neighbour_list(fold_find(fold, other), PAIRS), point.own);
    } else {
        fold_add_general(fold, &point);
    }
}

static void fold_add_points(struct fold *fold, const struct tuples *copies)
{
    for (int64_t first = 0, end = 0; first < copies->count; first = end) {
        end = tuples_run_end(copies, first, TUPLE_KEY);
        fold_add_point(fold, copies->items + first, copies->items + end);
    }
}

/* Goes through the points twice: to measure the lists, and to fill them. */
static int fold_make_lists(struct fold *fold, const struct tuples *copies, struct plan *plan)
{
    fold->ends = calloc((size_t)plan->nlists, sizeof *fold->ends);
    if (!fold->ends)
        return error_no_memory("a halo's lists");
    fold_add_points(fold, copies);
    int64_t total = 0;
    for (int list = 0; list < plan->nlists; list++) {
        total += fold->ends[list];
        fold->ends[list] = total - fold->ends[list];
    }
    fold->indices = malloc((size_t)(total + 1) * sizeof *fold->indices);
    if (!fold->indices)
        return error_no_memory("a halo's lists");
    fold_add_points(fold, copies);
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

static void draft_add_local_step(const struct draft *draft, int from, int into, enum action action)
{
    struct step step = {.rank = STEP_LOCAL, .late = from != ENTRIES, .follows = FOLLOWS_NOTHING};
    draft_extend(draft, &step.from, from, ACTION_REDUCE);
    draft_extend(draft, &step.into, into, action);
    draft_add_step(draft, &step);
}

/* Without a mirror a pair is like any other point: the higher rank stores the lower's copy, then
   folds its own in. */
static void draft_add_own_step(const struct draft *draft, int lower_neighbours)
{
    struct step step = {.rank = STEP_LOCAL, .follows = FOLLOWS_NOTHING};
    struct slice *slices[] = {&step.from, &step.into};
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < lower_neighbours && !draft->mirrored; i++)
            draft_extend(draft, slices[side], neighbour_list(i, PAIRS), ACTION_REDUCE);
        draft_extend(draft, slices[side], side == 0 ? OWN_COPIES : OWN_HEADS, ACTION_REDUCE);
    }
    draft_add_step(draft, &step);
}

static void draft_add_neighbour(const struct draft *draft, int neighbour)
{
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
    draft_add_local_step(&draft, ENTRIES, ENTRIES, ACTION_STORE);
    draft.schedule->copy_steps = draft.schedule->nsteps;
    draft_add_local_step(&draft, INNER_OTHERS, INNER_HEADS, ACTION_REDUCE);
    draft_add_local_step(&draft, INNER_HEADS, INNER_OTHERS, ACTION_STORE);
    for (int i = 0; i < lower; i++)
        draft_add_neighbour(&draft, i);
    draft_add_own_step(&draft, lower);
    for (int i = lower; i < fold->nneighbours; i++)
        draft_add_neighbour(&draft, i);
    draft_add_local_step(&draft, SPREAD_HEADS, SPREAD_OTHERS, ACTION_STORE);
}

static int fold_plan(struct fold *fold, struct tuples *copies, struct index_list *entries,
                     struct plan *plan)
{
    TRY(tuples_sort(copies, TUPLE_KEY));
    TRY(fold_find_neighbours(fold, copies));
    const int64_t count = fold->nneighbours;
    TRY(plan_init(plan, PLAN_FOLD, OWN_LISTS + count * NEIGHBOUR_LISTS, LOCAL_STEPS + count,
                  OWN_STRETCHES + count * NEIGHBOUR_STRETCHES));
    TRY(fold_make_lists(fold, copies, plan));
    const struct index_list unused = plan->lists[ENTRIES];
    plan->lists[ENTRIES] = *entries;
    *entries = unused;
    for (int which = 0; which < SCHEDULES; which++)
        fold_schedule(fold, plan, which);
    plan_bound_overlap(plan);
    return MPI_SUCCESS;
}

int plan_from_copies(struct plan *plan, int self, struct tuples *copies, struct index_list entries)
{
    struct fold fold = {.self = self};
    const int code = fold_plan(&fold, copies, &entries, plan);
    index_list_free(&entries);
    free(fold.neighbours);
    free(fold.ends);
    free(fold.indices);
    return code;
}
