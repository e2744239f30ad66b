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

/* Counts the packets that a transport is still reading from the caller's memory. */
struct loan {
    int count;
    void (*returned)(struct loan *loan); /* runs in a poll, when count falls to zero; optional */
};

struct peer;

struct transport {
    char *(*claim)(struct peer *peer, int64_t bytes);
    void (*commit)(struct peer *peer, const struct header *header, int64_t bytes);
    bool (*lend)(struct peer *peer, const struct header *header, const char *data, int64_t bytes,
                 struct loan *loan);
    void (*abandon)(struct peer *peer); /* lets the other side know of a failure; optional */
    bool shares_memory;
};

/* Another process, or this one, as reached through one transport. Lives until MPI_Finalize. */
struct peer {
    const struct transport *transport;
    struct flow *flow;    /* the engine's */
    int64_t max_payload;  /* of one packet */
    int64_t best_payload; /* for a long stream */
    int64_t lend_over;    /* a longer payload is better lent than copied; 0 for none */
    bool has_left;        /* it said that it was finishing, so a failure is no fault */
    const char *failure;  /* why nothing more can be sent or received, or NULL */
    uint64_t process;     /* unique among all processes */
    struct peer *next, *next_in_bucket;
    uint32_t next_sequence; /* of the packet to deliver next */
    struct list early;      /* packets that overtook it, by sequence */
};

/* What the layer above does with events. Both may run inside any transport call. */
struct transport_client {
    void (*arrive)(struct peer *peer, const struct header *header, const char *payload,
                   int64_t bytes);
    void (*fail)(struct peer *peer);
};

extern struct transport_client transport_client;

/* Every peer, by `next`. */
extern struct peer *all_peers;

/* This process's identity, once transports_start has succeeded. */
extern uint64_t this_process;

/* Room for one packet's payload, or NULL if there is none now. Fill it and commit it at once,
   without giving up the lock. The receiver may get the payload at any alignment. */
char *peer_claim(struct peer *peer, int64_t bytes);

static inline void peer_commit(struct peer *peer, const struct header *header, int64_t bytes)
{
    peer->transport->commit(peer, header, bytes);
}

/* Whether a payload of this size is better lent than copied. */
static inline bool peer_borrows(const struct peer *peer, int64_t bytes)
{
    return peer->lend_over > 0 && bytes > peer->lend_over;
}

/* If peer_borrows: sends `data` from where it lies, which must stay unchanged until loan->count is
   zero again, also after a failure. False if there is no room now. */
static inline bool peer_lend(struct peer *peer, const struct header *header, const char *data,
                             int64_t bytes, struct loan *loan)
{
    return !peer->failure && peer->transport->lend(peer, header, data, bytes, loan);
}

/* Gives the peer up. Everything that waits for it fails with `reason`, a constant string. */
void peer_fail(struct peer *peer, const char *reason);

/* A peer that has always failed, to stand in where there was no memory for a real one. */
struct peer *peer_out_of_memory(void);

/* `watch_fd` is an epoll set, which becomes readable when a packet comes while listening. */
int transports_start(int watch_fd);
void transports_stop(void);

/* Delivers some arrivals. True if anything moved. */
bool transports_poll(void);

/* Asks for the next arrival to wake `watch_fd`. False, and nothing asked, if polling must go on. */
bool transports_listen(void);
void transports_stop_listening(void);

/* Some packet will not get to its receiver unless this process polls. */
bool transports_are_busy(void);

#endif
