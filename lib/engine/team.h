/* A team is a communicator's processes and the ways to reach them. Its channels share it. */
#ifndef ACCRUE_ENGINE_TEAM_H
#define ACCRUE_ENGINE_TEAM_H

#include <mpi.h>

struct team {
    MPI_Comm comm; /* private, errors return; for set-up, inside collective calls only */
    int rank, size;
};

/* Collective, without the lock. Gives every rank the error and text of the lowest failing one. */
int team_agree(const struct team *team, int code);

#endif
