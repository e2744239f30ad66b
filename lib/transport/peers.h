/* What the transports share: the table of peers, and delivery in order. Under the lock. */
#ifndef ACCRUE_TRANSPORT_PEERS_H
#define ACCRUE_TRANSPORT_PEERS_H

#include "transport/transport.h"

/* `peer` is the first member of a zeroed allocation, which the table now owns. */
void peer_add(struct peer *peer, const struct transport *transport, uint64_t process);
struct peer *peer_find(const struct transport *transport, uint64_t process);
void peers_free(void);

/* A packet that outlives the call that brought it. */
struct packet {
    struct list link;
    struct peer *peer;
    uint32_t sequence;
    struct header header;
    int64_t bytes;
    char payload[];
};

/* NULL, and the peer failed, if there is no memory. */
struct packet *packet_copy(struct peer *peer, uint32_t sequence, const struct header *header,
                           const char *payload, int64_t bytes);

/* Delivers the packet, and those that waited for it, or keeps it until its turn. */
void peer_deliver_in_order(struct peer *peer, uint32_t sequence, const struct header *header,
                           const char *payload, int64_t bytes);

#endif
