/* Flattens an MPI datatype into a shape. */
#ifndef ACCRUE_DATA_FLATTEN_H
#define ACCRUE_DATA_FLATTEN_H

#include "data/arena.h"
#include "data/layout.h"

struct flattening {
    struct arena *arena;
    bool whole_values; /* builds on the basic types' value_shape */

    const struct layout *basic; /* the last basic type that it met */
    bool mixed;                 /* it met more than one */
};

int flatten(struct flattening *flattening, MPI_Datatype type, struct shape *shape);

#endif
