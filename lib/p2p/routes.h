/* The two ways that an operation can go. Called without the lock. */
#ifndef ACCRUE_P2P_ROUTES_H
#define ACCRUE_P2P_ROUTES_H

#include "p2p/operation.h"

#include <accrue.h>

/* Carry the operation out, and raise any error in the name of `call`. */
int engine_route_run(struct operation *operation, const char *call, MPI_Status *status);
int host_route_run(struct operation *operation, const char *call, MPI_Status *status);

/* Take a kept operation over, also when they fail, and raise likewise. */
int engine_route_start(struct operation *operation, const char *call, Accrue_Request *request);
int host_route_start(struct operation *operation, const char *call, Accrue_Request *request);

#endif
