/* The memory of plans and their schedules. */
#include "halo/plan.h"

#include "util/base.h"
#include "util/error.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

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

static void wraps_free(struct wraps *wraps)
{
    for (int i = 0; i < wraps->count; i++) {
        index_list_free(&wraps->axes[i].face);
        index_list_free(&wraps->axes[i].shared_face);
    }
    index_list_free(&wraps->shared);
    free(wraps);
}

void plan_free(struct plan *plan)
{
    lists_free(plan->lists, plan->nlists);
    lists_free(plan->spare_lists, plan->nlists);
    free(plan->ranks);
    if (plan->wraps)
        wraps_free(plan->wraps);
    for (int i = 0; i < SCHEDULES; i++) {
        free(plan->schedules[i].sends);
        free(plan->schedules[i].steps);
        free(plan->schedules[i].stretches);
    }
    *plan = (struct plan){0};
}

struct index_list plan_range(int64_t first, int64_t count)
{
    return (struct index_list){.count = count,
                               .min = first,
                               .max = first + count - 1,
                               .axes = 1,
                               .counts = {count},
                               .strides = {1}};
}

void schedule_extend(struct schedule *schedule, struct slice *slice, int list, enum action action)
{
    if (slice->count++ == 0)
        slice->first = schedule->nstretches;
    schedule->stretches[schedule->nstretches++] = (struct stretch){list, action};
}
