/* A channel is the engine's context for one communicator, halo or window. */
#ifndef ACCRUE_ENGINE_CHANNEL_H
#define ACCRUE_ENGINE_CHANNEL_H

#include "engine/comm.h"
#include "engine/match.h"
#include "transport/transport.h"
#include "util/base.h"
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

    uint64_t id; /* the same on every rank */
    struct directory *directory;
    int64_t credit;       /* what one peer may send ahead of the receives */
    int64_t push_limit;   /* the most of one message that it may */
    int first_rank;       /* the team's rank for the one that the user calls 0 */
    bool is_communicator; /* and not a halo or window */
    bool needs_helpers;
    struct matcher matcher;
    struct communicator *owner; /* whose error handler it uses */
    atomic_int references;
    struct table_entry hashed;
    struct list link;
};

/* Collective over `comm`, without the lock; every rank returns the same error. When it returns,
   every rank can receive on the channel. If it `needs_helpers`, no peer of it is unattended. */
int channel_open(MPI_Comm comm, MPI_Info info, bool needs_helpers, struct channel **channel);

/* Local, without the lock. Packets that come after the last release are dropped. */
void channel_retain(struct channel *channel);
void channel_release(struct channel *channel);

/* error_raise on the channel's communicator, even if the user has freed it. Without the lock. */
int channel_raise(const struct channel *channel, const char *call, int code);

/* The way to a rank of the team, connected on first use. Never NULL: check `failure`. Under the
   lock. */
static inline struct peer *channel_peer(struct channel *channel, int rank)
{
    struct peer *peer = channel->directory->peers[rank];
    return likely(peer) ? peer : directory_connect(channel->directory, rank);
}

/* The payload of each packet of a long stream. */
static inline int64_t channel_chunk(const struct channel *channel, const struct peer *peer)
{
    const int64_t chosen = channel->settings.chunk_size;
    return chosen ? min64(chosen, peer->max_payload) : peer->best_payload;
}

/* Under the lock: NULL if it is not open; -1 if the channel's team has not used the peer. */
struct channel *channel_find(uint64_t id);
int channel_rank_of(const struct channel *channel, const struct peer *peer);

/* Under the lock, when the engine stops: channels that remain can only be released. */
void channels_detach(bool spares_services);

/* For ACCRUE_CHECK, under the lock: sees to it that messages which stay unmatched are reported. */
void channels_watch_unmatched(void);

/* A header for the service on the other side. All but kind, rank and channel is the caller's. */
struct header channel_service_header(const struct channel *channel);

/* error_set for a peer that has failed. */
int peer_error(const struct peer *peer, int rank);

#endif
