/* What Accrue knows about one of the user's communicators, kept as an attribute of it. */
#ifndef ACCRUE_ENGINE_COMM_H
#define ACCRUE_ENGINE_COMM_H

#include "host/collective.h"
#include "transport/transport.h"
#include "util/list.h"
#include "util/settings.h"

#include <mpi.h>
#include <stdatomic.h>

/* Counted, so that requests and halos outlive MPI_Comm_free. Used without the lock. */
struct communicator {
    _Atomic(MPI_Comm) handle; /* MPI_COMM_NULL once it is freed */
    atomic_int references;
    int peer_count; /* the ranks that a send can name */
    int self;       /* the one that is this process, if any */
    int tag_max;
    bool is_inter;
    bool was_fatal;                 /* its error handler, when it was freed */
    struct team *team;              /* made for its first channel */
    struct channel *channel;        /* if it came from Accrue_Comm_dup */
    _Atomic(atomic_uchar *) habits; /* the host route's notes on each peer, once it has any */
    struct list link;
};

/* Starts the library if need be. The result is borrowed: it is valid as long as `comm` is. */
int communicator_get(MPI_Comm comm, struct communicator **communicator);

/* The same, but leaves a bad setting for a collective caller to report on every rank. */
int communicator_attach(MPI_Comm comm, struct communicator **communicator);

void communicator_retain(struct communicator *communicator);
void communicator_release(struct communicator *communicator);

/* error_raise, even if the user has freed it. */
int communicator_raise(const struct communicator *communicator, const char *call, int code);

/* A team is a communicator's processes and the ways to reach them. Its channels share it. */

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

/* ---- A directory turns a team's ranks into peers, for one choice of transport ---- */

struct directory {
    struct peer **peers; /* by rank; filled on first use, so most of its pages stay untouched */
    uint64_t *processes; /* by rank */
    bool shares_memory;  /* inside each node */
    enum network { NETWORK_NONE, NETWORK_UCX, NETWORK_MPI } network;
    bool is_unattended; /* some of its peers may be */

    /* UCX addresses are long and nearly alike, so only the bytes that differ are kept by rank. */
    size_t address_length, varying_count;
    char *address; /* the last one rebuilt */
    char *varies;  /* for each of its bytes, non-zero if ranks differ there */
    char *varying; /* varying_count bytes a rank */
};

/* Collective, without the lock. Links the ranks of each node, and starts a network if need be. */
int directory_create(const struct team *team, enum transport_choice choice,
                     struct directory **directory);
void directory_free(struct directory *directory);

/* Finds and remembers a rank's peer. Never NULL. Under the lock. */
struct peer *directory_connect(struct directory *directory, int rank);

#endif
