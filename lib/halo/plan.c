/* A plan's memory, and which steps of its schedules may collide. */
#include "halo/plan.h"

#include "util/error.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* ---- Overlap ----
 *
 * Which steps of a schedule may collide with each other, or with what is sent.
 *
 * The bounds of the lists give a safe answer at no cost. Where they say that what is sent may also
 * be written, everything that arrives early has to be spilled. Lists that are long and used more
 * than once are therefore worth an exact look at their entries, which often shows that they are
 * apart after all, or simply the same. */

/* The exact overlap takes a byte for each index within the bounds. */
enum { EXACT_OVERLAP_RUN = 2, EXACT_OVERLAP_ENTRIES_MIN = 512, EXACT_OVERLAP_BYTES_AN_ENTRY = 256 };

enum { READ = 1, READ_AGAIN = 2, WRITTEN = 4 };

static const struct bounds NO_BOUNDS = {INT64_MAX, -1};

static struct bounds slice_bounds(struct slice slice, const struct schedule *schedule,
                                  const struct index_list lists[])
{
    struct bounds bounds = NO_BOUNDS;
    for (int i = slice.first; i < slice.first + slice.count; i++) {
        const struct index_list *list = &lists[schedule->stretches[i].list];
        if (list->count > 0)
            bounds = bounds_join(bounds, (struct bounds){list->min, list->max});
    }
    return bounds;
}

static void schedule_bound_overlap(struct schedule *schedule, const struct index_list lists[])
{
    struct bounds read = NO_BOUNDS, written = NO_BOUNDS;
    for (int i = 0; i < schedule->nsends; i++)
        read = bounds_join(read, slice_bounds(schedule->sends[i].from, schedule, lists));
    for (int i = 0; i < schedule->nsteps; i++) {
        struct step *step = &schedule->steps[i];
        const struct bounds into = slice_bounds(step->into, schedule, lists);
        step->ordered = bounds_overlap(into, written);
        read = bounds_join(read, slice_bounds(step->from, schedule, lists));
        written = bounds_join(written, into);
    }
    schedule->read = read;
    schedule->written = written;
    schedule->reads_written = bounds_overlap(read, written);
}

void plan_bound_overlap(struct plan *plan)
{
    for (int i = 0; i < SCHEDULES; i++) {
        struct schedule *schedule = &plan->schedules[i];
        schedule_bound_overlap(schedule, plan->lists);
        /* A fold knows which of its steps follow a message. */
        if (plan->kind == PLAN_FOLD) {
            const struct index_list *entries = &plan->lists[FOLD_ENTRIES];
            schedule->read = schedule->written =
                entries->count > 0 ? (struct bounds){entries->min, entries->max} : NO_BOUNDS;
            continue;
        }
        schedule->reads_written &= plan->kind != PLAN_OWNED;
        schedule->runs_to_exact_overlap = schedule->reads_written ? EXACT_OVERLAP_RUN : 0;
        for (int k = 0; k < schedule->nsteps; k++)
            schedule->steps[k].follows = FOLLOWS_NOTHING;
    }
}

/* Its schedule has one list to a slice. */
struct overlap {
    struct schedule *schedule;
    const struct index_list *lists;
    uint8_t *marks;
    int64_t first; /* the index of marks[0] */
};

static const struct index_list *overlap_list(const struct overlap *overlap, struct slice slice)
{
    return &overlap->lists[overlap->schedule->stretches[slice.first].list];
}

static uint8_t *overlap_mark(const struct overlap *overlap, const struct index_list *list,
                             int64_t i)
{
    return &overlap->marks[index_list_at(list, i) - overlap->first];
}

static void overlap_read(const struct overlap *overlap, const struct index_list *list)
{
    for (int64_t i = 0; i < list->count; i++) {
        uint8_t *mark = overlap_mark(overlap, list, i);
        *mark |= *mark ? READ_AGAIN : READ;
    }
}

/* Gives all the marks that the list's entries had before. */
static unsigned overlap_write(const struct overlap *overlap, const struct index_list *list)
{
    unsigned found = 0;
    for (int64_t i = 0; i < list->count; i++)
        found |= *overlap_mark(overlap, list, i);
    for (int64_t i = 0; i < list->count; i++)
        *overlap_mark(overlap, list, i) |= WRITTEN;
    return found;
}

static bool lists_are_same(const struct index_list *a, const struct index_list *b)
{
    if (a->count != b->count || a->min != b->min || a->max != b->max)
        return false;
    if (index_list_is_range(a) || index_list_is_range(b))
        return index_list_is_range(a) && index_list_is_range(b);
    return memcmp(a->indices, b->indices, (size_t)a->count * sizeof(int)) == 0;
}

static int overlap_find_message(const struct overlap *overlap, const struct index_list *list)
{
    for (int i = 0; i < overlap->schedule->nsends; i++)
        if (lists_are_same(overlap_list(overlap, overlap->schedule->sends[i].from), list))
            return i;
    return FOLLOWS_NOTHING;
}

static void overlap_find(const struct overlap *overlap)
{
    struct schedule *schedule = overlap->schedule;
    for (int i = 0; i < schedule->nsends; i++)
        overlap_read(overlap, overlap_list(overlap, schedule->sends[i].from));
    for (int i = 0; i < schedule->nsteps; i++)
        if (schedule->steps[i].rank == STEP_LOCAL)
            overlap_read(overlap, overlap_list(overlap, schedule->steps[i].from));
    schedule->reads_written = false;
    for (int i = 0; i < schedule->nsteps; i++) {
        struct step *step = &schedule->steps[i];
        const struct index_list *list = overlap_list(overlap, step->into);
        const unsigned found = overlap_write(overlap, list);
        step->ordered = found & WRITTEN;
        schedule->reads_written |= found & READ;
        if (found == READ)
            step->follows = overlap_find_message(overlap, list);
    }
}

void schedule_find_exact_overlap(struct schedule *schedule, const struct index_list lists[])
{
    const struct bounds all = bounds_join(schedule->read, schedule->written);
    int64_t entries = 0;
    for (int i = 0; i < schedule->nstretches; i++)
        entries += lists[schedule->stretches[i].list].count;
    if (entries < EXACT_OVERLAP_ENTRIES_MIN ||
        all.max - all.min > entries * EXACT_OVERLAP_BYTES_AN_ENTRY)
        return;
    const struct overlap overlap = {schedule, lists, calloc((size_t)(all.max - all.min + 1), 1),
                                    all.min};
    if (overlap.marks)
        overlap_find(&overlap);
    free(overlap.marks);
}

/* ---- The boundary ---- */

static void list_mark(const struct index_list *list, int count, int marks[])
{
    for (int64_t i = 0; i < list->count; i++)
        if (index_list_at(list, i) < count)
            marks[index_list_at(list, i)] = 1;
}

/* What one direction receives, the other sends. A fold sends all that it receives into. */
void plan_mark_boundary(const struct plan *plan, int count, int marks[])
{
    if (plan_has_slots(plan)) {
        list_mark(&plan->lists[FOLD_FIRSTS], count, marks);
        list_mark(&plan->lists[FOLD_LATERS], count, marks);
        return;
    }
    for (const struct schedule *schedule = plan->schedules; schedule < plan->schedules + SCHEDULES;
         schedule++) {
        for (int i = 0; i < schedule->nsends; i++) {
            const struct slice slice = schedule->sends[i].from;
            for (int k = slice.first; k < slice.first + slice.count; k++)
                list_mark(&plan->lists[schedule->stretches[k].list], count, marks);
        }
    }
}

/* ---- The memory of plans and their schedules ---- */

static bool schedule_init(struct schedule *schedule, size_t nsteps, size_t nstretches)
{
    schedule->sends = calloc(nsteps + 1, sizeof *schedule->sends);
    schedule->steps = calloc(nsteps + 1, sizeof *schedule->steps);
    schedule->stretches = calloc(nstretches + 1, sizeof *schedule->stretches);
    return schedule->sends && schedule->steps && schedule->stretches;
}

int plan_init(struct plan *plan, enum plan_kind kind, int64_t nlists, int64_t nsteps,
              int64_t nstretches)
{
    if (max64(nlists, nstretches) > INT_MAX)
        return error_set(MPI_ERR_COUNT, "the halo needs %" PRId64 " lists; the limit is %d",
                         max64(nlists, nstretches), INT_MAX);
    plan->kind = kind;
    plan->lists = calloc((size_t)nlists + 1, sizeof *plan->lists);
    if (!plan->lists)
        return error_no_memory("a halo's lists");
    plan->nlists = (int)nlists;
    for (int i = 0; i < SCHEDULES; i++)
        if (!schedule_init(&plan->schedules[i], (size_t)nsteps, (size_t)nstretches))
            return error_no_memory("a halo's schedule");
    return MPI_SUCCESS;
}

static void lists_free(struct index_list lists[], int count)
{
    for (int i = 0; lists && i < count; i++)
        index_list_free(&lists[i]);
    free(lists);
}

static void periodic_free(struct periodic_axes *periodic)
{
    for (int i = 0; i < periodic->count; i++) {
        index_list_free(&periodic->axes[i].face);
        index_list_free(&periodic->axes[i].shared_face);
    }
    index_list_free(&periodic->shared);
    free(periodic);
}

void plan_free(struct plan *plan)
{
    lists_free(plan->lists, plan->nlists);
    lists_free(plan->spare_lists, plan->nlists);
    free(plan->ranks);
    free(plan->inner);
    free(plan->inner_indices);
    if (plan->periodic)
        periodic_free(plan->periodic);
    for (int i = 0; i < SCHEDULES; i++) {
        free(plan->schedules[i].sends);
        free(plan->schedules[i].steps);
        free(plan->schedules[i].stretches);
    }
    *plan = (struct plan){0};
}

void schedule_extend(struct schedule *schedule, struct slice *slice, int list, enum action action)
{
    if (slice->count++ == 0)
        slice->first = schedule->nstretches;
    schedule->stretches[schedule->nstretches++] = (struct stretch){list, action};
}
