/* PETSc's star forest as a contender, in builds configured --with-petsc. There is one at a time. */
#ifndef ACCRUE_BENCH_FOREST_H
#define ACCRUE_BENCH_FOREST_H

#include <mpi.h>

/* Ghost i belongs to entry owners[i] of the peer's `nowned`. Sets up the forest that reduces. */
void forest_create(int nowned, int nghosts, const int owners[]);
void forest_reduce(const double *ghosts, double *owned, MPI_Datatype entry);
/* Makes, sets up and destroys another forest of the same graph. */
void forest_rebuild(void);
void forest_free(void);

#endif
