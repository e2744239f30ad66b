/* Working out from a plan's lists how much of an exchange has to wait. */
#ifndef ACCRUE_HALO_SURVEY_H
#define ACCRUE_HALO_SURVEY_H

#include "halo/plan.h"

/* Brings the schedules up to date with the lists, going by their bounds. */
void plan_survey(struct plan *plan);

/* Only ever lets more go ahead, and what it says holds for exchanges in flight too. */
void schedule_take_census(struct schedule *schedule, const struct index_list lists[]);

/* Before each blocking exchange in place. Under the lock. */
static inline void schedule_note_run(struct schedule *schedule, const struct index_list lists[])
{
    if (unlikely(schedule->runs_to_census > 0) && --schedule->runs_to_census == 0)
        schedule_take_census(schedule, lists);
}

#endif
