/* Plans from global ids. Each id has a home rank, which hears of all its copies and tells their
 * ranks about one another. */
#include "halo/plan.h"
#include "halo/sparse_exchange.h"
#include "util/base.h"

#include <stdlib.h>

/* Many ids are dealt with in rounds, which use the same memory again. Each round reads them all. */
enum { ROUND_ENTRIES = 1 << 19, ROUND_BITS_MAX = 4 };

static int ids_check(int nentries, const int64_t ids[])
{
    if (nentries < 0)
        return error_set(MPI_ERR_COUNT, "nentries is %d, which is negative", nentries);
    if (nentries > 0 && !ids)
        return error_set(MPI_ERR_ARG, "ids is NULL, but nentries is %d", nentries);
    return MPI_SUCCESS;
}

/* Collective. There are 2^bits rounds. */
static int rounds_agree(const struct team *team, int nentries, int *bits)
{
    int64_t most = nentries;
    TRY(collective_allreduce(&most, 1, MPI_INT64_T, MPI_MAX, team->comm));
    for (*bits = 0; *bits < ROUND_BITS_MAX && most >> *bits > ROUND_ENTRIES;)
        ++*bits;
    return MPI_SUCCESS;
}

/* A tuple for each entry of the round: its id, the id's home and its index. */
static int ids_announce(const struct team *team, int nentries, const int64_t ids[], int round,
                        int bits, struct tuples *entries)
{
    const int expected = nentries >> bits;
    TRY(tuples_reserve(entries, expected + (int64_t)expected / 8 + 1));
    for (int i = 0; i < nentries; i++) {
        /* Written whether or not it is kept: a branch here could not be predicted. */
        const uint64_t id_round =
            hash_bits((uint64_t)ids[i], ROUND_BITS_MAX) >> (ROUND_BITS_MAX - bits);
        TRY(tuples_add(entries, ids[i], 0, i));
        entries->count -= (ids[i] < 0) | (id_round != (uint64_t)round);
    }
    for (int64_t i = 0; i < entries->count; i++)
        entries->items[i].rank = sparse_home(team, (uint64_t)entries->items[i].key);
    return MPI_SUCCESS;
}

/* Tells `rank` of each copy. It needs the index of its own and only the rank of the others, so
   one value holds either: the index, or the rank's complement. */
static int point_tell(const struct tuple copies[], int64_t count, int rank, struct tuples *replies)
{
    for (int64_t i = 0; i < count; i++)
        TRY(tuples_add(replies, fold_point_name(&copies[0]), rank,
                       copies[i].rank == rank ? copies[i].value : ~copies[i].rank));
    return MPI_SUCCESS;
}

static int home_reply(struct tuples *entries, struct tuples *replies)
{
    TRY(tuples_sort(entries, TUPLE_KEY));
    for (int64_t first = 0, end = 0; first < entries->count; first = end) {
        end = tuples_run_end(entries, first, TUPLE_KEY);
        const struct tuple *copies = &entries->items[first];
        const int64_t count = end - first;
        for (int64_t i = 0; i < count && count > 1; i++)
            if (i == 0 || copies[i].rank != copies[i - 1].rank)
                TRY(point_tell(copies, count, copies[i].rank, replies));
    }
    return MPI_SUCCESS;
}

static void replies_decode(struct tuples *replies, int self)
{
    for (int64_t i = 0; i < replies->count; i++) {
        struct tuple *copy = &replies->items[i];
        copy->rank = copy->value < 0 ? ~copy->value : self;
    }
}

static int ids_list_used(int nentries, const int64_t ids[], struct index_list *used)
{
    int count = 0;
    for (int i = 0; i < nentries; i++)
        count += ids[i] >= 0;
    if (count == nentries) {
        *used = plan_range(0, nentries);
        return MPI_SUCCESS;
    }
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
    int bits;
    TRY(rounds_agree(team, nentries, &bits));
    if (code == MPI_SUCCESS)
        code = ids_check(nentries, ids);
    struct tuples replies = {0};
    for (int round = 0; round < 1 << bits; round++) {
        struct tuples entries = {0};
        if (code == MPI_SUCCESS)
            code = ids_announce(team, nentries, ids, round, bits, &entries);
        code = sparse_exchange_tuples(team, code, &entries);
        if (code == MPI_SUCCESS)
            code = home_reply(&entries, &replies);
        tuples_free(&entries);
    }
    code = sparse_exchange_tuples(team, code, &replies);
    replies_decode(&replies, team->rank);
    struct index_list used = {0};
    if (code == MPI_SUCCESS)
        code = ids_list_used(nentries, ids, &used);
    if (code == MPI_SUCCESS)
        code = plan_from_copies(plan, team->rank, &replies, used);
    tuples_free(&replies);
    return code;
}
