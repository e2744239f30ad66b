/* Gives the host MPI a turn to make progress, as a call that waits or polls must. Called without
 * the lock. */
#ifndef ACCRUE_HOST_POKE_H
#define ACCRUE_HOST_POKE_H

int poke_start(void);
void poke_stop(void);

/* Does nothing outside those two. */
void poke_host(void);

#endif
