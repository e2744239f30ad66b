/* Start-up on first use, and clean-up inside MPI_Finalize. */
#ifndef ACCRUE_HOST_LIFETIME_H
#define ACCRUE_HOST_LIFETIME_H

#include "host/host.h"

/* Checks that MPI is running, loads the settings, identifies the host and hooks MPI_Finalize. Cheap
   after the first call. Called without the lock. */
int lifetime_begin(void);

/* Accrue has cleaned up, though the user's own callbacks in MPI_Finalize may be still to come. */
bool lifetime_has_ended(void);

/* Has `cleanup` run at the start of MPI_Finalize, without the lock, the latest first. A second
   request for the same function is ignored.

   It must not wait for another rank to get there: that rank may be in another library's clean-up,
   waiting for this one. */
void lifetime_at_end(void (*cleanup)(void));

/* Prints the job's statistics. */
void summary_print(void);

#endif
