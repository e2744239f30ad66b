/* Flattens an MPI datatype into a shape. */
#ifndef ACCRUE_DATA_FLATTEN_H
#define ACCRUE_DATA_FLATTEN_H

#include "data/layout.h"

/* Owns the memory that the shapes of one datatype point to. All zeros is empty. */
struct arena {
    struct allocation *allocations;
};

void arena_free(struct arena *arena);

struct flattening {
    struct arena *arena;
    bool whole_values; /* builds on the basic types' value_shape */

    const struct layout *basic; /* the last basic type that it met */
    bool mixed;                 /* it met more than one */
};

int flatten(struct flattening *flattening, MPI_Datatype type, struct shape *shape);

#endif
