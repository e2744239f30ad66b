/* An inbox: many writers, one reader, no locks. */
#include "transport/inbox.h"

#include "util/outbound.h"

#include <assert.h>
#include <string.h>

/* A writer wakes the owner from the first for any packet, and from the second for one that cannot
 * wait. */
enum { ASLEEP = 1, DOZING = 2, SLEEP_FLAGS = ASLEEP | DOZING };

enum { CELL_STEP = 4, RING_BYTES_PER_CELL = 512, SHORT_PAYLOAD = 4 * CACHE_LINE };

static_assert(sizeof(struct cell) == CACHE_LINE, "a cell is one line");
static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics must work between processes");

static uint64_t position_pack(struct position position)
{
    return (uint64_t)position.ring << 32 | position.cell;
}

static struct position position_unpack(uint64_t word)
{
    return (struct position){(uint32_t)word & ~(uint32_t)SLEEP_FLAGS, (uint32_t)(word >> 32)};
}

int64_t inbox_footprint(int64_t ring_size)
{
    return (int64_t)sizeof(struct inbox) + ring_size / RING_BYTES_PER_CELL * CACHE_LINE + ring_size;
}

void inbox_init(char *memory, int64_t ring_size)
{
    memset(memory, 0, (size_t)(inbox_footprint(ring_size) - ring_size));
}

void inbox_open(struct inbox_port *port, char *memory, int64_t ring_size)
{
    *port = (struct inbox_port){.inbox = (struct inbox *)(void *)memory,
                                .ring = memory + inbox_footprint(ring_size) - ring_size,
                                .ring_size = (uint32_t)ring_size,
                                .cell_count = (uint32_t)ring_size / RING_BYTES_PER_CELL};
}

int64_t inbox_max_payload(const struct inbox_port *port)
{
    return min64(port->ring_size / 4, 1 << (CELL_BYTES_BITS - 1));
}

static struct cell *cell_at(const struct inbox_port *port, uint32_t cell)
{
    return &port->inbox->cells[cell / CELL_STEP & (port->cell_count - 1)];
}

/* Never zero, which is what a fresh cell holds. */
static uint32_t stamp_of(uint32_t cell)
{
    return cell + 1;
}

/* Where a payload that comes at `ring` starts: one that would wrap skips to the ring's start. */
static uint32_t payload_start(const struct inbox_port *port, uint32_t ring, uint32_t bytes)
{
    const uint32_t room = port->ring_size - (ring & (port->ring_size - 1));
    return bytes > room ? ring + room : ring;
}

static char *payload_at(const struct inbox_port *port, uint32_t ring, uint32_t bytes)
{
    return port->ring + (payload_start(port, ring, bytes) & (port->ring_size - 1));
}

static struct position position_after(const struct inbox_port *port, struct position position,
                                      uint32_t bytes)
{
    position.cell += CELL_STEP;
    if (bytes > CELL_PAYLOAD)
        position.ring =
            payload_start(port, position.ring, bytes) + (uint32_t)round_up(bytes, CACHE_LINE);
    return position;
}

static bool fits(const struct inbox_port *port, struct position end)
{
    return end.cell - port->head.cell <= port->cell_count * CELL_STEP &&
           end.ring - port->head.ring <= port->ring_size;
}

/* Each claim waits for the stores before it, so a burst of short packets would pay for every line
   in turn. This takes lines that are far enough ahead for the owner not to be polling them. */
static void own_lines_ahead(const struct inbox_port *port, struct position end, int64_t bytes)
{
    enum { AHEAD = 8 };
    outbound_prefetch(cell_at(port, end.cell + AHEAD * CELL_STEP));
    if (bytes <= CELL_PAYLOAD || bytes > SHORT_PAYLOAD)
        return;
    for (uint32_t at = 0; at < bytes; at += CACHE_LINE)
        outbound_prefetch(port->ring +
                          ((end.ring + AHEAD * CACHE_LINE + at) & (port->ring_size - 1)));
}

char *inbox_claim(struct inbox_port *port, int64_t bytes, bool can_wait)
{
    const uint64_t kept_flag = can_wait ? DOZING : 0;
    struct inbox *inbox = port->inbox;
    uint64_t tail = atomic_load_explicit(&inbox->tail, memory_order_relaxed);
    struct position start;
    struct position end;
    do {
        start = position_unpack(tail);
        end = position_after(port, start, (uint32_t)bytes);
        /* Positions wrap, so an old sight of the head counts only if no one else wrote since. */
        if (unlikely(start.cell != port->claimed + CELL_STEP || !fits(port, end))) {
            /* Acquire: the owner has finished reading what lies before its head. */
            port->head = position_unpack(atomic_load_explicit(&inbox->head, memory_order_acquire));
            if (!fits(port, end)) {
                port->must_wake =
                    (tail & DOZING) && atomic_fetch_and(&inbox->tail, ~(uint64_t)DOZING) & DOZING;
                return NULL;
            }
        }
    } while (!atomic_compare_exchange_weak_explicit(&inbox->tail, &tail,
                                                    position_pack(end) | (tail & kept_flag),
                                                    memory_order_relaxed, memory_order_relaxed));
    port->claimed = start.cell;
    port->must_wake = tail & SLEEP_FLAGS & ~kept_flag;
    own_lines_ahead(port, end, bytes);
    /* A tiny payload waits aside, so that the line which the owner polls is written in one go. */
    return bytes > CELL_PAYLOAD ? payload_at(port, start.ring, (uint32_t)bytes) : port->tiny;
}

void inbox_commit(struct inbox_port *port, int writer, const struct header *header, int64_t bytes)
{
    struct cell *cell = cell_at(port, port->claimed);
    cell->label = (uint32_t)writer << CELL_BYTES_BITS | (uint32_t)bytes;
    cell->header = *header;
    memcpy(cell->payload, port->tiny, CELL_PAYLOAD);
    atomic_store_explicit(&cell->stamp, stamp_of(port->claimed), memory_order_release);
}

const struct cell *inbox_peek(const struct inbox_port *port)
{
    const struct cell *cell = cell_at(port, port->head.cell);
    const uint32_t stamp = atomic_load_explicit(&cell->stamp, memory_order_acquire);
    return stamp == stamp_of(port->head.cell) ? cell : NULL;
}

const char *inbox_payload(const struct inbox_port *port, const struct cell *cell, uint32_t bytes)
{
    return bytes > CELL_PAYLOAD ? payload_at(port, port->head.ring, bytes) : cell->payload;
}

/* Only a few lines: polling more takes them away from a writer that is still filling them. */
void inbox_prefetch(const struct inbox_port *port, int64_t expected)
{
    const uint32_t bytes = (uint32_t)min64(expected, SHORT_PAYLOAD);
    if (bytes <= CELL_PAYLOAD)
        return;
    const char *payload = payload_at(port, port->head.ring, bytes);
    for (uint32_t at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch(payload + at);
}

void inbox_pop(struct inbox_port *port, uint32_t bytes)
{
    port->head = position_after(port, port->head, bytes);
    atomic_store_explicit(&port->inbox->head, position_pack(port->head), memory_order_release);
}

bool inbox_listen(const struct inbox_port *port, bool for_all)
{
    uint64_t empty = position_pack(port->head);
    return atomic_compare_exchange_strong(&port->inbox->tail, &empty,
                                          empty | (for_all ? ASLEEP : DOZING));
}

void inbox_stop_listening(const struct inbox_port *port)
{
    atomic_fetch_and(&port->inbox->tail, ~(uint64_t)SLEEP_FLAGS);
}
