/* A wait for a message that went the other way says so once, and a slow peer is left in peace.
 * Three pairs of ranks stall at the same time, each in its own way. */
#include "support.h"

#include <stdio.h>
#include <string.h>

enum pair { PLAIN_SEND, PLAIN_RECEIVE, ONLY_SLOW };
enum { TAG = 4711 };

/* Two periods of ACCRUE_STALL_WARNING, so that a repeat would show. */
static const double STALL_SECONDS = 2.5;

static void send_late(uint64_t *items, int peer, bool plainly_first)
{
    if (plainly_first)
        EXPECT_OK(MPI_Send(items, 1, ITEM, peer, TAG, harness_comm()));
    harness_sleep(STALL_SECONDS);
    EXPECT_OK(MPIX_Send_accumulate(items, 1, ITEM, peer, TAG, harness_comm()));
}

static void receive_at_once(uint64_t *items, int peer, bool plainly_later)
{
    EXPECT_OK(MPIX_Recv_accumulate(items, 1, ITEM, MPI_SUM, peer, TAG, harness_comm(),
                                   MPI_STATUS_IGNORE));
    EXPECT_ITEMS(items, 1, 2);
    if (plainly_later)
        EXPECT_OK(MPI_Recv(items, 1, ITEM, peer, TAG, harness_comm(), MPI_STATUS_IGNORE));
}

static void receive_plainly_then_late(uint64_t *items, int peer)
{
    MPI_Request plain = MPI_REQUEST_NULL;
    MPI_Irecv(items, (int)long_length(), ITEM, peer, TAG, harness_comm(), &plain);
    harness_sleep(STALL_SECONDS);
    MPI_Cancel(&plain);
    MPI_Wait(&plain, MPI_STATUS_IGNORE);
    EXPECT_OK(MPIX_Recv_accumulate(items, long_length(), ITEM, MPI_SUM, peer, TAG, harness_comm(),
                                   MPI_STATUS_IGNORE));
    EXPECT_ITEMS(items, long_length(), 2);
}

static void a_mismatched_pair_is_explained_once_with_peer_and_tag(void)
{
    MPI_Comm comm = harness_comm();
    const enum pair pair = harness.rank / 2;
    const int peer = harness.rank ^ 1;
    const bool sends = harness.rank % 2;
    uint64_t *items = items_new(long_length(), 1);
    harness_barrier();
    capture_begin();
    if (pair == PLAIN_RECEIVE && sends)
        EXPECT_OK(MPIX_Send_accumulate(items, long_length(), ITEM, peer, TAG, comm));
    else if (pair == PLAIN_RECEIVE)
        receive_plainly_then_late(items, peer);
    else if (sends)
        send_late(items, peer, pair == PLAIN_SEND);
    else
        receive_at_once(items, peer, pair == PLAIN_SEND);
    const char *said = capture_end();

    /* A plain receive looks just like a late one. ACCRUE_CHECK reports both. */
    const int explanations = pair == PLAIN_SEND && !sends;
    char rank[32];
    snprintf(rank, sizeof rank, "rank %d", peer);
    EXPECT_EQ(count_occurrences(said, "accrue:"), explanations);
    if (explanations > 0)
        EXPECT(strstr(said, rank) && strstr(said, "4711"));
    free(items);
}

HARNESS_MAIN("6 shm ACCRUE_STALL_WARNING=1, 6 tcp ACCRUE_STALL_WARNING=1 large",
             TEST(a_mismatched_pair_is_explained_once_with_peer_and_tag),
             LARGE_TEST(a_mismatched_pair_is_explained_once_with_peer_and_tag))
