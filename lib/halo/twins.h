/* Twins are the two copies of a point that lie a fixed distance apart in one array, as those on
 * opposite faces of a block do when it is its own neighbour. */
#ifndef ACCRUE_HALO_TWINS_H
#define ACCRUE_HALO_TWINS_H

#include "data/reducer.h"

/* Leaves `twin op entry` in each entry of `view` and in its twin, `distance` entries on. The
   reducer must not need MPI. Under the lock. */
void twins_fold(const struct view *view, int64_t distance, const struct reducer *reducer);

#endif
