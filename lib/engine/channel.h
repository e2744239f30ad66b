/* A channel is the engine's context for one communicator, halo or window. */
#ifndef ACCRUE_ENGINE_CHANNEL_H
#define ACCRUE_ENGINE_CHANNEL_H

#include "engine/team.h"
#include "transport/transport.h"
#include "util/settings.h"

struct channel;

/* Takes a channel's PACKET_SERVICE packets, under the lock, on any thread. header->rank has been
   checked; the rest is the service's to check. */
struct service {
    void (*arrive)(struct service *service, struct peer *peer, const struct header *header,
                   const char *payload, int64_t bytes);
};

struct channel {
    struct team *team;
    struct settings settings; /* the same on every rank */
    struct service *service;  /* set under the lock */
};

/* Collective over `comm`, without the lock; every rank returns the same error. When it returns,
   every rank can receive on the channel. */
int channel_open(MPI_Comm comm, MPI_Info info, struct channel **channel);

/* Local, without the lock. Packets that come after the last release are dropped. */
void channel_retain(struct channel *channel);
void channel_release(struct channel *channel);

/* error_raise on the channel's communicator, even if the user has freed it. Without the lock. */
int channel_raise(const struct channel *channel, const char *call, int code);

/* The way to a rank of the team, connected on first use. Never NULL: check `failure`. Under the
   lock. */
struct peer *channel_peer(struct channel *channel, int rank);

/* A header for the service on the other side. All but kind, rank and channel is the caller's. */
struct header channel_service_header(const struct channel *channel);

/* error_set for a peer that has failed. */
int peer_error(const struct peer *peer, int rank);

#endif
