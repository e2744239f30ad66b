/* A broken connection is an error that names the peer, and harms nothing else. Three ranks. */
#include "support.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

enum { DESCRIPTORS = 1024, VICTIM = 1 };

static bool is_connected_over_ip(int descriptor)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    return getpeername(descriptor, (struct sockaddr *)&address, &length) == 0 &&
           (address.ss_family == AF_INET || address.ss_family == AF_INET6);
}

/* Shuts down this process's own connections, other than those it had before the engine started. */
static void break_connections(const bool spared[DESCRIPTORS])
{
    int broken = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        if (!spared[descriptor] && is_connected_over_ip(descriptor))
            broken += shutdown(descriptor, SHUT_RDWR) == 0;
    EXPECT(broken > 0);
}

static void exchange_with(int peer)
{
    uint64_t item = 1;
    EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, peer, 0, &item, 1, ITEM, MPI_SUM,
                                       peer, 0, harness_comm(), MPI_STATUS_IGNORE));
    EXPECT(item == 2);
}

static void lose_peer(int peer, const bool spared[DESCRIPTORS])
{
    MPI_Comm comm = harness_comm();
    const int64_t count = long_length();
    uint64_t *sent = items_new(count, 1);
    uint64_t *held = items_new(count, 7);
    Accrue_Request requests[2];
    exchange_with(peer);
    EXPECT_OK(MPIX_Irecv_accumulate(held, count, ITEM, MPI_SUM, peer, 1, comm, &requests[0]));
    EXPECT_OK(MPIX_Isend_accumulate(sent, count, ITEM, peer, 2, comm, &requests[1]));
    MPI_Sendrecv(NULL, 0, ITEM, peer, 0, NULL, 0, ITEM, peer, 0, comm, MPI_STATUS_IGNORE);
    if (harness.rank == VICTIM)
        break_connections(spared);

    char name[32];
    snprintf(name, sizeof name, "rank %d", peer);
    EXPECT_ERROR(Accrue_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_ERR_OTHER, name);
    EXPECT_ERROR(Accrue_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_ERR_OTHER, name);
    EXPECT_ERROR(MPIX_Send_accumulate(sent, 1, ITEM, peer, 3, comm), MPI_ERR_OTHER, name);
    EXPECT_ERROR(MPIX_Recv_accumulate(held, 1, ITEM, MPI_SUM, peer, 3, comm, MPI_STATUS_IGNORE),
                 MPI_ERR_OTHER, name);
    EXPECT_ITEMS(held, count, 7);
    free(sent);
    free(held);
}

static void a_broken_connection_fails_its_operations_by_name(void)
{
    bool spared[DESCRIPTORS];
    if (harness.carried) {
        harness_skip("the connections are the host MPI's");
        return;
    }
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        spared[descriptor] = is_connected_over_ip(descriptor);
    harness_comm();
    if (harness.rank != 2)
        lose_peer(harness.rank == VICTIM ? 0 : VICTIM, spared);
    if (harness.rank != VICTIM)
        exchange_with(2 - harness.rank);
    ring_exchange(MPI_COMM_WORLD, long_length());
}

HARNESS_MAIN("3 tcp, 3 nodes multiple", TEST(a_broken_connection_fails_its_operations_by_name))
