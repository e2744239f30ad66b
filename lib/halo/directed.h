/* Directed plans: one message for each send list, and one step for each receive list. */
#ifndef ACCRUE_HALO_DIRECTED_H
#define ACCRUE_HALO_DIRECTED_H

#include "halo/plan.h"

/* Makes room. The caller then fills in plan->ranks and plan->lists, sends first. */
int directed_init(struct plan *plan, enum plan_kind kind, int64_t nsends, int64_t nreceives);

/* Builds both schedules. `self` must have as many send lists as receive lists. */
void directed_schedule(struct plan *plan, int self);

/* Refuses a negative value among indices[first .. end), which the user knows as `name`. */
int indices_check(const int indices[], int first, int end, const char *name);

#endif
