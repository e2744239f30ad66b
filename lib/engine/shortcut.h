/* Shortcuts for a message that fits in one packet, whose bookkeeping would cost more than its trip.
 *
 * They use the ordinary packets, and refuse whenever anything is queued that they could overtake,
 * so the other side never knows. On a refusal, use a send or a receive. Between engine_enter and
 * engine_leave. */
#ifndef ACCRUE_ENGINE_SHORTCUT_H
#define ACCRUE_ENGINE_SHORTCUT_H

#include "engine/channel.h"

/* Room for the whole message, or NULL. Fill it and commit it at once: the send is then complete.
   `block` is where the message lies, if it is one block. */
char *shortcut_claim(struct channel *channel, int rank, const char *block, int64_t bytes);
void shortcut_commit(struct channel *channel, int rank, int tag, int64_t bytes);

/* Waits a moment for the next packet on this node to be a whole message from `rank` with `tag`, of
   `bytes` at most. Gives it in place, or NULL. Use it, then pop it, without giving up the lock. */
const char *shortcut_peek(struct channel *channel, int rank, int tag, int64_t *bytes);
void shortcut_pop(struct channel *channel, int rank, int64_t bytes);

#endif
