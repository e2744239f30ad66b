/* The test transport. */
#include "transport/chaos.h"

#include "transport/peers.h"

#include <stdlib.h>

static struct packet *held[16];
static int held_count;

static int64_t random_below(int64_t bound)
{
    static uint64_t draws;
    const uint64_t mixed = hash_bits(++draws + ((uint64_t)settings.chaos << 32), 64);
    return (int64_t)(hash_bits(mixed ^ mixed >> 29, 40) % (uint64_t)bound);
}

OUT_OF_LINE bool chaos_refuses(void)
{
    return random_below(8) == 0;
}

int64_t chaos_split(int64_t bytes)
{
    return bytes > 1 && random_below(2) ? 1 + random_below(bytes) : bytes;
}

static void release_one(void)
{
    const int64_t index = random_below(held_count);
    struct packet *packet = held[index];
    held[index] = held[--held_count];
    peer_deliver_in_order(packet->peer, packet->sequence, &packet->header, packet->payload,
                          packet->bytes);
    free(packet);
}

OUT_OF_LINE void chaos_hold(struct peer *peer, uint32_t sequence, const struct header *header,
                            const char *payload, int64_t bytes)
{
    if (held_count == COUNT_OF(held))
        release_one();
    struct packet *packet = packet_copy(peer, sequence, header, payload, bytes);
    if (packet)
        held[held_count++] = packet;
}

OUT_OF_LINE bool chaos_poll(void)
{
    if (held_count == 0)
        return false;
    if (random_below(4) == 0)
        release_one();
    return true;
}

bool chaos_is_holding(void)
{
    return held_count > 0;
}

void chaos_stop(void)
{
    while (held_count > 0)
        free(held[--held_count]);
}
