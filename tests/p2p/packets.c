/* A malformed header is refused before it indexes memory. A refusal ends a link for good, so each
 * rank of a ring forges a different packet for the next, through the library's insides. */
#include "support.h"

#include "engine/channel.h"
#include "engine/comm.h"
#include "engine/packet.h"
#include "engine/progress.h"

#include <stdio.h>
#include <string.h>

enum { ROOM = 8, ROOM_BYTES = ROOM * 8, FORGED_MAX = 2 * ROOM_BYTES };

static const struct forgery {
    const char *what;
    struct header header; /* `rank` is added to the sender's */
    int64_t bytes;
    bool after_sound_start; /* of a pushed message that fills the receive, with handle 0 */
} forgeries[] = {
    {"no such kind", {.kind = 200}, 0, false},
    {"rank too high", {.kind = PACKET_START, .flags = START_PUSHED, .rank = 1 << 28}, 0, false},
    {"rank below zero", {.kind = PACKET_START, .flags = START_PUSHED, .rank = -1000}, 0, false},
    {"length below zero", {.kind = PACKET_START, .flags = START_PUSHED, .value = -8}, 0, false},
    {"payload beyond the length",
     {.kind = PACKET_START, .flags = START_PUSHED, .value = 8},
     FORGED_MAX,
     false},
    {"handle out of range", {.kind = PACKET_START, .handle = UINT32_MAX, .value = 8}, 0, false},
    {"no such region", {.kind = PACKET_START, .flags = START_DIRECT, .value = 8}, 16, false},
    {"data before the start", {.kind = PACKET_DATA, .value = -64}, 8, true},
    {"data beyond the end", {.kind = PACKET_DATA}, FORGED_MAX, true},
    {"grant for no send", {.kind = PACKET_GRANT, .handle = 1 << 30, .value = 8}, 0, false},
    {"credit never spent", {.kind = PACKET_CREDIT, .value = INT64_MAX}, 0, false},
};

static void inject(struct channel *channel, struct header header, int64_t bytes)
{
    header.rank += harness.rank;
    header.channel = channel->id;
    engine_enter();
    struct peer *peer = channel_peer(channel, next_rank());
    char payload[FORGED_MAX];
    struct source source;
    source_init_block(&source, memset(payload, 1, sizeof payload), bytes);
    while (!packet_post(peer, &header, &source, bytes, NULL))
        engine_progress();
    engine_leave();
}

static void forge(const struct forgery *forgery)
{
    const struct header start = {.kind = PACKET_START, .flags = START_PUSHED, .value = ROOM_BYTES};
    struct communicator *communicator = NULL;
    if (!EXPECT_OK(communicator_get(harness_comm(), &communicator)))
        return;
    if (forgery->after_sound_start)
        inject(communicator->channel, start, 0);
    inject(communicator->channel, forgery->header, forgery->bytes);
}

static void malformed_packets_fail_their_sender_and_change_nothing(void)
{
    if (!EXPECT_EQ(harness.size, LENGTH_OF(forgeries)))
        return;
    harness_note("%s", forgeries[previous_rank()].what);
    ring_exchange(harness_comm(), 1);
    harness_barrier();
    uint64_t array[5 * ROOM];
    items_fill(array, LENGTH_OF(array), 7);
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    EXPECT_OK(MPIX_Irecv_accumulate(array + 2 * ROOM, ROOM, ITEM, MPI_SUM, previous_rank(), 0,
                                    harness_comm(), &request));
    harness_barrier();
    forge(&forgeries[harness.rank]);

    char name[32];
    snprintf(name, sizeof name, "rank %d", previous_rank());
    EXPECT_ERROR(Accrue_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_OTHER, name);
    EXPECT(strstr(Accrue_Last_error(), "malformed"));
    EXPECT_ITEMS(array, LENGTH_OF(array), 7);
}

HARNESS_MAIN("11 shm, 11 tcp", TEST(malformed_packets_fail_their_sender_and_change_nothing))
