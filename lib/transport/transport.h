/* A transport moves packets between processes, in order for each peer. Under the lock. */
#ifndef ACCRUE_TRANSPORT_TRANSPORT_H
#define ACCRUE_TRANSPORT_TRANSPORT_H

#include "util/list.h"

#include <stdint.h>

/* Transports carry it unread. Each packet kind says what its fields mean. */
struct header {
    uint8_t kind;
    uint8_t flags;
    uint16_t spare;
    int32_t rank; /* the sender's, in the channel's team */
    uint64_t channel;
    int32_t tag;
    uint32_t handle;
    int64_t value;
};

/* Every peer's max_payload is at least this. */
enum { PAYLOAD_FLOOR = 2048 };

/* Another process, or this one, as reached through one transport. Lives until MPI_Finalize. */
struct peer {
    int64_t max_payload; /* of one packet */
    int64_t best_payload;
    const char *failure; /* why nothing more can be sent or received, or NULL */
};

/* Room for one packet's payload, or NULL if there is none now. Fill it and commit it at once,
   without giving up the lock. The receiver may get the payload at any alignment. */
char *peer_claim(struct peer *peer, int64_t bytes);
void peer_commit(struct peer *peer, const struct header *header, int64_t bytes);

/* Gives the peer up. Everything that waits for it fails with `reason`, a constant string. */
void peer_fail(struct peer *peer, const char *reason);

#endif
