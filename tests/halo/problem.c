/* Random problems for each constructor. */
#include "halo/model.h"

#include <stdlib.h>
#include <string.h>

static int pick(struct rng *rng, int least, int most)
{
    return (int)rng_between(rng, least, most);
}

static int *ints_new(int count)
{
    return harness_alloc(((size_t)count + 1) * sizeof(int));
}

/* Lists of each shape that the library tells apart, within entries first .. first + room - 1. */
static void indices_fill(struct rng *rng, int indices[], int count, int first, int room)
{
    const int shape = pick(rng, 0, 5), start = pick(rng, 0, count < room ? room - count : 0);
    const int run = pick(rng, 1, 40), gap = pick(rng, 0, 3);
    for (int i = 0; i < count; i++) {
        const int choices[] = {start + i,
                               start + i / run * (run + gap) + i % run,
                               start + count - 1 - i,
                               start + i / 3,
                               pick(rng, 0, room - 1),
                               start + 2 * i + pick(rng, 0, 1)};
        indices[i] = first + choices[shape] % room;
    }
}

int problem_partner(const struct problem *problem, int rank, int side, int k)
{
    const struct lists *mine = &problem->shares[rank].lists[side];
    const struct lists *theirs = &problem->shares[mine->ranks[k]].lists[!side];
    int earlier = 0, partner = 0;
    for (int i = 0; i < k; i++)
        earlier += mine->ranks[i] == mine->ranks[k];
    while (theirs->ranks[partner] != rank || earlier-- > 0)
        partner++;
    return partner;
}

static void lists_choose_lengths(struct problem *problem, struct rng *rng, int rank, int side)
{
    struct lists *lists = &problem->shares[rank].lists[side];
    lists->offsets[0] = pick(rng, 0, 2);
    for (int k = 0; k < lists->count; k++) {
        int length = rng_one_in(rng, 6) ? 0 : pick(rng, 1, problem->shares[rank].nentries / 2 + 1);
        if (side == RECEIVES && lists->ranks[k] != MPI_PROC_NULL) {
            const int *sent = problem->shares[lists->ranks[k]].lists[SENDS].offsets;
            const int partner = problem_partner(problem, rank, side, k);
            length = sent[partner + 1] - sent[partner];
        }
        lists->offsets[k + 1] = lists->offsets[k] + length;
    }
}

/* Half the time what is sent and what is received lie apart, as ghosts and owned entries do. */
static void share_fill_lists(struct share *share, struct rng *rng)
{
    const bool apart = rng_one_in(rng, 2);
    const int room = apart ? share->nentries / 2 : share->nentries;
    for (int side = SENDS; side <= RECEIVES; side++) {
        struct lists *lists = &share->lists[side];
        free(lists->indices);
        lists->indices = ints_new(lists->offsets[lists->count]);
        for (int k = 0; k < lists->count; k++)
            indices_fill(rng, lists->indices + lists->offsets[k],
                         lists->offsets[k + 1] - lists->offsets[k],
                         apart && side == SENDS ? room : 0, room);
    }
}

void problem_relist(struct problem *problem, struct rng *rng)
{
    for (int side = SENDS; side <= RECEIVES; side++)
        for (int rank = 0; rank < harness.size; rank++)
            lists_choose_lengths(problem, rng, rank, side);
    for (int rank = 0; rank < harness.size; rank++)
        share_fill_lists(&problem->shares[rank], rng);
}

static void lists_insert(struct lists *lists, struct rng *rng, int rank)
{
    const int at = pick(rng, 0, lists->count);
    lists->ranks[lists->count++] = lists->ranks[at];
    lists->ranks[at] = rank;
}

static void problem_random_lists(struct problem *problem, struct rng *rng)
{
    for (int edges = pick(rng, 0, 2 * harness.size + 4); edges > 0; edges--) {
        const int from = pick(rng, 0, harness.size - 1), to = pick(rng, 0, harness.size - 1);
        const bool cut = rng_one_in(rng, 8);
        lists_insert(&problem->shares[from].lists[SENDS], rng, cut ? MPI_PROC_NULL : to);
        lists_insert(&problem->shares[to].lists[RECEIVES], rng, cut ? MPI_PROC_NULL : from);
    }
    problem_relist(problem, rng);
}

static void share_random_ghosts(struct problem *problem, struct share *share, struct rng *rng)
{
    share->nghosts = rng_one_in(rng, 6) ? 0 : pick(rng, 1, share->nentries);
    share->owner_ranks = ints_new(share->nghosts);
    share->owner_indices = ints_new(share->nghosts);
    if (rng_one_in(rng, 2)) {
        share->ghosts = ints_new(share->nghosts);
        indices_fill(rng, share->ghosts, share->nghosts, 0, share->nentries);
    }
    const int longest = rng_one_in(rng, 2) ? 2 : share->nghosts;
    for (int first = 0, count = 0; first < share->nghosts; first += count) {
        const int owner = pick(rng, 0, harness.size - 1);
        const bool unowned = rng_one_in(rng, 10);
        count = pick(rng, 1, longest < share->nghosts - first ? longest : share->nghosts - first);
        indices_fill(rng, share->owner_indices + first, count, 0, problem->shares[owner].nentries);
        for (int i = first; i < first + count; i++)
            share->owner_ranks[i] = unowned ? MPI_PROC_NULL : owner;
    }
}

static void problem_random_ids(struct problem *problem, struct rng *rng, int scale)
{
    const int distinct = pick(rng, 1 + scale / 8, 2 * scale);
    const int64_t spread = rng_one_in(rng, 2) ? 1 : INT64_MAX / distinct;
    for (int rank = 0; rank < harness.size; rank++) {
        struct share *share = &problem->shares[rank];
        const bool holes = rng_one_in(rng, 2);
        share->nentries = rng_one_in(rng, 8) ? 0 : share->nentries;
        share->ids = harness_alloc(((size_t)share->nentries + 1) * sizeof *share->ids);
        int *points = ints_new(share->nentries);
        indices_fill(rng, points, share->nentries, 0, distinct);
        for (int i = 0; i < share->nentries; i++)
            share->ids[i] = holes && rng_one_in(rng, 9) ? -pick(rng, 1, 2) : points[i] * spread;
        free(points);
    }
}

static bool share_is_empty(const struct problem *problem, const struct share *share)
{
    for (int d = 0; d < problem->ndims; d++)
        if (share->sizes[d] == 0)
            return true;
    return false;
}

/* False if some block meets itself along the axis, and yet it cannot be folded first. */
static bool axis_find_wrap(struct problem *problem, int d)
{
    const struct share *first = NULL;
    const int period = problem->periods[d];
    bool alike = true;
    problem->wraps[d] = false;
    for (const struct share *share = problem->shares; share < problem->shares + harness.size;
         share++) {
        if (share_is_empty(problem, share))
            continue;
        first = first ? first : share;
        alike &= share->start[d] == first->start[d] && share->sizes[d] == first->sizes[d] &&
                 share->sizes[d] <= 2 * period;
        problem->wraps[d] |= period > 0 && share->sizes[d] > period;
    }
    return alike || !problem->wraps[d];
}

void problem_number_grid(struct problem *problem)
{
    bool any = problem->constructor == BY_GRID;
    for (int d = 0; d < problem->ndims; d++)
        any &= axis_find_wrap(problem, d);
    for (int d = 0; d < problem->ndims; d++)
        problem->wraps[d] &= any;
    for (int rank = 0; rank < harness.size; rank++) {
        struct share *share = &problem->shares[rank];
        share->nentries = 1;
        for (int d = 0; d < problem->ndims; d++)
            share->nentries *= share->sizes[d];
        share->ids = harness_alloc(((size_t)share->nentries + 1) * sizeof *share->ids);
        for (int i = 0; i < share->nentries; i++)
            for (int level = 0, rest = i; level < problem->ndims; level++) {
                const int d = share->order == MPI_ORDER_C ? problem->ndims - 1 - level : level;
                const int point = share->start[d] + rest % share->sizes[d];
                const int period = problem->wraps[d] ? 0 : problem->periods[d];
                const int64_t place = period ? (point % period + period) % period : point + 16384;
                share->ids[i] |= place << 15 * d;
                rest /= share->sizes[d];
            }
    }
}

static int side_for(int volume, int ndims)
{
    for (int side = 2;; side++) {
        int power = 1;
        for (int d = 0; d < ndims; d++)
            power *= side;
        if (power >= volume || side == 4096)
            return side;
    }
}

/* Blocks lie anywhere, and may wrap around more than once. */
static void problem_random_grid(struct problem *problem, struct rng *rng, int scale)
{
    problem->ndims = pick(rng, 1, MODEL_AXES);
    const int side = side_for(scale, problem->ndims), order = pick(rng, 0, 4);
    for (int d = 0; d < problem->ndims; d++)
        problem->periods[d] = rng_one_in(rng, 3) ? 0 : pick(rng, 1 + side / 4, 2 * side);
    const int alike = rng_one_in(rng, 2) ? pick(rng, 0, 15) : 0; /* a bit for each axis */
    for (int d = 0; d < problem->ndims && alike % 3 != 0; d++)
        problem->periods[d] += problem->periods[d] ? side : 0; /* leaves only those to wrap */
    for (int rank = 0; rank < harness.size; rank++) {
        struct share *share = &problem->shares[rank];
        share->order = (order == 4 ? rank : order) % 2 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
        for (int d = 0; d < problem->ndims; d++) {
            share->start[d] = pick(rng, -side / 2, side / 2);
            share->sizes[d] = rng_one_in(rng, 30) ? 0 : pick(rng, side / 2, side);
            if (alike >> d & 1) {
                share->start[d] = -1;
                share->sizes[d] = side;
                problem->periods[d] =
                    rank == 0 ? pick(rng, (side + 1) / 2, side) : problem->periods[d];
            }
        }
    }
    problem_number_grid(problem);
}

/* An id's first copy, on ranks in a random rotation, is its owner or a candidate. */
static void problem_random_claims(struct problem *problem, struct rng *rng, int scale)
{
    enum { SLOTS = 8 };
    const int64_t size = SLOTS * (int64_t)scale;
    int64_t *seen = harness_alloc((size_t)size * sizeof *seen); /* ids + 1, hashed */
    const int first = pick(rng, 0, harness.size - 1);
    for (int turn = 0; turn < harness.size; turn++) {
        struct share *share = &problem->shares[(first + turn) % harness.size];
        share->claims = ints_new(share->nentries);
        for (int i = share->nentries - 1; i >= 0; i--) {
            const int64_t id = share->ids[i];
            int64_t slot = id < 0 ? 0 : id % (size - 1);
            while (id >= 0 && seen[slot] != 0 && seen[slot] != id + 1)
                slot = (slot + 1) % size;
            const bool is_first = id >= 0 && seen[slot] == 0;
            seen[slot] = is_first ? id + 1 : seen[slot];
            share->claims[i] = rng_one_in(rng, 3) ? ACCRUE_ANY_OWNER : is_first;
        }
    }
    free(seen);
}

/* The grid is cut again and again. Some of it has no owner, and a box may be a period away. */
static void problem_random_boxes(struct problem *problem, struct rng *rng, int scale)
{
    const int ndims = problem->ndims = pick(rng, 1, MODEL_AXES);
    const int side = side_for(scale, ndims), order = pick(rng, 0, 4);
    for (int d = 0; d < ndims; d++) {
        problem->shares[0].owned_sizes[d] = pick(rng, 1 + side / 2, side);
        problem->periods[d] = rng_one_in(rng, 3) ? 0 : problem->shares[0].owned_sizes[d];
    }
    for (int rank = 1; rank < harness.size; rank++) {
        struct share *cut = &problem->shares[pick(rng, 0, rank - 1)],
                     *made = &problem->shares[rank];
        const int d = pick(rng, 0, ndims - 1), kept = pick(rng, 0, cut->owned_sizes[d]);
        *made = *cut;
        cut->owned_sizes[d] = kept;
        made->owned_start[d] += kept;
        made->owned_sizes[d] -= kept;
    }
    for (int rank = 0; rank < harness.size; rank++) {
        struct share *share = &problem->shares[rank];
        share->order = (order == 4 ? rank : order) % 2 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
        for (int d = 0; d < ndims; d++) {
            const int below = pick(rng, 0, 2);
            share->owned_sizes[d] -= share->owned_sizes[d] > 0 && rng_one_in(rng, 10);
            share->owned_start[d] +=
                rng_one_in(rng, 5) ? problem->periods[d] * pick(rng, -1, 1) : 0;
            share->start[d] = share->owned_start[d] - below;
            share->sizes[d] = share->owned_sizes[d] + below + pick(rng, 0, 2);
        }
    }
    problem_number_grid(problem);
}

static void share_claim_box(const struct problem *problem, struct share *share)
{
    share->claims = ints_new(share->nentries);
    for (int i = 0; i < share->nentries; i++) {
        share->claims[i] = 1;
        for (int level = 0, rest = i; level < problem->ndims; level++) {
            const int d = share->order == MPI_ORDER_C ? problem->ndims - 1 - level : level;
            const int place = share->start[d] + rest % share->sizes[d] - share->owned_start[d];
            share->claims[i] &= place >= 0 && place < share->owned_sizes[d];
            rest /= share->sizes[d];
        }
    }
}

struct problem *problem_random(struct rng *rng, enum constructor constructor, int scale)
{
    struct problem *problem = harness_alloc(sizeof *problem);
    problem->constructor = constructor;
    for (int rank = 0; rank < harness.size; rank++)
        problem->shares[rank].nentries = pick(rng, 2 + scale / 2, 2 + scale);
    if (constructor == BY_LISTS)
        problem_random_lists(problem, rng);
    for (int rank = 0; rank < harness.size && constructor == BY_GHOSTS; rank++)
        share_random_ghosts(problem, &problem->shares[rank], rng);
    if (constructor == BY_IDS || constructor == BY_OWNED_IDS)
        problem_random_ids(problem, rng, scale);
    if (constructor == BY_OWNED_IDS)
        problem_random_claims(problem, rng, scale);
    if (constructor == BY_OWNED_GRID)
        problem_random_boxes(problem, rng, scale);
    for (int rank = 0; rank < harness.size && constructor == BY_OWNED_GRID; rank++)
        share_claim_box(problem, &problem->shares[rank]);
    if (constructor == BY_OWNED_IDS || constructor == BY_OWNED_GRID)
        model_find_owners(problem);
    if (constructor == BY_GRID)
        problem_random_grid(problem, rng, scale);
    return problem;
}

void problem_free(struct problem *problem)
{
    for (int rank = 0; rank < harness.size; rank++) {
        struct share *share = &problem->shares[rank];
        free(share->lists[SENDS].indices);
        free(share->lists[RECEIVES].indices);
        free(share->ghosts);
        free(share->owner_ranks);
        free(share->owner_indices);
        free(share->ids);
        free(share->claims);
        free(share->owned);
    }
    free(problem);
}

static void share_create_owned(const struct share *mine, Accrue_Halo *halo)
{
    const size_t bytes = (size_t)mine->nentries * sizeof(int);
    int *owned = memcpy(ints_new(mine->nentries), mine->claims, bytes);
    EXPECT_OK(Accrue_Halo_create_owned(mine->nentries, mine->ids, owned, MPI_INFO_NULL,
                                       harness_comm(), halo));
    EXPECT_BYTES(owned, mine->owned, bytes);
    free(owned);
}

Accrue_Halo problem_create_halo(const struct problem *problem)
{
    const struct share *mine = &problem->shares[harness.rank];
    const struct lists *out = &mine->lists[SENDS], *in = &mine->lists[RECEIVES];
    MPI_Comm comm = harness_comm();
    Accrue_Halo halo = ACCRUE_HALO_NULL;
    if (problem->constructor == BY_LISTS)
        EXPECT_OK(Accrue_Halo_create(out->count, out->ranks, out->offsets, out->indices, in->count,
                                     in->ranks, in->offsets, in->indices, MPI_INFO_NULL, comm,
                                     &halo));
    else if (problem->constructor == BY_GHOSTS)
        EXPECT_OK(Accrue_Halo_create_ghosts(mine->nghosts, mine->ghosts, mine->owner_ranks,
                                            mine->owner_indices, MPI_INFO_NULL, comm, &halo));
    else if (problem->constructor == BY_OWNED_IDS)
        share_create_owned(mine, &halo);
    else if (problem->constructor == BY_OWNED_GRID)
        EXPECT_OK(Accrue_Halo_create_grid_owned(
            problem->ndims, mine->start, mine->sizes, mine->owned_start, mine->owned_sizes,
            problem->periods, mine->order, MPI_INFO_NULL, comm, &halo));
    else if (problem->constructor == BY_IDS)
        EXPECT_OK(Accrue_Halo_create_shared(mine->nentries, mine->ids, MPI_INFO_NULL, comm, &halo));
    else
        EXPECT_OK(Accrue_Halo_create_grid(problem->ndims, mine->start, mine->sizes,
                                          problem->periods, mine->order, MPI_INFO_NULL, comm,
                                          &halo));
    return halo;
}

static void list_set(const struct lists *lists, int side, int k, int first, Accrue_Halo halo)
{
    const int count = lists->offsets[k + 1] - lists->offsets[k];
    const int *entries = lists->indices + lists->offsets[k];
    int *indices = ints_new(count);
    bool is_range = count > 0;
    for (int i = 0; i < count; i++) {
        indices[i] = entries[i] - first;
        is_range &= entries[i] == entries[0] + i;
    }
    EXPECT_OK((side == SENDS ? Accrue_Halo_set_send_list : Accrue_Halo_set_recv_list)(
        k, count, is_range ? entries[0] : first, is_range ? NULL : indices, halo));
    free(indices);
}

void problem_set_lists(const struct problem *problem, Accrue_Halo halo, struct rng *rng)
{
    const struct lists *lists = problem->shares[harness.rank].lists;
    if (rng_one_in(rng, 2)) {
        EXPECT_OK(Accrue_Halo_set_lists(lists[SENDS].offsets, lists[SENDS].indices,
                                        lists[RECEIVES].offsets, lists[RECEIVES].indices, halo));
        return;
    }
    for (int side = SENDS; side <= RECEIVES; side++)
        for (int k = 0; k < lists[side].count; k++)
            list_set(&lists[side], side, k, pick(rng, -3, 20), halo);
}
