/* Plans from lists that both sides know: checking the lists, and that the two sides agree. */
#include "halo/constructors.h"
#include "halo/directed.h"
#include "halo/discovery.h"
#include "halo/survey.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct side_names {
    const char *count, *ranks, *offsets, *indices;
} NAMES[SIDES] = {{"nsends", "dests", "send_offsets", "send_indices"},
                  {"nrecvs", "sources", "recv_offsets", "recv_indices"}};

static int side_check_ranks(const struct side *side, const struct side_names *names, int size)
{
    if (side->count < 0)
        return error_set(MPI_ERR_COUNT, "%s is %d, which is negative", names->count, side->count);
    if (side->count > 0 && !side->ranks)
        return error_set(MPI_ERR_ARG, "%s is NULL, but %s is %d", names->ranks, names->count,
                         side->count);
    for (int k = 0; k < side->count; k++)
        TRY(rank_check(side->ranks[k], size, names->ranks, k, "communicator"));
    return MPI_SUCCESS;
}

static int side_copy_list(const struct side *side, const struct side_names *names, int k,
                          struct index_list *list)
{
    const int first = side->offsets[k], end = side->offsets[k + 1];
    if (first < 0)
        return error_set(MPI_ERR_ARG, "%s[%d] is %d, which is negative", names->offsets, k, first);
    if (end < first)
        return error_set(MPI_ERR_ARG, "%s[%d] is %d, which is less than the %d before it",
                         names->offsets, k + 1, end, first);
    if (end == first || side->ranks[k] == MPI_PROC_NULL)
        return index_list_set(list, NULL, 0);
    if (!side->indices)
        return error_set(MPI_ERR_ARG, "%s is NULL, but list %d has %d entries", names->indices, k,
                         end - first);
    TRY(index_list_set(list, side->indices + first, end - first));
    return list->min < 0 ? indices_check(side->indices, first, end, names->indices) : MPI_SUCCESS;
}

static int plan_copy_lists(const struct plan *plan, const struct side sides[SIDES],
                           struct index_list lists[])
{
    const int limits[SIDES + 1] = {0, plan->nsend_lists, plan->nlists};
    for (int s = 0; s < SIDES; s++) {
        const struct side side = {limits[s + 1] - limits[s], plan->ranks + limits[s],
                                  sides[s].offsets, sides[s].indices};
        if (side.count > 0 && !side.offsets)
            return error_set(MPI_ERR_ARG, "%s is NULL, but %s is %d", NAMES[s].offsets,
                             NAMES[s].count, side.count);
        for (int k = 0; k < side.count; k++)
            TRY(side_copy_list(&side, &NAMES[s], k, &lists[limits[s] + k]));
    }
    return MPI_SUCCESS;
}

int plan_set_lists(struct plan *plan, const struct side sides[SIDES])
{
    if (!plan->spare_lists)
        plan->spare_lists = calloc((size_t)plan->nlists + 1, sizeof *plan->spare_lists);
    struct index_list *lists = plan->spare_lists;
    if (!lists)
        return error_no_memory("a halo's lists");
    TRY(plan_copy_lists(plan, sides, lists));
    plan->spare_lists = plan->lists;
    plan->lists = lists;
    plan_survey(plan);
    return MPI_SUCCESS;
}

static int plan_take_sides(struct plan *plan, const struct side sides[SIDES], int size)
{
    for (int s = 0; s < SIDES; s++)
        TRY(side_check_ranks(&sides[s], &NAMES[s], size));
    TRY(directed_init(plan, PLAN_LISTS, sides[SIDE_SEND].count, sides[SIDE_RECEIVE].count));
    for (int s = 0, list = 0; s < SIDES; s++)
        for (int k = 0; k < sides[s].count; k++)
            plan->ranks[list++] = sides[s].ranks[k];
    return plan_copy_lists(plan, sides, plan->lists);
}

/* A note for each list, by rank: its length, the rank at its other end and its number. */
static int side_describe(const struct side *side, struct notes *notes)
{
    for (int k = 0; k < side->count; k++)
        if (side->ranks[k] != MPI_PROC_NULL)
            TRY(notes_add(notes, side->offsets[k + 1] - side->offsets[k], side->ranks[k], k));
    return notes_sort(notes, NOTE_RANK);
}

static int lists_check_pair(const struct note *sent, const struct note *expected, int self)
{
    if (sent->rank < expected->rank)
        return error_set(MPI_ERR_ARG,
                         "dests[%d] on rank %d is %d, but rank %d has no list in sources to "
                         "pair with it",
                         sent->value, sent->rank, self, self);
    if (expected->rank < sent->rank)
        return error_set(MPI_ERR_ARG,
                         "sources[%d] on rank %d is %d, but rank %d has no list in dests to "
                         "pair with it",
                         expected->value, self, expected->rank, expected->rank);
    if (sent->key != expected->key)
        return error_set(MPI_ERR_ARG,
                         "send list %d on rank %d has %" PRId64 " entries, but its pair, receive "
                         "list %d on rank %d, has %" PRId64,
                         sent->value, sent->rank, sent->key, expected->value, self, expected->key);
    return MPI_SUCCESS;
}

static int lists_check_pairs(const struct notes *sent, const struct notes *expected, int self)
{
    const struct note none = {.rank = INT32_MAX};
    for (int64_t i = 0; i < sent->count || i < expected->count; i++)
        TRY(lists_check_pair(i < sent->count ? &sent->items[i] : &none,
                             i < expected->count ? &expected->items[i] : &none, self));
    return MPI_SUCCESS;
}

int plan_from_lists(struct plan *plan, const struct team *team, int code,
                    const struct side sides[SIDES])
{
    struct notes sent = {0}, expected = {0};
    if (code == MPI_SUCCESS)
        code = plan_take_sides(plan, sides, team->size);
    if (code == MPI_SUCCESS)
        code = side_describe(&sides[SIDE_SEND], &sent);
    if (code == MPI_SUCCESS)
        code = side_describe(&sides[SIDE_RECEIVE], &expected);
    code = discovery_exchange_notes(team, code, &sent);
    if (code == MPI_SUCCESS)
        code = lists_check_pairs(&sent, &expected, team->rank);
    if (code == MPI_SUCCESS)
        directed_schedule(plan, team->rank);
    notes_free(&sent);
    notes_free(&expected);
    return code;
}
