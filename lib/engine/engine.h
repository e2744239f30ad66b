/* Starting the engine, on a process's first channel, and stopping it in MPI_Finalize. */
#ifndef ACCRUE_ENGINE_ENGINE_H
#define ACCRUE_ENGINE_ENGINE_H

#include <mpi.h>

/* Local, without the lock. Does nothing the second time. */
int engine_start(void);

/* A communicator on which no message is ever sent; MPI_COMM_NULL unless the engine runs. */
extern MPI_Comm engine_quiet_comm;

#endif
