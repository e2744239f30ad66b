/* What an exchange must give, one value at a time and in the documented order. */
#include "halo/model.h"

#include <stdlib.h>
#include <string.h>

struct run {
    const struct problem *problem;
    const struct usage *usage;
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

static void run_apply(const struct run *run, enum fold fold, int sender, int from, int into)
{
    const struct usage *usage = run->usage;
    for (int f = 0; f < usage->nfields; f++) {
        const uint64_t *incoming =
            run->pools[sender] + usage->from[f] + (int64_t)from * usage->stride;
        uint64_t *held = run->result + usage->into[f] + (int64_t)into * usage->stride;
        for (int v = 0; v < usage->width; v++)
            held[v] = run->problem->constructor >= BY_IDS
                          ? fold_next(fold, held[v], incoming[v])
                          : model_combine(fold, incoming[v], held[v]);
    }
}

static void run_lists(const struct run *run)
{
    const int side = run->usage->update ? SENDS : RECEIVES;
    const struct lists *lists = &run->problem->shares[run->rank].lists[side];
    for (int k = 0; k < lists->count; k++) {
        if (lists->ranks[k] == MPI_PROC_NULL)
            continue;
        const int *theirs = problem_partner_indices(run->problem, run->rank, side, k);
        for (int i = lists->offsets[k]; i < lists->offsets[k + 1]; i++)
            run_apply(run, run->usage->fold, lists->ranks[k], *theirs++, lists->indices[i]);
    }
}

static void run_ghosts(const struct run *run)
{
    for (int other = 0; other < harness.size; other++) {
        const bool update = run->usage->update;
        const struct share *haunted = &run->problem->shares[update ? run->rank : other];
        for (int i = 0; i < haunted->nghosts; i++) {
            const int ghost = haunted->ghosts ? haunted->ghosts[i] : i;
            const int owned = haunted->owner_indices[i];
            if (haunted->owner_ranks[i] == (update ? other : run->rank))
                run_apply(run, run->usage->fold, other, update ? owned : ghost,
                          update ? ghost : owned);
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

static void pool_fold_faces(const struct usage *usage, uint64_t *pool, int lower, int upper)
{
    for (int f = 0; f < usage->nfields; f++)
        for (int v = 0; v < usage->width; v++) {
            uint64_t *values = pool + usage->from[f] + v;
            uint64_t *low = values + (int64_t)lower * usage->stride;
            uint64_t *high = values + (int64_t)upper * usage->stride;
            *low = *high = fold_next(usage->fold, *low, *high);
        }
}

static void pool_fold_wraps(const struct run *run, int rank)
{
    const struct problem *problem = run->problem;
    const struct share *share = &problem->shares[rank];
    for (int level = 0, stride = 1; level < problem->ndims; level++) {
        const int d = share->order == MPI_ORDER_C ? problem->ndims - 1 - level : level;
        for (int i = 0; i < share->nentries && problem->wraps[d]; i++)
            if (i / stride % share->sizes[d] >= problem->periods[d])
                pool_fold_faces(run->usage, run->pools[rank], i - problem->periods[d] * stride, i);
        stride *= share->sizes[d];
    }
}

static void run_ids(const struct run *run)
{
    for (int rank = 0; rank < harness.size; rank++)
        pool_fold_wraps(run, rank);
    size_t count;
    struct copy *copies = copies_in_order(run->problem, &count);
    for (size_t mine = 0, first = 0; mine < count; mine++) {
        if (copies[mine].id != copies[first].id)
            first = mine;
        if (copies[mine].rank != run->rank)
            continue;
        for (size_t i = first; i < count && copies[i].id == copies[first].id; i++)
            run_apply(run, i == first ? FOLD_REPLACE : run->usage->fold, copies[i].rank,
                      copies[i].index, copies[mine].index);
    }
    free(copies);
}

uint64_t *model_exchange(const struct problem *problem, const struct usage *usage,
                         uint64_t *const pools[], int rank)
{
    const size_t bytes = (size_t)usage->pool_size * sizeof(uint64_t);
    const struct run run = {problem, usage, pools, harness_alloc(bytes), rank};
    memcpy(run.result, pools[rank], bytes);
    if (problem->constructor == BY_LISTS)
        run_lists(&run);
    else if (problem->constructor == BY_GHOSTS)
        run_ghosts(&run);
    else
        run_ids(&run);
    return run.result;
}
