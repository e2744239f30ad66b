/* MPI's progress rule holds across both libraries. A breach is a time-out. Two ranks. */
#include "support.h"

#include <sched.h>

/* More than any buffer on the way can hold. */
static int64_t huge_length(void)
{
    return harness.tiny ? 20011 : 1000003;
}

/* One side starts its half and enters MPI_Barrier. The other must finish its half to get there. */
static void transfer_across_a_barrier(MPI_Op op, uint64_t result, bool receiver_is_away)
{
    MPI_Comm comm = harness_comm();
    const int64_t count = huge_length();
    uint64_t *items = items_new(count, harness.rank == 0 ? 5 : 100);
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    if (harness.rank == 0 && receiver_is_away) {
        harness_sleep(0.01);
        EXPECT_OK(MPIX_Send_accumulate(items, count, ITEM, 1, 0, comm));
    } else if (harness.rank == 0) {
        EXPECT_OK(MPIX_Isend_accumulate(items, count, ITEM, 1, 0, comm, &request));
    } else if (receiver_is_away) {
        EXPECT_OK(MPIX_Irecv_accumulate(items, count, ITEM, op, 0, 0, comm, &request));
    } else {
        harness_sleep(0.01);
        EXPECT_OK(MPIX_Recv_accumulate(items, count, ITEM, op, 0, 0, comm, MPI_STATUS_IGNORE));
    }
    const int64_t calls = twist_usage().calls;
    harness_barrier();
    EXPECT_EQ(twist_usage().calls, calls);
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT_ITEMS(items, count, harness.rank == 0 ? 5 : result);
    free(items);
}

static void a_receiver_in_a_barrier_lets_the_send_finish(void)
{
    transfer_across_a_barrier(MPI_SUM, 105, true);
}

static void a_sender_in_a_barrier_lets_the_receive_finish(void)
{
    transfer_across_a_barrier(MPI_SUM, 105, false);
}

/* Both ranks get to the barrier only if the second message is taken before the first. */
static void a_wildcard_receive_in_a_barrier_looks_past_another_message(void)
{
    MPI_Comm comm = harness_comm();
    const int64_t count = huge_length();
    uint64_t *items = items_new(count, harness.rank == 0 ? 5 : 100);
    for (int source = 0; source < 2; source++) {
        Accrue_Request request;
        if (harness.rank == 0) {
            EXPECT_OK(MPIX_Isend_accumulate(items, count, ITEM, 1, 1, comm, &request));
            EXPECT_OK(MPIX_Send_accumulate(items, count, ITEM, 1, 2, comm));
        } else {
            EXPECT_OK(MPIX_Irecv_accumulate(items, count, ITEM, MPI_SUM,
                                            source ? MPI_ANY_SOURCE : 0, 2, comm, &request));
        }
        harness_barrier();
        if (harness.rank == 1)
            EXPECT_OK(
                MPIX_Recv_accumulate(items, count, ITEM, MPI_SUM, 0, 1, comm, MPI_STATUS_IGNORE));
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    }
    EXPECT_ITEMS(items, count, harness.rank == 0 ? 5 : 120);
    free(items);
}

/* Too short to be announced, and together more than a sender holds unasked. */
static void wildcard_receives_in_barriers_never_wear_the_sender_out(void)
{
    enum { ROUNDS = 16 };
    const int64_t count = huge_length() / 16;
    uint64_t *items = items_new(count, 1);
    for (int round = 0; round < ROUNDS; round++) {
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        EXPECT_OK(harness.rank == 0
                      ? MPIX_Send_accumulate(items, count, ITEM, 1, 0, harness_comm())
                      : MPIX_Irecv_accumulate(items, count, ITEM, MPI_SUM, MPI_ANY_SOURCE, 0,
                                              harness_comm(), &request));
        harness_barrier();
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
        harness_barrier();
    }
    EXPECT_ITEMS(items, count, harness.rank == 0 ? 1 : 1 + ROUNDS);
    free(items);
}

static void a_user_op_waits_for_its_rank_but_the_sender_does_not(void)
{
    MPI_Op op = twist_create();
    transfer_across_a_barrier(op, twisted(5, 100), true);
    transfer_across_a_barrier(op, twisted(5, 100), false);
    EXPECT_EQ(twist_usage().calls, twist_usage().calls_here);
    EXPECT_EQ(twist_usage().items, harness.rank == 1 ? 2 * huge_length() : 0);
    MPI_Op_free(&op);
}

/* Rank 1 sends all it has before it receives, so rank 0 may not yet change what it is given. */
static void in_place_against_a_peer_that_sends_first(void)
{
    MPI_Comm comm = harness_comm();
    const int64_t count = huge_length();
    uint64_t *items = items_new(count, held_by(harness.rank));
    if (harness.rank == 0) {
        EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, 1, 0, items, count, ITEM, MPI_SUM,
                                           1, 0, comm, MPI_STATUS_IGNORE));
    } else {
        EXPECT_OK(MPIX_Send_accumulate(items, count, ITEM, 0, 0, comm));
        EXPECT_OK(MPIX_Recv_accumulate(items, count, ITEM, MPI_SUM, 0, 0, comm, MPI_STATUS_IGNORE));
    }
    EXPECT_ITEMS(items, count, held_by(0) + held_by(1));
    free(items);
}

static void in_place_goes_on_while_its_rank_is_in_a_barrier(void)
{
    const int64_t count = huge_length();
    uint64_t *items = items_new(count, held_by(harness.rank));
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    EXPECT_OK(MPIX_Isendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, next_rank(), 0, items, count, ITEM,
                                        MPI_SUM, next_rank(), 0, harness_comm(), &request));
    if (harness.rank == 0)
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    harness_barrier();
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT_ITEMS(items, count, held_by(0) + held_by(1));
    free(items);
}

/* Blocking sends that have returned must arrive even if their rank then waits in MPI. */
static void returned_sends_arrive_while_their_rank_is_in_a_barrier(void)
{
    enum { MESSAGES = 400, COUNT = 50 };
    MPI_Comm comm = harness_comm();
    uint64_t *items = items_new(COUNT, 1);
    for (int i = 0; i < MESSAGES; i++)
        EXPECT_OK(harness.rank == 0 ? MPIX_Send_accumulate(items, COUNT, ITEM, 1, 0, comm)
                                    : MPIX_Recv_accumulate(items, COUNT, ITEM, MPI_SUM, 0, 0, comm,
                                                           MPI_STATUS_IGNORE));
    harness_barrier();
    EXPECT_ITEMS(items, COUNT, harness.rank == 0 ? 1 : 1 + MESSAGES);
    free(items);
}

enum waiting { IN_WAIT, IN_WAITANY, IN_TEST, WAYS_TO_WAIT };

static void complete(Accrue_Request *request, enum waiting way)
{
    int answer = 0;
    if (way == IN_WAIT)
        EXPECT_OK(Accrue_Wait(request, MPI_STATUS_IGNORE));
    else if (way == IN_WAITANY)
        EXPECT_OK(Accrue_Waitany(1, request, &answer, MPI_STATUS_IGNORE));
    else
        while (EXPECT_OK(Accrue_Test(request, &answer, MPI_STATUS_IGNORE)) && !answer)
            sched_yield();
}

static void wait_with_a_plain_receive_pending(uint64_t *items, enum waiting way)
{
    uint64_t held = 1;
    MPI_Request plain = MPI_REQUEST_NULL;
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    MPI_Irecv(items, (int)huge_length(), ITEM, 0, 0, MPI_COMM_WORLD, &plain);
    EXPECT_OK(MPIX_Irecv_accumulate(&held, 1, ITEM, MPI_SUM, 0, 0, harness_comm(), &request));
    complete(&request, way);
    MPI_Wait(&plain, MPI_STATUS_IGNORE);
    EXPECT(held == 1 + items[0]);
}

static void waiting_in_accrue_keeps_mpi_moving(void)
{
    MPI_Comm comm = harness_comm();
    for (enum waiting way = IN_WAIT; way < WAYS_TO_WAIT; way++) {
        uint64_t *items = items_new(huge_length(), harness.rank == 0 ? 5 : 0);
        harness_barrier();
        if (harness.rank == 0) {
            harness_sleep(0.01);
            MPI_Ssend(items, (int)huge_length(), ITEM, 1, 0, MPI_COMM_WORLD);
            EXPECT_OK(MPIX_Send_accumulate(items, 1, ITEM, 1, 0, comm));
        } else {
            wait_with_a_plain_receive_pending(items, way);
        }
        EXPECT_ITEMS(items, huge_length(), 5);
        free(items);
    }
}

/* Rank 1 waits on one route for a message that follows a long one on the other. */
static void wait_on_one_communicator_behind_another(MPI_Comm first, MPI_Comm second)
{
    uint64_t *items = items_new(huge_length(), 1);
    uint64_t item = 1;
    if (harness.rank == 0) {
        EXPECT_OK(MPIX_Send_accumulate(items, huge_length(), ITEM, 1, 0, first));
        EXPECT_OK(MPIX_Send_accumulate(&item, 1, ITEM, 1, 0, second));
    } else {
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        EXPECT_OK(
            MPIX_Irecv_accumulate(items, huge_length(), ITEM, MPI_SUM, 0, 0, first, &request));
        EXPECT_OK(MPIX_Recv_accumulate(&item, 1, ITEM, MPI_SUM, 0, 0, second, MPI_STATUS_IGNORE));
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
        EXPECT_ITEMS(items, huge_length(), 2);
        EXPECT(item == 2);
    }
    free(items);
}

static void waiting_on_one_route_keeps_the_other_moving(void)
{
    wait_on_one_communicator_behind_another(harness_comm(), MPI_COMM_WORLD);
    wait_on_one_communicator_behind_another(MPI_COMM_WORLD, harness_comm());
}

HARNESS_MAIN("2 streamed, 2 staged, 2 shm, 2 shm tiny chaos, 2 tcp multiple, 2 tcp tiny, "
             "2 shm multiple ACCRUE_KERNELS=mpi, 2 host, 2 mpi, 2 mpi multiple, 2 mpi tiny "
             "UCX_TLS=tcp,self OMPI_MCA_btl=tcp,self",
             TEST(wildcard_receives_in_barriers_never_wear_the_sender_out),
             TEST(a_wildcard_receive_in_a_barrier_looks_past_another_message),
             TEST(a_receiver_in_a_barrier_lets_the_send_finish),
             TEST(a_sender_in_a_barrier_lets_the_receive_finish),
             TEST(a_user_op_waits_for_its_rank_but_the_sender_does_not),
             TEST(in_place_against_a_peer_that_sends_first),
             TEST(in_place_goes_on_while_its_rank_is_in_a_barrier),
             TEST(returned_sends_arrive_while_their_rank_is_in_a_barrier),
             TEST(waiting_in_accrue_keeps_mpi_moving),
             TEST(waiting_on_one_route_keeps_the_other_moving))
