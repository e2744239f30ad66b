/* The engine's packets. All ranks of a job run one version, so the format is free to change. */
#ifndef ACCRUE_ENGINE_PACKET_H
#define ACCRUE_ENGINE_PACKET_H

#include "data/source.h"
#include "transport/transport.h"

enum packet_kind {
    /* A message's envelope: channel, rank, tag, its length in `value`, and a `handle` unless the
       message is pushed and all here. The payload is its first bytes. It can wait if the sender
       pushes all of it, and so needs no grant. */
    PACKET_START = 1,
    /* More of message `handle`, from offset `value`. */
    PACKET_DATA,
    /* The receiver of message `handle` takes its first `value` bytes, or GRANT_NEVER. */
    PACKET_GRANT,
    /* `value` bytes of credit come back. */
    PACKET_CREDIT,
    /* For the channel's service. */
    PACKET_SERVICE,
    /* The sender is finishing, or has heard that the receiver is: nothing more follows. */
    PACKET_GOODBYE,
    /* The sender has reached the round of the last barrier whose distance is `value`. */
    PACKET_FINALE,
    /* Probe number `value` of process `channel` has come `spare` steps, the last along send
       `handle` if `flags` is set. See stall.c. */
    PACKET_PROBE,
    /* The sender has up to `value` bytes of receives pending, which it may leave alone. See
       unattended.c. */
    PACKET_AWAY,
};

/* The message's channel is closed. Its sender takes back the credit that it spent. */
enum { GRANT_NEVER = -1 };

enum start_flags {
    /* The sender spent credit, and sends up to the channel's push limit without a grant. */
    START_PUSHED = 1,
    /* The payload is a region_address. The receiver reads from there, then grants the whole. */
    START_DIRECT = 2,
};

/* What a pushed message costs in credit beyond its bytes: its record at the receiver. */
enum { MESSAGE_COST = 256 };

static inline bool peer_takes_zcopy(const struct peer *peer, int64_t bytes)
{
    return peer->zcopy_over > 0 && bytes > peer->zcopy_over;
}

/* The one way to send a packet. Its payload is the next `bytes` of `source`, which may be NULL if
   there are none. With `zcopy` they may be read later, where they lie. False if there is no room
   now, or the peer has failed. */
static inline bool packet_post(struct peer *peer, const struct header *header,
                               struct source *source, int64_t bytes, struct zcopy *zcopy)
{
    if (unlikely(peer->failure))
        return false;
    const char *block = zcopy && peer_takes_zcopy(peer, bytes) ? source_peek(source, bytes) : NULL;
    if (block) {
        if (!peer->transport->send_zcopy(peer, header, block, bytes, zcopy))
            return false;
        source_skip(source, bytes);
        return true;
    }
    char *payload = TRANSPORT_CALL(claim, peer, header, bytes);
    if (unlikely(!payload))
        return false;
    if (bytes > 0)
        source_read(source, payload, bytes);
    TRANSPORT_CALL(commit, peer, header, bytes);
    return true;
}

static inline bool packet_post_header(struct peer *peer, struct header header)
{
    return packet_post(peer, &header, NULL, 0, NULL);
}

/* Checks a packet and hands it on by kind. */
void packet_arrive(struct peer *peer, const struct header *header, const char *payload,
                   int64_t bytes);

static inline void packet_refuse(struct peer *peer)
{
    peer_fail(peer, "it sent a malformed packet");
}

#endif
