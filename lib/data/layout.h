/* A layout is an MPI datatype, flattened once into strided runs. */
#ifndef ACCRUE_DATA_LAYOUT_H
#define ACCRUE_DATA_LAYOUT_H

#include "data/kernel.h"
#include "data/shape.h"
#include "util/base.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Immutable and counted. Data travels packed: `size` bytes an element, as MPI_Pack gives them. */
struct layout {
    int64_t size;
    int64_t extent;
    int64_t true_lb, true_ub; /* the bytes that one element touches */
    bool dense;               /* any number of elements are one block, which starts at true_lb */
    bool predefined;          /* lives for ever, so counting it is free */

    unsigned ops;               /* a bit for each `enum op` that applies */
    enum value value;           /* what its basic type holds */
    MPI_Datatype type;          /* of a predefined layout */
    const struct layout *basic; /* the one predefined type that it is made of, or NULL */
    int64_t lb;
    const struct shape *shape;
    const struct shape *value_shape; /* the same, but a value with a hole in it is one block */
};

/* For MPI_DATATYPE_NULL with a count of 0, which MPICH accepts. */
extern const struct layout layout_of_nothing;

/* Gives a counted reference, which outlives MPI_Type_free. `name` is the argument's name, for the
   error. Both are called inside a user's call, after lifetime_begin, and the first without the
   lock. */
int layout_get(MPI_Datatype type, const char *name, const struct layout **layout);
void layout_release(const struct layout *layout);

#endif
