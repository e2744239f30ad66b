/* Starting the engine, on a process's first channel, and stopping it in MPI_Finalize. Without the
 * lock. */
#ifndef ACCRUE_ENGINE_ENGINE_H
#define ACCRUE_ENGINE_ENGINE_H

#include <stdint.h>

/* Local. Does nothing the second time. */
int engine_start(void);

/* For a team that has a new directory. Where the host needs it and this is the first team of the
   whole world, its ranks will go on into MPI's own clean-up together. */
struct team;
struct directory;
int engine_plan_finale(struct team *team, struct directory *directory);

/* Under the lock: a bit for each PACKET_FINALE that has come. */
extern int64_t engine_finale_rounds;

/* Keeps a started engine serving packets past MPI_Finalize, if need be until the process exits. */
void engine_retain(void);
void engine_release(void);

#endif
