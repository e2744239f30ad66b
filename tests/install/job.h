/* A user's job, which the tests here build and load in many ways. */
#ifndef ACCRUE_TESTS_INSTALL_JOB_H
#define ACCRUE_TESTS_INSTALL_JOB_H

/* Collective, between MPI_Init and MPI_Finalize. Gives the number of wrong sums on this rank. */
int job_run(void);

#endif
