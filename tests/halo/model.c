/* What an exchange must give, one value at a time and in the documented order. */
#include "halo/model.h"

#include <stdlib.h>
#include <string.h>

struct run {
    const struct problem *problem;
    bool update;
    const struct field_usage *field;
    uint64_t *const *pools; /* on entry */
    uint64_t *result;
    int rank;
};

uint64_t model_combine(enum fold fold, uint64_t incoming, uint64_t held)
{
    if (fold == FOLD_SUM) {
        union {
            uint64_t bits;
            double value;
        } a = {incoming}, b = {held};
        b.value += a.value;
        return b.bits;
    }
    if (fold == FOLD_MAX)
        return (int64_t)incoming > (int64_t)held ? incoming : held;
    return fold == FOLD_SKEW ? 3 * incoming + 7 * held : incoming;
}

/* On a shared or grid halo the earlier copies go on the left, but the last one replaces. */
static uint64_t fold_next(enum fold fold, uint64_t earlier, uint64_t later)
{
    return fold == FOLD_REPLACE ? later : model_combine(fold, earlier, later);
}

uint64_t model_shift(const struct field_usage *field, int rank, int k, int v)
{
    const int64_t whole = (rank + k) % 3 == 0 || v % 3 == 1 ? 0 : 1000 * rank + 31 * k - v;
    const union {
        double value;
        uint64_t bits;
    } real = {(double)whole / 7};
    return field->fold == FOLD_SUM ? real.bits : (uint64_t)whole;
}

static uint64_t *run_incoming(const struct run *run, int sender, int index)
{
    return run->pools[sender] + run->field->from + (int64_t)index * run->field->stride;
}

static uint64_t *run_held(const struct run *run, int index)
{
    return run->result + run->field->into + (int64_t)index * run->field->stride;
}

static void run_apply(const struct run *run, int sender, int list, int from, int into)
{
    const struct field_usage *field = run->field;
    uint64_t *held = run_held(run, into);
    for (int v = 0; v < field->width; v++) {
        uint64_t value = run_incoming(run, sender, from)[v];
        const uint64_t shift = field->shifted ? model_shift(field, sender, list, v) : 0;
        value = field->fold == FOLD_SUM ? model_combine(FOLD_SUM, shift, value) : value + shift;
        held[v] = model_combine(field->fold, value, held[v]);
    }
}

static void run_lists(const struct run *run)
{
    const int side = run->update ? SENDS : RECEIVES;
    const struct lists *lists = &run->problem->shares[run->rank].lists[side];
    for (int k = 0; k < lists->count; k++) {
        if (lists->ranks[k] == MPI_PROC_NULL)
            continue;
        const struct lists *sent = &run->problem->shares[lists->ranks[k]].lists[!side];
        const int partner = problem_partner(run->problem, run->rank, side, k);
        const int *theirs = sent->indices + sent->offsets[partner];
        for (int i = lists->offsets[k]; i < lists->offsets[k + 1]; i++)
            run_apply(run, lists->ranks[k], partner, *theirs++, lists->indices[i]);
    }
}

static int share_ghost(const struct share *share, int i)
{
    return share->ghosts ? share->ghosts[i] : i;
}

static void run_ghosts(const struct run *run)
{
    for (int other = 0; other < harness.size; other++) {
        const bool update = run->update;
        const struct share *haunted = &run->problem->shares[update ? run->rank : other];
        for (int i = 0; i < haunted->nghosts; i++) {
            const int ghost = share_ghost(haunted, i), owned = haunted->owner_indices[i];
            if (haunted->owner_ranks[i] == (update ? other : run->rank))
                run_apply(run, other, 0, update ? owned : ghost, update ? ghost : owned);
        }
    }
}

struct copy {
    int64_t id;
    int rank, index;
};

static int copy_compare(const void *left, const void *right)
{
    const struct copy *a = left, *b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return a->rank != b->rank ? a->rank - b->rank : a->index - b->index;
}

static struct copy *copies_in_order(const struct problem *problem, size_t *count)
{
    size_t most = 1;
    for (int rank = 0; rank < harness.size; rank++)
        most += (size_t)problem->shares[rank].nentries;
    struct copy *copies = harness_alloc(most * sizeof *copies);
    *count = 0;
    for (int rank = 0; rank < harness.size; rank++)
        for (int i = 0; i < problem->shares[rank].nentries; i++)
            if (problem->shares[rank].ids[i] >= 0)
                copies[(*count)++] = (struct copy){problem->shares[rank].ids[i], rank, i};
    qsort(copies, *count, sizeof *copies, copy_compare);
    return copies;
}

static size_t copies_end(const struct copy copies[], size_t count, size_t first)
{
    size_t end = first;
    while (end < count && copies[end].id == copies[first].id)
        end++;
    return end;
}

static void entry_fold(const struct run *run, uint64_t earlier[], const uint64_t later[])
{
    for (int v = 0; v < run->field->width; v++)
        earlier[v] = fold_next(run->field->fold, earlier[v], later[v]);
}

static void pool_fold_faces(const struct run *run, int rank, int lower, int upper)
{
    uint64_t *low = run_incoming(run, rank, lower), *high = run_incoming(run, rank, upper);
    entry_fold(run, low, high);
    memcpy(high, low, (size_t)run->field->width * sizeof *low);
}

static void pool_fold_wraps(const struct run *run, int rank)
{
    const struct problem *problem = run->problem;
    const struct share *share = &problem->shares[rank];
    for (int level = 0, stride = 1; level < problem->ndims; level++) {
        const int d = share->order == MPI_ORDER_C ? problem->ndims - 1 - level : level;
        for (int i = 0; i < share->nentries && problem->wraps[d]; i++)
            if (i / stride % share->sizes[d] >= problem->periods[d])
                pool_fold_faces(run, rank, i - problem->periods[d] * stride, i);
        stride *= share->sizes[d];
    }
}

/* Each rank's subtotal gathers in its first copy, and the total in the first of all. */
static const uint64_t *copies_total(const struct run *run, const struct copy copies[], size_t count)
{
    uint64_t *total = run_incoming(run, copies->rank, copies->index);
    for (size_t first = 0, i = 0; first < count; first = i) {
        uint64_t *subtotal = run_incoming(run, copies[first].rank, copies[first].index);
        for (i = first + 1; i < count && copies[i].rank == copies[first].rank; i++)
            entry_fold(run, subtotal, run_incoming(run, copies[i].rank, copies[i].index));
        if (first > 0)
            entry_fold(run, total, subtotal);
    }
    return total;
}

static void run_ids(const struct run *run)
{
    for (int rank = 0; rank < harness.size; rank++)
        pool_fold_wraps(run, rank);
    size_t count;
    struct copy *copies = copies_in_order(run->problem, &count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = copies_end(copies, count, first);
        const uint64_t *total = copies_total(run, copies + first, end - first);
        for (size_t i = first; i < end; i++)
            if (copies[i].rank == run->rank)
                memcpy(run_held(run, copies[i].index), total,
                       (size_t)run->field->width * sizeof *total);
    }
    free(copies);
}

uint64_t *model_exchange(const struct problem *problem, const struct usage *usage,
                         uint64_t *const pools[], int rank)
{
    const size_t bytes = (size_t)usage->pool_size * sizeof(uint64_t);
    struct run run = {problem, usage->update, usage->fields, pools, harness_alloc(bytes), rank};
    memcpy(run.result, pools[rank], bytes);
    for (; run.field < usage->fields + usage->nfields; run.field++) {
        if (problem->constructor == BY_LISTS)
            run_lists(&run);
        else if (problem->constructor < BY_IDS)
            run_ghosts(&run);
        else
            run_ids(&run);
    }
    return run.result;
}

/* ---- Owners, and the two queries ---- */

static const struct copy *copies_owner(const struct problem *problem, const struct copy copies[],
                                       size_t count)
{
    const int wanted[] = {1, ACCRUE_ANY_OWNER};
    for (int w = 0; w < LENGTH_OF(wanted); w++)
        for (size_t i = 0; i < count; i++)
            if (problem->shares[copies[i].rank].claims[copies[i].index] == wanted[w])
                return &copies[i];
    return NULL;
}

void model_find_owners(struct problem *problem)
{
    for (struct share *share = problem->shares; share < problem->shares + harness.size; share++) {
        const size_t bytes = ((size_t)share->nentries + 1) * sizeof(int);
        share->nghosts = share->nentries; /* most of them of no rank */
        share->owned = harness_alloc(bytes);
        share->owner_ranks = harness_alloc(bytes);
        share->owner_indices = harness_alloc(bytes);
        for (int i = 0; i < share->nentries; i++) {
            share->owner_ranks[i] = MPI_PROC_NULL;
            share->owned[i] = share->ids[i] < 0 && share->claims[i] != 0;
        }
    }
    size_t count;
    struct copy *copies = copies_in_order(problem, &count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = copies_end(copies, count, first);
        const struct copy *owner = copies_owner(problem, copies + first, end - first);
        for (const struct copy *copy = copies + first; owner && copy < copies + end; copy++) {
            struct share *share = &problem->shares[copy->rank];
            share->owned[copy->index] = copy == owner;
            share->owner_ranks[copy->index] = copy == owner ? MPI_PROC_NULL : owner->rank;
            share->owner_indices[copy->index] = owner->index;
        }
    }
    free(copies);
}

/* The highest index used on each side, and which entries have to do with another rank. */
struct reach {
    int64_t last[2];
    int *boundary;
};

static void reach_note(struct reach *reach, int side, int index, int other)
{
    if (other == MPI_PROC_NULL)
        return;
    reach->last[side] = index > reach->last[side] ? index : reach->last[side];
    reach->boundary[index] |= other != harness.rank;
}

static void reach_note_ids(struct reach *reach, const struct problem *problem)
{
    size_t count;
    struct copy *copies = copies_in_order(problem, &count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = copies_end(copies, count, first);
        const int other = copies[copies[first].rank == harness.rank ? end - 1 : first].rank;
        for (size_t i = first; i < end; i++)
            for (int side = SENDS; side <= RECEIVES && copies[i].rank == harness.rank; side++)
                reach_note(reach, side, copies[i].index, other);
    }
    free(copies);
}

static struct reach reach_find(const struct problem *problem)
{
    const struct share *mine = &problem->shares[harness.rank];
    struct reach reach = {{-1, -1}, harness_alloc(((size_t)mine->nentries + 1) * sizeof(int))};
    for (int side = SENDS; side <= RECEIVES; side++) {
        const struct lists *lists = &mine->lists[side];
        for (int k = 0; k < lists->count; k++)
            for (int i = lists->offsets[k]; i < lists->offsets[k + 1]; i++)
                reach_note(&reach, side, lists->indices[i], lists->ranks[k]);
    }
    for (int i = 0; i < mine->nghosts; i++)
        reach_note(&reach, SENDS, share_ghost(mine, i), mine->owner_ranks[i]);
    for (int rank = 0; rank < harness.size; rank++)
        for (int i = 0; i < problem->shares[rank].nghosts; i++)
            if (problem->shares[rank].owner_ranks[i] == harness.rank)
                reach_note(&reach, RECEIVES, problem->shares[rank].owner_indices[i], rank);
    if (problem->constructor >= BY_IDS)
        reach_note_ids(&reach, problem);
    return reach;
}

int *model_boundary(const struct problem *problem)
{
    return reach_find(problem).boundary;
}

int64_t model_extent(const struct problem *problem, int side)
{
    const struct reach reach = reach_find(problem);
    free(reach.boundary);
    return reach.last[side] + 1;
}
