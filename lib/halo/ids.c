/* Plans from global ids. A rank first finds its own copies of each id. The id's home rank then
 * hears once from every rank that has it, and tells them of one another, or of the owner. */
#include "halo/plan.h"
#include "halo/sparse_exchange.h"
#include "util/base.h"

#include <accrue.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Many ids are dealt with in rounds, which use the same memory again while it is in cache. */
enum { ROUND_ENTRIES = 1 << 16, ROUND_BITS_MAX = 6 };

/* Neighbouring ids keep together in a round, at a home and in a table, as they do in a mesh. */
enum { BLOCK_BITS = 6 };

/* ---- Finding equal keys ---- */

/* Sets next[i] to the next tuple with the same key, or for the last to the first's complement. */
static int tuples_link(const struct tuples *tuples, int **links)
{
    enum { AHEAD = 16 };
    const struct tuple *items = tuples->items;
    const int64_t count = tuples->count;
    if (count > INT32_MAX / 2)
        return error_set(MPI_ERR_COUNT,
                         "%" PRId64 " ids fall to one rank at a time; the limit is %d", count,
                         INT32_MAX / 2);
    const int bits = 65 - __builtin_clzll((uint64_t)max64(count, 1 << BLOCK_BITS) - 1);
    const uint64_t mask = (UINT64_C(1) << bits) - 1;
    free(*links);
    int *next = *links = malloc(((size_t)count + mask + 1) * sizeof *next);
    if (!next)
        return error_no_memory("planning a halo");
    int *lasts = memset(next + count, -1, (mask + 1) * sizeof *lasts);
    for (int i = 0; i < count; i++) {
        const uint64_t key = (uint64_t)items[i].key;
        const uint64_t hash = hash_bits(key >> BLOCK_BITS, 64), stride = (hash >> 16) | 1;
        if (i + AHEAD < count) {
            const uint64_t later = (uint64_t)items[i + AHEAD].key;
            __builtin_prefetch(&lasts[(hash_bits(later >> BLOCK_BITS, bits) + later) & mask]);
        }
        uint64_t slot = ((hash >> (64 - bits)) + key) & mask;
        while (lasts[slot] >= 0 && items[lasts[slot]].key != items[i].key)
            slot = (slot + stride) & mask;
        const int last = lasts[slot];
        next[i] = last < 0 ? ~i : next[last];
        if (last >= 0)
            next[last] = i;
        lasts[slot] = i;
    }
    return MPI_SUCCESS;
}

static int link_first(const int next[], int i)
{
    while (next[i] >= 0)
        i = next[i];
    return ~next[i];
}

/* ---- Rounds ---- */

struct census {
    const struct team *team;
    int nentries;
    const int64_t *ids;
    int round_bits;
    int *order, ends[(1 << ROUND_BITS_MAX) + 1]; /* indices by round, and where each round's end */
    struct tuples entries;                       /* the round's: id, home and index */
    struct tuples news;                          /* for the homes */
    int *links;
};

/* Negative ids get one past the last. */
static int census_round_of(const struct census *census, int64_t id)
{
    const uint64_t hash = hash_bits(((uint64_t)id >> BLOCK_BITS) * 0x2545f491, ROUND_BITS_MAX);
    return id < 0 ? 1 << census->round_bits : (int)hash >> (ROUND_BITS_MAX - census->round_bits);
}

static int census_divide(struct census *census)
{
    int *order = census->order = malloc(((size_t)census->nentries + 1) * sizeof *order);
    if (!order)
        return error_no_memory("planning a halo");
    int ends[COUNT_OF(census->ends) + 1] = {0};
    for (int i = 0; i < census->nentries; i++)
        ends[census_round_of(census, census->ids[i]) + 1]++;
    for (int round = 0; round < 1 << census->round_bits; round++)
        ends[round + 1] += ends[round];
    for (int i = 0; i < census->nentries; i++)
        order[ends[census_round_of(census, census->ids[i])]++] = i;
    memcpy(census->ends, ends, sizeof census->ends);
    return MPI_SUCCESS;
}

static int census_begin(struct census *census, int code)
{
    int64_t most = census->nentries;
    TRY(collective_allreduce(&most, 1, MPI_INT64_T, MPI_MAX, census->team->comm));
    while (census->round_bits < ROUND_BITS_MAX && most >> census->round_bits > ROUND_ENTRIES)
        census->round_bits++;
    TRY(code);
    if (census->nentries < 0)
        return error_set(MPI_ERR_COUNT, "nentries is %d, which is negative", census->nentries);
    if (census->nentries > 0 && !census->ids)
        return error_set(MPI_ERR_ARG, "ids is NULL, but nentries is %d", census->nentries);
    return census_divide(census);
}

static void census_free(struct census *census)
{
    tuples_free(&census->entries);
    tuples_free(&census->news);
    free(census->links);
    free(census->order);
}

/* Finds the round's entries, and links those with one id. */
static int census_collect(struct census *census, int round)
{
    enum { AHEAD = 32 };
    struct tuples *entries = &census->entries;
    const int first = round > 0 ? census->ends[round - 1] : 0, count = census->ends[round] - first;
    const int *order = census->order + first;
    TRY(tuples_reserve(entries, count));
    for (int i = 0; i < count; i++) {
        __builtin_prefetch(&census->ids[order[min64((int64_t)i + AHEAD, count - 1)]]);
        entries->items[i] = (struct tuple){census->ids[order[i]], 0, order[i]};
    }
    entries->count = count;
    census->news.count = 0;
    TRY(tuples_reserve(&census->news, entries->count));
    return tuples_link(entries, &census->links);
}

static void census_tell(struct census *census, int64_t id, int64_t key, int value)
{
    const int home = sparse_home(census->team, (uint64_t)id >> BLOCK_BITS);
    census->news.items[census->news.count++] = (struct tuple){key, home, value};
}

/* A home's answers, which it writes in the order of the ranks that asked. */
struct answers {
    struct tuples tuples, labels;
};

static int answers_add(struct answers *answers, int to, struct tuple answer)
{
    struct tuples *labels = &answers->labels;
    if (labels->count == 0 || labels->items[labels->count - 1].rank != to)
        TRY(tuples_add(labels, answers->tuples.count, to, 0));
    if (labels->items[labels->count - 1].value++ == INT32_MAX - 1)
        return error_set(MPI_ERR_COUNT, "too many shared entries concern rank %d", to);
    return tuples_add(&answers->tuples, answer.key, answer.rank, answer.value);
}

typedef int answer_function(struct census *census, struct answers *answers);

/* Collective. Sends the news, has the homes answer, and adds the answers that come to `heard`. */
static int census_ask(struct census *census, int code, answer_function *answer,
                      struct tuples *heard)
{
    struct answers answers = {0};
    struct parcels in = {0};
    code = sparse_exchange_tuples(census->team, code, &census->news);
    if (code == MPI_SUCCESS)
        code = answer(census, &answers);
    code = sparse_exchange(census->team, code, &answers.labels, answers.tuples.items,
                           sizeof(struct tuple), &in);
    tuples_free(&answers.labels);
    tuples_free(&answers.tuples);
    const int64_t count = parcels_count(&in);
    if (code == MPI_SUCCESS && heard->count + count > heard->capacity)
        code = tuples_reserve(heard, max64(2 * heard->count + count, count << census->round_bits));
    if (code == MPI_SUCCESS && count > 0) {
        memcpy(heard->items + heard->count, in.items, (size_t)count * sizeof(struct tuple));
        heard->count += count;
    }
    parcels_free(&in);
    return code;
}

/* ---- Shared ids ---- */

/* The news of a point is its last index here. With more copies it is the complement of a group. */
static void shared_announce(struct census *census, struct points *points)
{
    const struct tuple *entries = census->entries.items;
    const int *next = census->links;
    for (int last = 0; last < census->entries.count; last++) {
        if (next[last] >= 0)
            continue;
        int own = entries[last].value;
        if (~next[last] != last) {
            int end = points->starts[points->ngroups];
            for (int i = ~next[last]; i >= 0; i = next[i])
                points->indices[end++] = entries[i].value;
            own = ~points->ngroups;
            points->starts[++points->ngroups] = end;
        }
        census_tell(census, entries[last].key, entries[last].key, own);
    }
}

static int shared_answer(struct census *census, struct answers *answers)
{
    TRY(tuples_link(&census->news, &census->links));
    const struct tuple *news = census->news.items;
    const int *next = census->links;
    TRY(tuples_reserve(&answers->tuples, census->news.count));
    for (int asker = 0; asker < census->news.count; asker++) {
        if (next[asker] == ~asker)
            continue;
        const int first = link_first(next, asker);
        for (int i = first; i >= 0; i = next[i])
            if (i != asker)
                TRY(answers_add(answers, news[asker].rank,
                                (struct tuple){fold_point_name(&news[first]), news[i].rank,
                                               news[asker].value}));
    }
    return MPI_SUCCESS;
}

static int ids_list_used(int nentries, const int64_t ids[], struct index_list *used)
{
    int count = 0;
    for (int i = 0; i < nentries; i++)
        count += ids[i] >= 0;
    if (count == nentries)
        return index_list_set_from(used, 0, NULL, nentries);
    int *indices = malloc(((size_t)count + 1) * sizeof *indices);
    if (!indices)
        return error_no_memory("a halo's lists");
    count = 0;
    for (int i = 0; i < nentries; i++)
        if (ids[i] >= 0)
            indices[count++] = i;
    const int code = index_list_set(used, indices, count);
    free(indices);
    return code;
}

int plan_from_ids(struct plan *plan, const struct team *team, int code, int nentries,
                  const int64_t ids[])
{
    struct census census = {.team = team, .nentries = nentries, .ids = ids};
    struct points points = {0};
    struct index_list used = {0};
    code = census_begin(&census, code);
    if (code == MPI_SUCCESS)
        code = points_reserve(&points, nentries);
    for (int round = 0; round < 1 << census.round_bits; round++) {
        if (code == MPI_SUCCESS && points.starts &&
            (code = census_collect(&census, round)) == MPI_SUCCESS)
            shared_announce(&census, &points);
        code = census_ask(&census, code, shared_answer, &points.sharers);
    }
    census_free(&census);
    if (code == MPI_SUCCESS)
        code = ids_list_used(nentries, ids, &used);
    if (code == MPI_SUCCESS)
        code = plan_from_points(plan, team->rank, &points, used);
    points_free(&points);
    return code;
}

/* ---- Ids with owners ----
 *
 * A rank speaks for an id through its entry with the best claim. The news is the id and that index.
 * One that only may own the id has the index's complement, and a ghost has the id's. */

enum claim { CLAIM_NONE, CLAIM_ANY, CLAIM_OWNS };

static enum claim claim_of(int owned)
{
    return owned == 1 ? CLAIM_OWNS : owned == ACCRUE_ANY_OWNER ? CLAIM_ANY : CLAIM_NONE;
}

static int refuse_two_owners(int64_t id, const struct tuple *first, const struct tuple *second)
{
    return error_set(MPI_ERR_ARG,
                     "id %" PRId64 " has two owners: entry %d on rank %d and entry %d on rank %d",
                     id, first->value, first->rank, second->value, second->rank);
}

/* Until the homes answer, each entry's owner is the one that speaks for it. */
static int owned_announce(struct census *census, const int owned[], int owner_indices[])
{
    const struct tuple *entries = census->entries.items;
    const int *next = census->links, self = census->team->rank;
    for (int last = 0; last < census->entries.count; last++) {
        if (next[last] >= 0)
            continue;
        const int64_t id = entries[last].key;
        int best = entries[~next[last]].value;
        for (int i = next[~next[last]]; i >= 0; i = next[i]) {
            const int index = entries[i].value;
            if (owned[index] == 1 && owned[best] == 1)
                return refuse_two_owners(id, &(struct tuple){id, self, best},
                                         &(struct tuple){id, self, index});
            best = claim_of(owned[index]) > claim_of(owned[best]) ? index : best;
        }
        for (int i = ~next[last]; i >= 0; i = next[i])
            owner_indices[entries[i].value] = best;
        const enum claim claim = claim_of(owned[best]);
        census_tell(census, id, claim == CLAIM_NONE ? ~id : id, claim == CLAIM_ANY ? ~best : best);
    }
    return MPI_SUCCESS;
}

/* Gives the one with the best claim, and among equals the lowest rank. */
static int owner_choose(const struct census *census, const char claims[], int first, int *owner)
{
    const struct tuple *news = census->news.items;
    *owner = first;
    for (int i = census->links[first]; i >= 0; i = census->links[i]) {
        if (claims[i] == CLAIM_OWNS && claims[*owner] == CLAIM_OWNS)
            return refuse_two_owners(news[i].key, &news[*owner], &news[i]);
        *owner = claims[i] > claims[*owner] ? i : *owner;
    }
    if (claims[*owner] != CLAIM_NONE)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_ARG,
                     "id %" PRId64
                     " has no owner: entry %d on rank %d and all its other copies are ghosts",
                     news[first].key, news[first].value, news[first].rank);
}

/* Tells each that loses: the index that spoke, and the owner's rank and index. */
static int owned_answer(struct census *census, struct answers *answers)
{
    struct tuple *news = census->news.items;
    int *owners = malloc((size_t)census->news.count * (sizeof *owners + 1) + 1);
    if (!owners)
        return error_no_memory("planning a halo");
    char *claims = (char *)(owners + census->news.count);
    for (int64_t i = 0; i < census->news.count; i++) {
        claims[i] = (char)(news[i].key < 0     ? CLAIM_NONE
                           : news[i].value < 0 ? CLAIM_ANY
                                               : CLAIM_OWNS);
        news[i].key = max64(news[i].key, ~news[i].key);
        news[i].value = (int)max64(news[i].value, ~news[i].value);
    }
    int code = tuples_link(&census->news, &census->links);
    memset(owners, -1, (size_t)census->news.count * sizeof *owners);
    for (int asker = 0; asker < census->news.count && code == MPI_SUCCESS; asker++) {
        int owner = owners[asker];
        if (owner < 0) /* the first to ask about its id */
            code = owner_choose(census, claims, asker, &owner);
        if (census->links[asker] >= 0)
            owners[census->links[asker]] = owner;
        if (code == MPI_SUCCESS && owner != asker)
            code =
                answers_add(answers, news[asker].rank,
                            (struct tuple){news[asker].value, news[owner].rank, news[owner].value});
    }
    free(owners);
    return code;
}

static int owned_check(int nentries, const int64_t ids[], const int owned[])
{
    if (nentries > 0 && !owned)
        return error_set(MPI_ERR_ARG, "owned is NULL, but nentries is %d", nentries);
    for (int i = 0; i < nentries; i++)
        if (ids[i] >= 0 && owned[i] != 0 && claim_of(owned[i]) == CLAIM_NONE)
            return error_set(MPI_ERR_ARG, "owned[%d] is %d, but must be 0, 1 or ACCRUE_ANY_OWNER",
                             i, owned[i]);
    return MPI_SUCCESS;
}

/* An entry that is no ghost gets MPI_PROC_NULL. */
static void owners_resolve(const struct census *census, const struct tuples *losers, int ranks[],
                           int indices[])
{
    const int self = census->team->rank;
    for (int i = 0; i < census->nentries; i++)
        ranks[i] = census->ids[i] < 0 || indices[i] == i ? MPI_PROC_NULL : self;
    for (const struct tuple *loser = losers->items; loser < losers->items + losers->count;
         loser++) {
        ranks[loser->key] = loser->rank;
        indices[loser->key] = loser->value;
    }
    for (int i = 0; i < census->nentries; i++) {
        const int speaker = ranks[i] == self ? indices[i] : i;
        if (ranks[speaker] != MPI_PROC_NULL) {
            ranks[i] = ranks[speaker];
            indices[i] = indices[speaker];
        }
    }
}

int plan_from_owned_ids(struct plan *plan, const struct team *team, int code, int nentries,
                        const int64_t ids[], int owned[])
{
    struct census census = {.team = team, .nentries = nentries, .ids = ids};
    struct tuples losers = {0};
    int *ranks = NULL, *indices = NULL;
    code = census_begin(&census, code);
    if (code == MPI_SUCCESS)
        code = owned_check(nentries, ids, owned);
    if (code == MPI_SUCCESS && !(ranks = calloc(2 * (size_t)nentries + 1, sizeof *ranks)))
        code = error_no_memory("planning a halo");
    indices = ranks ? ranks + nentries : NULL;
    for (int round = 0; round < 1 << census.round_bits; round++) {
        if (code == MPI_SUCCESS && indices &&
            (code = census_collect(&census, round)) == MPI_SUCCESS)
            code = owned_announce(&census, owned, indices);
        code = census_ask(&census, code, owned_answer, &losers);
    }
    if (code == MPI_SUCCESS && ranks)
        owners_resolve(&census, &losers, ranks, indices);
    census_free(&census);
    tuples_free(&losers);
    code =
        plan_from_ghosts(plan, team, code, (struct ghosts){nentries, NULL, ranks, indices, true});
    code = team_agree(team, code);
    for (int i = 0; code == MPI_SUCCESS && ranks && i < nentries; i++)
        owned[i] = ids[i] < 0 ? owned[i] != 0 : ranks[i] == MPI_PROC_NULL;
    free(ranks);
    return code;
}
