/* A layout is an MPI datatype, flattened once into strided runs. */
#ifndef ACCRUE_DATA_LAYOUT_H
#define ACCRUE_DATA_LAYOUT_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

/* Immutable and counted. Data travels packed: `size` bytes an element, as MPI_Pack gives them. */
struct layout {
    int64_t size;
    int64_t extent;
    int64_t true_lb, true_ub; /* the bytes that one element touches */
    bool dense;               /* any number of elements are one block, which starts at true_lb */
    bool predefined;          /* lives for ever, so counting it is free */
};

/* Gives a counted reference, which outlives MPI_Type_free. `name` is the argument's name, for the
   error. Called without the lock. */
int layout_get(MPI_Datatype type, const char *name, const struct layout **layout);

/* Neither calls MPI, and both are safe on any thread, with or without the lock. */
void layout_retain(const struct layout *layout);
void layout_release(const struct layout *layout);

#endif
