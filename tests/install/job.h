/* A user's job, which the tests here build and load in many ways. */
#ifndef ACCRUE_TESTS_INSTALL_JOB_H
#define ACCRUE_TESTS_INSTALL_JOB_H

#include <mpi.h>

/* Collective, between MPI_Init and MPI_Finalize. Gives the number of wrong sums on this rank. */
int job_run(void);

/* On two ranks: adds 1 to the other's `first` element unless the window is refused, and frees it.
 */
int job_update(MPI_Win win, const double *first);

#endif
