/* Directed plans, whose lists run from one rank to another: given on both sides, or as ghosts. */
#include "halo/plan.h"
#include "halo/sparse_exchange.h"
#include "util/error.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

/* ---- Directed plans: one message for each send list, and one step for each receive list ---- */

int directed_init(struct plan *plan, enum plan_kind kind, int64_t nsends, int64_t nreceives)
{
    const int64_t nlists = nsends + nreceives;
    TRY(plan_init(plan, kind, nlists, nlists, nlists));
    plan->nsend_lists = (int)nsends;
    plan->ranks = calloc((size_t)nlists + 1, sizeof *plan->ranks);
    return plan->ranks ? MPI_SUCCESS : error_no_memory("a halo's neighbours");
}

/* The lists from `first` on that make one message. */
static struct slice message_lists(const struct plan *plan, int first, struct slice all)
{
    struct slice lists = {first, 1};
    while (plan->kind != PLAN_LISTS && first + lists.count < all.first + all.count &&
           plan->ranks[first + lists.count] == plan->ranks[first])
        lists.count++;
    return lists;
}

static void schedule_add_lists(struct schedule *schedule, struct slice *slice, struct slice lists)
{
    for (int list = lists.first; list < lists.first + lists.count; list++)
        schedule_extend(schedule, slice, list, ACTION_REDUCE);
}

/* The n-th message to self feeds the n-th step from self. */
static void schedule_fill(struct schedule *schedule, const struct plan *plan, struct slice sent,
                          struct slice received, int self)
{
    const int *ranks = plan->ranks;
    struct slice lists;
    for (int list = sent.first; list < sent.first + sent.count; list += lists.count) {
        lists = message_lists(plan, list, sent);
        if (ranks[list] == self || ranks[list] == MPI_PROC_NULL)
            continue;
        struct message *send = &schedule->sends[schedule->nsends++];
        send->rank = ranks[list];
        schedule_add_lists(schedule, &send->from, lists);
    }
    for (int list = received.first, own = sent.first; list < received.first + received.count;
         list += lists.count) {
        lists = message_lists(plan, list, received);
        if (ranks[list] == MPI_PROC_NULL)
            continue;
        struct step *step = &schedule->steps[schedule->nsteps++];
        *step = (struct step){.rank = ranks[list], .follows = FOLLOWS_NOTHING};
        schedule_add_lists(schedule, &step->into, lists);
        if (ranks[list] != self)
            continue;
        while (ranks[own] != self)
            own++;
        step->rank = STEP_LOCAL;
        schedule_add_lists(schedule, &step->from, (struct slice){own, lists.count});
        own += lists.count;
    }
}

/* `self` must have as many send lists as receive lists. */
void directed_schedule(struct plan *plan, int self)
{
    const struct slice sends = {0, plan->nsend_lists};
    const struct slice receives = {sends.count, plan->nlists - sends.count};
    schedule_fill(&plan->schedules[SCHEDULE_FORWARD], plan, sends, receives, self);
    schedule_fill(&plan->schedules[SCHEDULE_REVERSE], plan, receives, sends, self);
    plan_bound_overlap(plan);
}

/* Refuses a negative value among indices[first .. end), which the user knows as `name`. */
static int indices_check(const int indices[], int first, int end, const char *name)
{
    for (int i = first; i < end; i++)
        if (indices[i] < 0)
            return error_set(MPI_ERR_ARG, "%s[%d] is %d, but an index cannot be negative", name, i,
                             indices[i]);
    return MPI_SUCCESS;
}

/* ---- Lists that both sides know, and must agree on ---- */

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

static int plan_reserve_spares(struct plan *plan)
{
    if (!plan->spare_lists)
        plan->spare_lists = calloc((size_t)plan->nlists + 1, sizeof *plan->spare_lists);
    return plan->spare_lists ? MPI_SUCCESS : error_no_memory("a halo's lists");
}

int plan_set_lists(struct plan *plan, const struct side sides[SIDES])
{
    TRY(plan_reserve_spares(plan));
    struct index_list *lists = plan->spare_lists;
    TRY(plan_copy_lists(plan, sides, lists));
    plan->spare_lists = plan->lists;
    plan->lists = lists;
    atomic_store_explicit(&plan->has_new_lists, true, memory_order_relaxed);
    return MPI_SUCCESS;
}

int plan_set_list(struct plan *plan, int side, int k, int count, int first, const int indices[])
{
    const int nlists = side == SIDE_SEND ? plan->nsend_lists : plan->nlists - plan->nsend_lists;
    if (k < 0 || k >= nlists)
        return error_set(MPI_ERR_ARG, "k is %d, but the halo's %s is %d", k, NAMES[side].count,
                         nlists);
    if (count < 0)
        return error_set(MPI_ERR_COUNT, "count is %d, which is negative", count);
    TRY(plan_reserve_spares(plan));
    const int at = side == SIDE_SEND ? k : plan->nsend_lists + k;
    struct index_list *made = &plan->spare_lists[at];
    TRY(index_list_set_from(made, first, indices, plan->ranks[at] == MPI_PROC_NULL ? 0 : count));
    if (made->count > 0 && (made->min < 0 || made->max > INT_MAX))
        return error_set(MPI_ERR_ARG,
                         "with first added, the list has the index %" PRId64 ", which is %s",
                         made->min < 0 ? made->min : made->max,
                         made->min < 0 ? "negative" : "more than an int holds");
    const struct index_list old = plan->lists[at];
    plan->lists[at] = *made;
    *made = old;
    atomic_store_explicit(&plan->has_new_lists, true, memory_order_relaxed);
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

/* A tuple for each list, by rank: its length, the rank at its other end and its number. */
static int side_describe(const struct side *side, struct tuples *tuples)
{
    for (int k = 0; k < side->count; k++)
        if (side->ranks[k] != MPI_PROC_NULL)
            TRY(tuples_add(tuples, side->offsets[k + 1] - side->offsets[k], side->ranks[k], k));
    return tuples_sort(tuples, TUPLE_RANK);
}

static int lists_check_pair(const struct tuple *sent, const struct tuple *expected, int self)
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

static int lists_check_pairs(const struct tuples *sent, const struct tuples *expected, int self)
{
    const struct tuple none = {.rank = INT32_MAX};
    for (int64_t i = 0; i < sent->count || i < expected->count; i++)
        TRY(lists_check_pair(i < sent->count ? &sent->items[i] : &none,
                             i < expected->count ? &expected->items[i] : &none, self));
    return MPI_SUCCESS;
}

int plan_from_lists(struct plan *plan, const struct team *team, int code,
                    const struct side sides[SIDES])
{
    struct tuples sent = {0}, expected = {0};
    if (code == MPI_SUCCESS)
        code = plan_take_sides(plan, sides, team->size);
    if (code == MPI_SUCCESS)
        code = side_describe(&sides[SIDE_SEND], &sent);
    if (code == MPI_SUCCESS)
        code = side_describe(&sides[SIDE_RECEIVE], &expected);
    code = sparse_exchange_tuples(team, code, &sent);
    if (code == MPI_SUCCESS)
        code = lists_check_pairs(&sent, &expected, team->rank);
    if (code == MPI_SUCCESS)
        directed_schedule(plan, team->rank);
    tuples_free(&sent);
    tuples_free(&expected);
    return code;
}

/* ---- Ghosts: each owner is told which of its entries they are ---- */

/* Ghosts with one owner side by side. Codes mostly give them so, and then nothing is copied. */
struct grouping {
    struct tuples labels; /* one parcel for each owner */
    const int *entries, *owner_indices;
    int *storage;
};

static int ghosts_check_arguments(const struct ghosts *ghosts)
{
    if (ghosts->count < 0)
        return error_set(MPI_ERR_COUNT, "nghosts is %d, which is negative", ghosts->count);
    if (ghosts->count > 0 && (!ghosts->owner_ranks || !ghosts->owner_indices))
        return error_set(MPI_ERR_ARG, "%s is NULL, but nghosts is %d",
                         ghosts->owner_ranks ? "owner_indices" : "owner_ranks", ghosts->count);
    return MPI_SUCCESS;
}

static int ghosts_run_end(const struct ghosts *ghosts, int first)
{
    int end = first + 1;
    while (end < ghosts->count && ghosts->owner_ranks[end] == ghosts->owner_ranks[first])
        end++;
    return end;
}

/* Checks the ghosts, and labels each run that has one owner, in rank order. */
static int ghosts_label_runs(const struct ghosts *ghosts, int size, struct tuples *labels)
{
    for (int first = 0, end = 0; first < ghosts->count; first = end) {
        const int owner = ghosts->owner_ranks[first];
        end = ghosts_run_end(ghosts, first);
        TRY(rank_check(owner, size, "owner_ranks", first, "communicator"));
        if (owner == MPI_PROC_NULL)
            continue;
        TRY(indices_check(ghosts->owner_indices, first, end, "owner_indices"));
        if (ghosts->entries)
            TRY(indices_check(ghosts->entries, first, end, "ghosts"));
        TRY(tuples_add(labels, first, owner, end - first));
    }
    return tuples_sort(labels, TUPLE_RANK);
}

static bool labels_repeat_a_rank(const struct tuples *labels)
{
    for (int64_t i = 1; i < labels->count; i++)
        if (labels->items[i].rank == labels->items[i - 1].rank)
            return true;
    return false;
}

/* Copies the runs so that each owner's are one, and relabels them. */
static int grouping_gather(struct grouping *grouping, const struct ghosts *ghosts)
{
    grouping->storage = malloc(2 * (size_t)ghosts->count * sizeof(int));
    if (!grouping->storage)
        return error_no_memory("sorting ghosts by owner");
    int *entries = grouping->storage, *owner_indices = entries + ghosts->count;
    struct tuple *labels = grouping->labels.items;
    int64_t owners = 0, copied = 0;
    for (int64_t i = 0; i < grouping->labels.count; i++) {
        const struct tuple run = labels[i];
        if (owners == 0 || labels[owners - 1].rank != run.rank)
            labels[owners++] = (struct tuple){copied, run.rank, 0};
        labels[owners - 1].value += run.value;
        for (int ghost = (int)run.key; ghost < run.key + run.value; ghost++, copied++) {
            entries[copied] = ghosts->entries ? ghosts->entries[ghost] : ghost;
            owner_indices[copied] = ghosts->owner_indices[ghost];
        }
    }
    grouping->labels.count = owners;
    grouping->entries = entries;
    grouping->owner_indices = owner_indices;
    return MPI_SUCCESS;
}

static int grouping_init(struct grouping *grouping, const struct ghosts *ghosts, int size)
{
    TRY(ghosts_check_arguments(ghosts));
    TRY(ghosts_label_runs(ghosts, size, &grouping->labels));
    if (labels_repeat_a_rank(&grouping->labels))
        return grouping_gather(grouping, ghosts);
    grouping->entries = ghosts->entries;
    grouping->owner_indices = ghosts->owner_indices;
    return MPI_SUCCESS;
}

/* Makes a list of each parcel, from list `first` on. NULL stands for 0, 1, 2 ... */
static int plan_take_parcels(struct plan *plan, int first, const struct tuples *labels,
                             const int indices[])
{
    for (int i = 0; i < labels->count; i++) {
        const struct tuple *label = &labels->items[i];
        plan->ranks[first + i] = label->rank;
        TRY(index_list_set_from(&plan->lists[first + i], indices ? 0 : (int)label->key,
                                indices ? indices + label->key : NULL, label->value));
    }
    return MPI_SUCCESS;
}

static int plan_take_ghosts(struct plan *plan, enum plan_kind kind, const struct grouping *mine,
                            const struct parcels *theirs, int self)
{
    TRY(directed_init(plan, kind, mine->labels.count, theirs->labels.count));
    TRY(plan_take_parcels(plan, 0, &mine->labels, mine->entries));
    TRY(plan_take_parcels(plan, plan->nsend_lists, &theirs->labels, theirs->items));
    directed_schedule(plan, self);
    return MPI_SUCCESS;
}

int plan_from_ghosts(struct plan *plan, const struct team *team, int code, struct ghosts ghosts)
{
    struct grouping mine = {0};
    struct parcels theirs = {0};
    if (code == MPI_SUCCESS)
        code = grouping_init(&mine, &ghosts, team->size);
    code = sparse_exchange(team, code, &mine.labels, mine.owner_indices, sizeof(int), &theirs);
    if (code == MPI_SUCCESS)
        code = plan_take_ghosts(plan, ghosts.own_nothing ? PLAN_OWNED : PLAN_GHOSTS, &mine, &theirs,
                                team->rank);
    parcels_free(&theirs);
    tuples_free(&mine.labels);
    free(mine.storage);
    return code;
}
