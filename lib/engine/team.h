/* A team is a communicator's processes and the ways to reach them. Its channels share it. */
#ifndef ACCRUE_ENGINE_TEAM_H
#define ACCRUE_ENGINE_TEAM_H

#include "engine/communicator.h"
#include "host/collective.h"
#include "util/settings.h"

/* An intercommunicator's team is both of its groups. Nothing here is called under the lock. */
struct team {
    MPI_Comm comm; /* private, errors return; for set-up, inside collective calls only */
    int rank, size;
    int first_peer; /* the team's rank for the one that a send names as 0 */
    atomic_int references;
    uint64_t next_channel; /* starts at random, and counts in step on every rank */
    struct directory *directories[TRANSPORT_CHOICES];
};

/* Collective the first time. The result is borrowed from the communicator. */
int team_get(struct communicator *communicator, struct team **team);

void team_retain(struct team *team);
void team_release(struct team *team);

/* Collective. Gives every rank the error and text of the lowest failing one. */
static inline int team_agree(const struct team *team, int code)
{
    return collective_agree(code, team->comm);
}

#endif
