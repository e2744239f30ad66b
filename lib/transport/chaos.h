/* The test transport: under ACCRUE_CHAOS it delays, splits and reorders what the real ones carry.
 */
#ifndef ACCRUE_TRANSPORT_CHAOS_H
#define ACCRUE_TRANSPORT_CHAOS_H

#include "transport/transport.h"
#include "util/base.h"
#include "util/settings.h"

static inline bool chaos_is_on(void)
{
    return unlikely(settings.chaos != 0);
}

/* Whether to pretend that there is no room for a packet. */
bool chaos_refuses(void);

/* A payload length from 1 to `bytes`. */
int64_t chaos_split(int64_t bytes);

/* Keeps an arrival, for chaos_poll to deliver late and out of turn. */
void chaos_hold(struct peer *peer, uint32_t sequence, const struct header *header,
                const char *payload, int64_t bytes);
bool chaos_poll(void);
bool chaos_is_holding(void);
void chaos_stop(void);

#endif
