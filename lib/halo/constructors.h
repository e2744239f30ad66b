/* The four ways to fill in a plan.
 *
 * Each is collective, runs without the lock, and takes the caller's error so far. The error that it
 * returns may be this rank's alone, and the plan is to be freed in any case. */
#ifndef ACCRUE_HALO_CONSTRUCTORS_H
#define ACCRUE_HALO_CONSTRUCTORS_H

#include "engine/team.h"
#include "halo/plan.h"

/* The arguments that describe the lists of one direction. */
struct side {
    int count;
    const int *ranks, *offsets, *indices;
};

enum { SIDE_SEND, SIDE_RECEIVE, SIDES };

int plan_from_lists(struct plan *plan, const struct team *team, int code,
                    const struct side sides[SIDES]);

/* Local. Uses only the offsets and indices of `sides`. A failure leaves the old lists. */
int plan_set_lists(struct plan *plan, const struct side sides[SIDES]);

struct ghosts {
    int count;
    const int *entries, *owner_ranks, *owner_indices;
};

int plan_from_ghosts(struct plan *plan, const struct team *team, int code, struct ghosts ghosts);

int plan_from_ids(struct plan *plan, const struct team *team, int code, int nentries,
                  const int64_t ids[]);

struct grid {
    int ndims;
    const int *start, *sizes, *periods;
    int order;
};

int plan_from_grid(struct plan *plan, const struct team *team, int code, struct grid grid);

#endif
