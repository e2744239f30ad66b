/* Starting the engine, on a process's first channel, and stopping it in MPI_Finalize. */
#ifndef ACCRUE_ENGINE_ENGINE_H
#define ACCRUE_ENGINE_ENGINE_H

/* Local, without the lock. Does nothing the second time. */
int engine_start(void);

#endif
