/* ACCRUE_CHECK names what a program does wrong, and nothing that it does right. Two ranks. */
#include "support.h"

#include <string.h>

static void expect_reports(int count, const char *words)
{
    const char *said = capture_end();
    EXPECT_EQ(count_occurrences(said, "ACCRUE_CHECK"), count);
    EXPECT_EQ(count_occurrences(said, words), count);
}

/* The order of many codes: post, compute, send, wait. The message may come before the change. */
static void a_receive_buffer_that_changes_is_named(void)
{
    const int64_t counts[] = {1, long_length()};
    for (int i = 0; i < LENGTH_OF(counts); i++) {
        uint64_t *sent = items_new(counts[i], 1), *held = items_new(counts[i], 2);
        Accrue_Request request;
        capture_begin();
        EXPECT_OK(MPIX_Irecv_accumulate(held, counts[i], ITEM, MPI_SUM, previous_rank(), 77,
                                        harness_comm(), &request));
        EXPECT_OK(MPIX_Send_accumulate(sent, counts[i], ITEM, next_rank(), 77, harness_comm()));
        harness_barrier();
        held[counts[i] - 1]++;
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
        expect_reports(1, "of MPIX_Irecv_accumulate, from rank");
        free(sent);
        free(held);
    }
}

static void so_is_a_send_buffer(void)
{
    uint64_t sent[3] = {0}, held[3] = {0};
    Accrue_Request request;
    harness_comm();
    capture_begin();
    EXPECT_OK(MPIX_Isend_accumulate(sent, 3, ITEM, next_rank(), 0, harness_comm(), &request));
    sent[1] = 1;
    EXPECT_OK(MPIX_Recv_accumulate(held, 3, ITEM, MPI_SUM, previous_rank(), 0, harness_comm(),
                                   MPI_STATUS_IGNORE));
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    expect_reports(1, "of MPIX_Isend_accumulate, to rank");

    capture_begin();
    EXPECT_OK(MPIX_Isendrecv_accumulate(sent, 3, ITEM, next_rank(), 0, held, 3, ITEM, MPI_SUM,
                                        previous_rank(), 0, harness_comm(), &request));
    sent[1] = 2;
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    expect_reports(1, "sendbuf (");
}

/* Two receives, a blocking one, a halo and a window all add to item 0. The program uses the gap. */
static void accrues_own_writes_and_gaps_raise_no_alarm(void)
{
    const int ghost = 3, owned = 0, peer = next_rank();
    const uint64_t ones[] = {1, 1};
    uint64_t items[4] = {[3] = 1};
    MPI_Datatype ends;
    Accrue_Halo halo;
    Accrue_Request requests[2];
    MPI_Win window;
    MPI_Type_vector(2, 1, 2, ITEM, &ends);
    MPI_Type_commit(&ends);
    EXPECT_OK(
        Accrue_Halo_create_ghosts(1, &ghost, &peer, &owned, MPI_INFO_NULL, MPI_COMM_WORLD, &halo));
    MPI_Win_create(items, ITEM_BYTES, ITEM_BYTES, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Comm comm = harness_comm();
    capture_begin();
    for (int i = 0; i < 2; i++)
        EXPECT_OK(MPIX_Irecv_accumulate(items, 1, ends, MPI_SUM, peer, i, comm, &requests[i]));
    items[1] = 99;
    EXPECT_OK(MPIX_Sendrecv_accumulate(ones, 1, ITEM, peer, 2, items, 1, ITEM, MPI_SUM, peer, 2,
                                       comm, MPI_STATUS_IGNORE));
    EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, items, ITEM, MPI_SUM, halo));
    EXPECT_OK(Accrue_Win_attach(window, MPI_COMM_WORLD));
    EXPECT_OK(Accrue_Accumulate(ones, 1, ITEM, peer, 0, 1, ITEM, MPI_SUM, window));
    EXPECT_OK(Accrue_Win_detach(window));
    for (int i = 0; i < 2; i++)
        EXPECT_OK(MPIX_Send_accumulate(ones, 2, ITEM, peer, i, comm));
    EXPECT_OK(Accrue_Waitall(2, requests, MPI_STATUSES_IGNORE));
    expect_reports(0, "accrue:");
    EXPECT(items[0] == 5 && items[1] == 99 && items[2] == 2);
    MPI_Win_free(&window);
    EXPECT_OK(Accrue_Halo_free(&halo));
    MPI_Type_free(&ends);
}

/* Rank 0 waits for the first in a plain receive, and never for the second. */
static void an_unmatched_message_is_named(void)
{
    uint64_t item = 1;
    MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
    capture_begin();
    if (harness.rank == 1) {
        EXPECT_OK(MPIX_Send_accumulate(&item, 1, ITEM, 0, 4711, comm));
        harness_sleep(1.6);
        MPI_Send(&item, 1, ITEM, 0, 4711, comm);
    } else {
        MPI_Recv(&item, 1, ITEM, 1, 4711, comm, MPI_STATUS_IGNORE);
        EXPECT_OK(MPIX_Recv_accumulate(&item, 1, ITEM, MPI_SUM, 1, 4711, comm, MPI_STATUS_IGNORE));
    }
    expect_reports(harness.rank == 0, "from rank 1 with tag 4711 is unmatched after 1 s");

    capture_begin();
    if (harness.rank == 1)
        EXPECT_OK(MPIX_Send_accumulate(&item, 1, ITEM, 0, 12, comm));
    ring_exchange(comm, 1);
    MPI_Comm_free(&comm);
    expect_reports(harness.rank == 0, "from rank 1 with tag 12 is unmatched at the end");
}

HARNESS_MAIN("2 host ACCRUE_CHECK=on, 2 streamed ACCRUE_CHECK=on, 2 shm ACCRUE_CHECK=on, "
             "2 tcp multiple ACCRUE_CHECK=YES, "
             "2 shm ACCRUE_CHECK=on ACCRUE_STALL_WARNING=1 only=an_unmatched_message_is_named",
             TEST(a_receive_buffer_that_changes_is_named), TEST(so_is_a_send_buffer),
             TEST(accrues_own_writes_and_gaps_raise_no_alarm),
             LONE_TEST(an_unmatched_message_is_named))
