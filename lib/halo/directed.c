/* Schedules for halos whose lists run from one rank to another. */
#include "halo/directed.h"

#include "halo/survey.h"
#include "util/error.h"

#include <stdlib.h>

int directed_init(struct plan *plan, enum plan_kind kind, int64_t nsends, int64_t nreceives)
{
    const int64_t nlists = nsends + nreceives;
    TRY(plan_init(plan, kind, nlists, nlists, nlists));
    plan->nsend_lists = (int)nsends;
    plan->ranks = calloc((size_t)nlists + 1, sizeof *plan->ranks);
    return plan->ranks ? MPI_SUCCESS : error_no_memory("a halo's neighbours");
}

static void schedule_add_sends(struct schedule *schedule, const int ranks[], struct slice lists,
                               int self)
{
    for (int list = lists.first; list < lists.first + lists.count; list++) {
        if (ranks[list] == self || ranks[list] == MPI_PROC_NULL)
            continue;
        struct message *send = &schedule->sends[schedule->nsends++];
        send->rank = ranks[list];
        schedule_extend(schedule, &send->from, list, ACTION_REDUCE);
    }
}

/* `sent` is where the lists that are sent begin: the n-th to self feeds the n-th from self. */
static void schedule_add_steps(struct schedule *schedule, const int ranks[], struct slice lists,
                               int self, int sent)
{
    for (int list = lists.first; list < lists.first + lists.count; list++) {
        if (ranks[list] == MPI_PROC_NULL)
            continue;
        struct step *step = &schedule->steps[schedule->nsteps++];
        *step = (struct step){.rank = ranks[list], .follows = FOLLOWS_NOTHING};
        schedule_extend(schedule, &step->into, list, ACTION_REDUCE);
        if (ranks[list] != self)
            continue;
        while (ranks[sent] != self)
            sent++;
        step->rank = STEP_LOCAL;
        schedule_extend(schedule, &step->from, sent++, ACTION_REDUCE);
    }
}

void directed_schedule(struct plan *plan, int self)
{
    const struct slice sends = {0, plan->nsend_lists};
    const struct slice receives = {sends.count, plan->nlists - sends.count};
    struct schedule *forward = &plan->schedules[SCHEDULE_FORWARD];
    struct schedule *reverse = &plan->schedules[SCHEDULE_REVERSE];
    schedule_add_sends(forward, plan->ranks, sends, self);
    schedule_add_steps(forward, plan->ranks, receives, self, sends.first);
    schedule_add_sends(reverse, plan->ranks, receives, self);
    schedule_add_steps(reverse, plan->ranks, sends, self, receives.first);
    plan_survey(plan);
}

int indices_check(const int indices[], int first, int end, const char *name)
{
    for (int i = first; i < end; i++)
        if (indices[i] < 0)
            return error_set(MPI_ERR_ARG, "%s[%d] is %d, but an index cannot be negative", name, i,
                             indices[i]);
    return MPI_SUCCESS;
}
