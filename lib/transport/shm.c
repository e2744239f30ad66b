/* The transport inside a node. */

#include "host/collective.h"
#include "host/shared_memory.h"
#include "transport/doorbell.h"
#include "transport/inbox.h"
#include "transport/transport.h"
#include "util/lock.h"
#include "util/settings.h"
#include "util/stats.h"

#include <stdlib.h>

enum { BEST_PAYLOAD = 64 * KIB, SELF_RING = 64 * KIB, MAX_NODE_SIZE = 1 << CELL_WRITER_BITS };

/* A peer keeps the first inbox that it was given, so its packets never overtake each other. */
struct shm_peer {
    struct peer peer;
    struct segment *segment;
    struct inbox_port port;
    int my_index; /* among the writers of its inbox */
};

/* One node's inboxes, or the private one through which this process writes to itself. */
struct segment {
    struct segment *next;
    struct inbox_port port;
    enum statistic statistic;
    struct shared_memory memory;
    int size;
    struct shm_peer *writers[];
};

static struct segment *segments;
static bool out_of_earshot; /* some neighbour cannot ring this process's doorbell */

static void wake_if_due(const struct shm_peer *to)
{
    if (unlikely(to->port.must_wake))
        doorbell_ring(to->peer.process, to->port.inbox->doorbell_key);
}

char *shm_claim(struct peer *peer, const struct header *header, int64_t bytes)
{
    struct shm_peer *to = container_of(peer, struct shm_peer, peer);
    char *payload = inbox_claim(&to->port, bytes, header->flags & HEADER_CAN_WAIT);
    if (unlikely(!payload))
        wake_if_due(to);
    return payload;
}

void shm_commit(struct peer *peer, const struct header *header, int64_t bytes)
{
    struct shm_peer *to = container_of(peer, struct shm_peer, peer);
    inbox_commit(&to->port, to->my_index, header, bytes);
    wake_if_due(to);
}

OUT_OF_LINE static void segment_fail(const struct segment *segment)
{
    for (int i = 0; i < segment->size; i++)
        peer_fail(&segment->writers[i]->peer, "the inbox in shared memory was overwritten");
}

/* The writer of the next packet, or NULL. Any process on the node could change the cell meanwhile,
   so its header is copied. */
static struct peer *segment_peek(const struct segment *segment, struct packet *next)
{
    const struct cell *cell = inbox_peek(&segment->port);
    if (!cell)
        return NULL;
    const uint32_t label = cell->label;
    const uint32_t writer = label >> CELL_BYTES_BITS;
    const uint32_t bytes = label & ((1U << CELL_BYTES_BITS) - 1);
    if (unlikely(writer >= (uint32_t)segment->size || bytes > inbox_max_payload(&segment->port))) {
        segment_fail(segment);
        return NULL;
    }
    *next = (struct packet){cell->header, inbox_payload(&segment->port, cell, bytes), bytes};
    return &segment->writers[writer]->peer;
}

static void segment_pop(struct segment *segment, int64_t bytes)
{
    stats_count(segment->statistic, bytes);
    inbox_pop(&segment->port, (uint32_t)bytes);
}

struct peer *shm_peek(const struct peer *peer, int64_t expected, struct packet *next)
{
    const struct segment *segment = ((const struct shm_peer *)peer)->segment;
    inbox_prefetch(&segment->port, expected);
    return segment_peek(segment, next);
}

void shm_pop(const struct peer *peer, int64_t bytes)
{
    segment_pop(((const struct shm_peer *)peer)->segment, bytes);
}

/* One packet from each only: the next may belong to a receive that the caller is about to post. */
static bool shm_poll(void)
{
    bool moved = false;
    for (struct segment *segment = segments; segment; segment = segment->next) {
        struct packet next;
        struct peer *from = segment_peek(segment, &next);
        if (!from)
            continue;
        transport_client.arrive(from, &next.header, next.payload, next.bytes);
        segment_pop(segment, next.bytes);
        moved = true;
    }
    return moved;
}

static bool shm_listen(bool for_all)
{
    const struct segment *segment = segments;
    while (segment && inbox_listen(&segment->port, for_all))
        segment = segment->next;
    return !segment && !out_of_earshot;
}

static void shm_stop_listening(void)
{
    for (const struct segment *segment = segments; segment; segment = segment->next)
        inbox_stop_listening(&segment->port);
}

static struct shm_peer *peer_obtain(struct segment *segment, const struct share *share,
                                    int64_t ring_size, int my_index)
{
    struct peer *known = peer_find(&shm_transport, share->process);
    if (known)
        return container_of(known, struct shm_peer, peer);
    struct shm_peer *added = calloc(1, sizeof *added);
    if (!added)
        return NULL;
    inbox_open(&added->port, share->base, ring_size);
    added->segment = segment;
    added->my_index = my_index;
    added->peer.max_payload = inbox_max_payload(&added->port);
    added->peer.best_payload = min64(BEST_PAYLOAD, added->peer.max_payload);
    peer_add(&added->peer, &shm_transport, share->process);
    return added;
}

static struct segment *segment_create(int size)
{
    struct segment *segment = calloc(1, sizeof *segment + (size_t)size * sizeof(struct shm_peer *));
    if (segment)
        segment->size = size;
    return segment;
}

/* Starts polling the segment. False if there was no memory for some peer. */
static bool segment_add(struct segment *segment, const struct share shares[], int rank,
                        int64_t ring_size)
{
    const int size = segment->size;
    bool whole = true;
    for (int i = 0; i < size; i++) {
        segment->writers[i] = peer_obtain(segment, &shares[i], ring_size, rank);
        whole = whole && segment->writers[i];
    }
    if (!whole)
        segment->size = 0;
    inbox_open(&segment->port, shares[rank].base, ring_size);
    segment->port.inbox->doorbell_key = doorbell_key;
    segment->next = segments;
    segments = segment;
    return whole;
}

static void link_self(void)
{
    const struct share share = {
        .process = this_process,
        .base = aligned_alloc(alignof(struct inbox), (size_t)inbox_footprint(SELF_RING))};
    struct segment *segment = segment_create(1);
    if (!share.base || !segment) {
        free(share.base);
        free(segment);
        return;
    }
    inbox_init(share.base, SELF_RING);
    segment->statistic = STAT_self_packets;
    segment_add(segment, &share, 0, SELF_RING);
}

struct peer *shm_peer(uint64_t process)
{
    if (process == this_process && !peer_find(&shm_transport, process))
        link_self();
    return peer_find(&shm_transport, process);
}

/* Halves the ring until shared memory has room for it. */
static int memory_create(MPI_Comm node, int64_t *ring_size, struct shared_memory *memory)
{
    int code;
    while ((code = shared_memory_create(node, this_process, inbox_footprint(*ring_size), memory)) ==
               MPI_ERR_NO_MEM &&
           *ring_size > INBOX_SIZE_MIN)
        *ring_size /= 2;
    return code;
}

static int link_node(MPI_Comm node, int size, int64_t ring_size)
{
    struct segment *segment = segment_create(size);
    int code = collective_agree_allocated(segment, "the node's table of peers", node);
    if (code == MPI_SUCCESS)
        code = memory_create(node, &ring_size, &segment->memory);
    if (code != MPI_SUCCESS) {
        free(segment);
        return code;
    }
    const struct shared_memory *memory = &segment->memory;
    bool all_can_ring = true;
    for (int i = 0; i < size; i++)
        all_can_ring = all_can_ring && doorbell_reaches(memory->shares[i].process);
    segment->statistic = STAT_shm_packets;

    /* The pages start as zeros, which is an empty inbox. */
    lock_acquire();
    out_of_earshot = out_of_earshot || !all_can_ring;
    stats[STAT_shared_memory_bytes] += inbox_footprint(ring_size);
    const bool whole = segment_add(segment, memory->shares, memory->rank, ring_size);
    lock_release();
    return whole ? MPI_SUCCESS : error_no_memory("the node's peers");
}

/* Later inboxes shrink, so that the first three stay within seven quarters of the first. */
static int64_t next_ring_size(void)
{
    int64_t size = INT64_C(1) << (63 - __builtin_clzll((uint64_t)settings.inbox_size));
    for (const struct segment *segment = segments; segment; segment = segment->next)
        size /= segment->memory.shares ? 2 : 1;
    return max64(size, INBOX_SIZE_MIN);
}

static void segment_free(struct segment **place)
{
    struct segment *segment = *place;
    *place = segment->next;
    if (segment->memory.shares)
        shared_memory_free(&segment->memory);
    else
        free(segment->port.inbox);
    free(segment);
}

/* A process that spawns one worker after another would otherwise keep an inbox for each. */
static void free_deserted_segments(void)
{
    for (struct segment **place = &segments; *place;) {
        const struct segment *segment = *place;
        int departed = 0;
        for (int i = 0; i < segment->size; i++)
            departed += segment->writers[i]->peer.has_left && segment->writers[i]->peer.failure;
        if (departed > 0 && departed == segment->size - 1) {
            stats[STAT_shared_memory_bytes] -= inbox_footprint(segment->port.ring_size);
            segment_free(place);
        } else {
            place = &(*place)->next;
        }
    }
}

int shm_link(MPI_Comm node)
{
    int size;
    TRY_MPI(MPI_Comm_size(node, &size));
    if (size > MAX_NODE_SIZE)
        return error_set(MPI_ERR_OTHER, "%d ranks share a node, and the limit is %d", size,
                         MAX_NODE_SIZE);
    uint64_t processes[MAX_NODE_SIZE];
    TRY(collective_allgather(&this_process, processes, sizeof this_process, node));
    lock_acquire();
    free_deserted_segments();
    /* Its own link comes first, so that this process never writes to itself through the node's. */
    int64_t least[] = {true, next_ring_size(), shm_peer(this_process) != NULL};
    for (int i = 0; i < size; i++)
        least[0] = least[0] && peer_find(&shm_transport, processes[i]);
    lock_release();
    TRY(collective_allreduce(least, COUNT_OF(least), MPI_INT64_T, MPI_MIN, node));
    if (!least[2])
        return error_no_memory("some rank's link to itself");
    const bool all_linked = least[0];
    return all_linked ? MPI_SUCCESS : link_node(node, size, least[1]);
}

static void shm_stop(void)
{
    while (segments)
        segment_free(&segments);
}

struct transport shm_transport = {.claim = shm_claim,
                                  .commit = shm_commit,
                                  .peek = shm_peek,
                                  .pop = shm_pop,
                                  .poll = shm_poll,
                                  .listen = shm_listen,
                                  .stop_listening = shm_stop_listening,
                                  .stop = shm_stop,
                                  .shares_memory = true};
