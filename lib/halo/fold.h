/* Plans that leave every copy of a point with the same total. */
#ifndef ACCRUE_HALO_FOLD_H
#define ACCRUE_HALO_FOLD_H

#include "halo/notes.h"
#include "halo/plan.h"

/* Names a point by its first copy. Every rank that has the point arrives at the same name, and
   sorting by it walks the first rank's array in order. */
static inline int64_t fold_point_name(const struct note *first_copy)
{
    return (int64_t)first_copy->rank << 32 | first_copy->value;
}

/* `copies` has a note for every copy, on any rank, of each point that this rank has and that has
   two or more: the point's name, the copy's rank and, if that is `self`, its index. Those of one
   point come in order of rank, then index. `entries` lists all that are a copy of a point, shared
   or not. Local; sorts `copies` and takes over `entries`. */
int plan_from_copies(struct plan *plan, int self, struct notes *copies, struct index_list entries);

#endif
