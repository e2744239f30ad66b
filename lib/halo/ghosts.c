/* Plans from ghosts that know their owners: each owner is told which of its entries they are. */
#include "halo/constructors.h"
#include "halo/directed.h"
#include "halo/discovery.h"

#include <stdlib.h>

/* Ghosts with one owner side by side. Codes mostly give them so, and then nothing is copied. */
struct grouping {
    struct notes labels; /* one parcel for each owner */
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
static int ghosts_label_runs(const struct ghosts *ghosts, int size, struct notes *labels)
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
        TRY(notes_add(labels, first, owner, end - first));
    }
    return notes_sort(labels, NOTE_RANK);
}

static bool labels_repeat_a_rank(const struct notes *labels)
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
    struct note *labels = grouping->labels.items;
    int64_t owners = 0, copied = 0;
    for (int64_t i = 0; i < grouping->labels.count; i++) {
        const struct note run = labels[i];
        if (owners == 0 || labels[owners - 1].rank != run.rank)
            labels[owners++] = (struct note){copied, run.rank, 0};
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
static int plan_take_parcels(struct plan *plan, int first, const struct notes *labels,
                             const int indices[])
{
    for (int i = 0; i < labels->count; i++) {
        const struct note *label = &labels->items[i];
        plan->ranks[first + i] = label->rank;
        if (indices)
            TRY(index_list_set(&plan->lists[first + i], indices + label->key, label->value));
        else
            plan->lists[first + i] = plan_range(label->key, label->value);
    }
    return MPI_SUCCESS;
}

static int plan_take_ghosts(struct plan *plan, const struct grouping *mine,
                            const struct parcels *theirs, int self)
{
    TRY(directed_init(plan, PLAN_GHOSTS, mine->labels.count, theirs->labels.count));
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
    code = discovery_exchange(team, code, &mine.labels, mine.owner_indices, sizeof(int), &theirs);
    if (code == MPI_SUCCESS)
        code = plan_take_ghosts(plan, &mine, &theirs, team->rank);
    parcels_free(&theirs);
    notes_free(&mine.labels);
    free(mine.storage);
    return code;
}
