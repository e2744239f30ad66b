/* PETSc's star forest as a contender, in builds configured --with-petsc. There is one at a time. */
#ifndef ACCRUE_BENCH_FOREST_H
#define ACCRUE_BENCH_FOREST_H

#include <mpi.h>

/* Ghost i belongs to entry owners[i] of the peer's `nowned`. Replaces the forest with a new one,
 * of the same graph until forest_free. */
void forest_build(int nowned, int nghosts, const int owners[]);
void forest_reduce(const double *ghosts, double *owned, MPI_Datatype entry);
void forest_free(void);

#endif
