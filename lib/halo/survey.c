/* Which steps of a schedule may collide with each other, or with what is sent.
 *
 * The bounds of the lists give a safe answer at no cost. Where they say that what is sent may also
 * be written, everything that arrives early has to be spilled. Lists that are long and used more
 * than once are therefore worth a census of their entries, which often shows that they are apart
 * after all, or simply the same. */
#include "halo/survey.h"

#include <stdlib.h>
#include <string.h>

/* A census takes a byte for each index within the bounds. */
enum { CENSUS_RUN = 2, CENSUS_ENTRIES_MIN = 512, CENSUS_BYTES_AN_ENTRY = 256 };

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

static void schedule_survey(struct schedule *schedule, const struct index_list lists[])
{
    struct bounds read = NO_BOUNDS, written = NO_BOUNDS;
    for (int i = 0; i < schedule->nsends; i++)
        read = bounds_join(read, slice_bounds(schedule->sends[i].from, schedule, lists));
    for (int i = 0; i < schedule->nsteps; i++) {
        struct step *step = &schedule->steps[i];
        const struct bounds into = slice_bounds(step->into, schedule, lists);
        step->ordered = step->late || bounds_overlap(into, written);
        read = bounds_join(read, slice_bounds(step->from, schedule, lists));
        written = bounds_join(written, into);
    }
    schedule->read = read;
    schedule->written = written;
    schedule->reads_written = bounds_overlap(read, written);
}

void plan_survey(struct plan *plan)
{
    for (int i = 0; i < SCHEDULES; i++) {
        struct schedule *schedule = &plan->schedules[i];
        schedule_survey(schedule, plan->lists);
        /* A fold knows which of its steps follow a message. */
        if (plan->kind == PLAN_FOLD)
            continue;
        schedule->runs_to_census = schedule->reads_written ? CENSUS_RUN : 0;
        for (int k = 0; k < schedule->nsteps; k++)
            schedule->steps[k].follows = FOLLOWS_NOTHING;
    }
}

/* Its schedule has one list to a slice. */
struct census {
    struct schedule *schedule;
    const struct index_list *lists;
    uint8_t *marks;
    int64_t first; /* the index of marks[0] */
};

static const struct index_list *census_list(const struct census *census, struct slice slice)
{
    return &census->lists[census->schedule->stretches[slice.first].list];
}

static uint8_t *census_mark(const struct census *census, const struct index_list *list, int64_t i)
{
    const int64_t index = index_list_is_range(list) ? list->min + i : list->indices[i];
    return &census->marks[index - census->first];
}

static void census_read(const struct census *census, const struct index_list *list)
{
    for (int64_t i = 0; i < list->count; i++) {
        uint8_t *mark = census_mark(census, list, i);
        *mark |= *mark ? READ_AGAIN : READ;
    }
}

/* Gives all the marks that the list's entries had before. */
static unsigned census_write(const struct census *census, const struct index_list *list)
{
    unsigned found = 0;
    for (int64_t i = 0; i < list->count; i++)
        found |= *census_mark(census, list, i);
    for (int64_t i = 0; i < list->count; i++)
        *census_mark(census, list, i) |= WRITTEN;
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

static int census_find_message(const struct census *census, const struct index_list *list)
{
    for (int i = 0; i < census->schedule->nsends; i++)
        if (lists_are_same(census_list(census, census->schedule->sends[i].from), list))
            return i;
    return FOLLOWS_NOTHING;
}

static void census_take(const struct census *census)
{
    struct schedule *schedule = census->schedule;
    for (int i = 0; i < schedule->nsends; i++)
        census_read(census, census_list(census, schedule->sends[i].from));
    for (int i = 0; i < schedule->nsteps; i++)
        if (schedule->steps[i].rank == STEP_LOCAL)
            census_read(census, census_list(census, schedule->steps[i].from));
    schedule->reads_written = false;
    for (int i = 0; i < schedule->nsteps; i++) {
        struct step *step = &schedule->steps[i];
        const struct index_list *list = census_list(census, step->into);
        const unsigned found = census_write(census, list);
        step->ordered = found & WRITTEN;
        schedule->reads_written |= found & READ;
        if (found == READ)
            step->follows = census_find_message(census, list);
    }
}

void schedule_take_census(struct schedule *schedule, const struct index_list lists[])
{
    const struct bounds all = bounds_join(schedule->read, schedule->written);
    int64_t entries = 0;
    for (int i = 0; i < schedule->nstretches; i++)
        entries += lists[schedule->stretches[i].list].count;
    if (entries < CENSUS_ENTRIES_MIN || all.max - all.min > entries * CENSUS_BYTES_AN_ENTRY)
        return;
    const struct census census = {schedule, lists, calloc((size_t)(all.max - all.min + 1), 1),
                                  all.min};
    if (census.marks)
        census_take(&census);
    free(census.marks);
}
