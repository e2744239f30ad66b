/* The table of peers, and delivery in order. */
#include "transport/peers.h"

#include "util/base.h"
#include "util/stats.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKET_BITS = 10 };

struct transport_client transport_client;
struct peer *all_peers;
static struct peer *buckets[1 << BUCKET_BITS];

void peer_add(struct peer *peer, const struct transport *transport, uint64_t process)
{
    struct peer **bucket = &buckets[hash_bits(process, BUCKET_BITS)];
    peer->transport = transport;
    peer->process = process;
    peer->next_in_bucket = *bucket;
    list_init(&peer->early);
    peer->next = all_peers;
    all_peers = *bucket = peer;
}

struct peer *peer_find(const struct transport *transport, uint64_t process)
{
    struct peer *peer = buckets[hash_bits(process, BUCKET_BITS)];
    while (peer && (peer->process != process || peer->transport != transport))
        peer = peer->next_in_bucket;
    return peer;
}

void peers_free(void)
{
    memset((void *)buckets, 0, sizeof buckets);
    while (all_peers) {
        struct peer *peer = all_peers;
        all_peers = peer->next;
        list_for_each (link, &peer->early)
            free(container_of(link, struct packet, link));
        free(peer);
    }
}

void peer_fail(struct peer *peer, const char *reason)
{
    if (peer->failure)
        return;
    peer->failure = reason;
    if (peer->transport->abandon && !peer->has_left)
        peer->transport->abandon(peer);
    transport_client.fail(peer);
}

struct peer *peer_out_of_memory(void)
{
    static const struct transport none;
    static struct peer peer = {.transport = &none,
                               .max_payload = PAYLOAD_FLOOR,
                               .best_payload = PAYLOAD_FLOOR,
                               .failure = "no memory for the connection"};
    return &peer;
}

struct packet *packet_copy(struct peer *peer, uint32_t sequence, const struct header *header,
                           const char *payload, int64_t bytes)
{
    struct packet *packet = malloc(sizeof *packet + (size_t)bytes);
    if (!packet) {
        peer_fail(peer, "no memory for a packet that came out of order");
        return NULL;
    }
    *packet =
        (struct packet){.peer = peer, .sequence = sequence, .header = *header, .bytes = bytes};
    if (bytes > 0)
        memcpy(packet->payload, payload, (size_t)bytes);
    return packet;
}

static void keep_early(struct packet *packet)
{
    struct peer *peer = packet->peer;
    const uint32_t lead = packet->sequence - peer->next_sequence;
    struct list *before = peer->early.prev;
    while (before != &peer->early &&
           container_of(before, struct packet, link)->sequence - peer->next_sequence > lead)
        before = before->prev;
    list_append(before->next, &packet->link);
    stats[STAT_reordered_packets]++;
}

void peer_deliver_in_order(struct peer *peer, uint32_t sequence, const struct header *header,
                           const char *payload, int64_t bytes)
{
    if (unlikely(sequence != peer->next_sequence)) {
        struct packet *packet = packet_copy(peer, sequence, header, payload, bytes);
        if (packet)
            keep_early(packet);
        return;
    }
    peer->next_sequence++;
    transport_client.arrive(peer, header, payload, bytes);
    list_for_each (link, &peer->early) {
        struct packet *packet = container_of(link, struct packet, link);
        if (packet->sequence != peer->next_sequence)
            break;
        list_remove(link);
        peer->next_sequence++;
        transport_client.arrive(peer, &packet->header, packet->payload, packet->bytes);
        free(packet);
    }
}
