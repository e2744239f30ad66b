/* Reduces through MPI_Reduce_local. Under the lock, inside a user's call. */
#ifndef ACCRUE_DATA_REDUCE_LOCAL_H
#define ACCRUE_DATA_REDUCE_LOCAL_H

#include "data/reducer.h"

/* Both reduce `data` into bytes [from, from + bytes) of the packed view. The first takes whole
   elements, for a user op; the second whole basic values, for a predefined one. */
int reduce_local_elements(const struct reducer *reducer, const struct view *view, int64_t from,
                          const char *data, int64_t bytes);
int reduce_local_values(MPI_Op op, const struct view *view, int64_t from, const char *data,
                        int64_t bytes);

#endif
