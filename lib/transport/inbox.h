/* An inbox is a queue in shared memory that any process on the node writes and its owner reads.
 *
 * Each packet takes one cell, a cache line that holds its header, its flag and a tiny payload. A
 * longer payload takes the next stretch of a ring. One compare-and-swap on `tail` claims both, and
 * tells the writer whether the owner's helper thread is asleep. */
#ifndef ACCRUE_TRANSPORT_INBOX_H
#define ACCRUE_TRANSPORT_INBOX_H

#include "transport/transport.h"
#include "util/base.h"

#include <stdalign.h>
#include <stdatomic.h>

enum { CELL_PAYLOAD = 24, CELL_WRITER_BITS = 12, CELL_BYTES_BITS = 32 - CELL_WRITER_BITS };

struct cell {
    alignas(CACHE_LINE) atomic_uint stamp; /* its position, once the packet is whole */
    uint32_t label;                        /* the writer's index, above the payload's length */
    struct header header;
    char payload[CELL_PAYLOAD];
};

/* Two lines apart, because processors fetch lines in pairs. */
struct inbox {
    alignas(2 * CACHE_LINE) atomic_uint_least64_t tail;
    alignas(2 * CACHE_LINE) atomic_uint_least64_t head;
    atomic_uint_least64_t doorbell_key;
    alignas(2 * CACHE_LINE) struct cell cells[];
};

/* Both parts wrap. `cell` counts in fours, which leaves a tail's lowest bits for the sleep flags.
 */
struct position {
    uint32_t cell, ring;
};

/* One process's private handle on an inbox, as a writer or as the owner. */
struct inbox_port {
    struct inbox *inbox;
    char *ring;
    uint32_t ring_size, cell_count;
    struct position head; /* the owner's own; a writer's last sight of it */
    uint32_t claimed;     /* a writer's cell, between claim and commit */
    bool must_wake;
    char tiny[CELL_PAYLOAD];
};

/* `ring_size` is a power of two. The memory is aligned as an inbox is. */
int64_t inbox_footprint(int64_t ring_size);
void inbox_init(char *memory, int64_t ring_size);
void inbox_open(struct inbox_port *port, char *memory, int64_t ring_size);
int64_t inbox_max_payload(const struct inbox_port *port);

/* NULL if it is full. Either way `must_wake` then says whether the owner is to be woken, which for
   a packet is after its commit. */
char *inbox_claim(struct inbox_port *port, int64_t bytes, bool can_wait);
void inbox_commit(struct inbox_port *port, int writer, const struct header *header, int64_t bytes);

/* The next packet, or NULL. Its payload stays in place until it is popped. */
const struct cell *inbox_peek(const struct inbox_port *port);
const char *inbox_payload(const struct inbox_port *port, const struct cell *cell, uint32_t bytes);
void inbox_pop(struct inbox_port *port, uint32_t bytes);

/* Fetches the start of the next payload along with its cell, which saves a trip between cores. */
void inbox_prefetch(const struct inbox_port *port, int64_t expected);

/* Sets a sleep flag, unless a packet is there or on its way. */
bool inbox_listen(const struct inbox_port *port, bool for_all);
void inbox_stop_listening(const struct inbox_port *port);

#endif
