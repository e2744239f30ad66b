/* Start-up on first use, and clean-up inside MPI_Finalize. */
#ifndef ACCRUE_UTIL_LIFETIME_H
#define ACCRUE_UTIL_LIFETIME_H

#include <stdbool.h>

/* Between MPI_Init and the end of MPI_Finalize. */
bool lifetime_mpi_is_running(void);

/* Checks that MPI is running, loads the settings and hooks MPI_Finalize. Cheap after the first
   call. Called without the lock. */
int lifetime_begin(void);

/* Has `cleanup` run at the start of MPI_Finalize, without the lock, the latest first. A second
   request for the same function is ignored. */
void lifetime_at_end(void (*cleanup)(void));

#endif
