/* The types and ops that the survey tries, each with the loop that a user would write for it. */
#ifndef ACCRUE_BENCH_REDUCTIONS_H
#define ACCRUE_BENCH_REDUCTIONS_H

#include <mpi.h>

enum { REDUCTIONS = 11 };

struct reduction {
    const char *name;
    MPI_Datatype type;
    MPI_Op op;
    void (*loop)(char *restrict result, const char *restrict terms, int count); /* NULL to store */
};

/* The first is the sum of doubles. */
void reductions_create(struct reduction reductions[REDUCTIONS]);
void reductions_free(struct reduction reductions[REDUCTIONS]);

#endif
