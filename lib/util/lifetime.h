/* Start-up on first use, and clean-up inside MPI_Finalize. */
#ifndef ACCRUE_UTIL_LIFETIME_H
#define ACCRUE_UTIL_LIFETIME_H

#include <stdbool.h>

/* Between MPI_Init and the end of MPI_Finalize. */
bool lifetime_mpi_is_running(void);

/* Checks that MPI is running, loads the settings and hooks MPI_Finalize. Cheap after the first
   call. Called without the lock. */
int lifetime_begin(void);

/* Once lifetime_begin has succeeded: MPI provides MPI_THREAD_MULTIPLE. */
extern bool lifetime_is_threaded;

/* Accrue has cleaned up, though the user's own callbacks in MPI_Finalize may be still to come. */
bool lifetime_has_ended(void);

/* Clean-ups that are collective, in the order that they run on every rank, before all others. */
enum stage { STAGE_WINDOWS, STAGE_REGIONS, STAGE_ENGINE, STAGES };
void lifetime_at_stage(enum stage stage, void (*cleanup)(void));

/* Has `cleanup` run at the start of MPI_Finalize, without the lock, the latest first. A second
   request for the same function is ignored. */
void lifetime_at_end(void (*cleanup)(void));

#endif
