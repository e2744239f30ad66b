/* What the program frees while work is pending, or before a message comes, harms nothing. */
#include "support.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void spoil(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)type;
    for (int i = 0; i < *count; i++)
        ((uint64_t *)inout)[i] = 0;
}

/* MPI gives a freed handle out again at once. */
static MPI_Op op_replace(MPI_Op *op)
{
    MPI_Op next = MPI_OP_NULL;
    EXPECT_OK(MPI_Op_free(op));
    EXPECT(*op == MPI_OP_NULL);
    MPI_Op_create(spoil, 1, &next);
    return next;
}

static void an_op_outlives_its_receives(void)
{
    uint64_t *sent = items_new(100, 5), *held = items_new(200, 7);
    MPI_Op op = twist_create(), first = op;
    Accrue_Request requests[2];
    for (int i = 0; i < 2; i++)
        EXPECT_OK(MPIX_Irecv_accumulate(held + 100 * i, 100, ITEM, op, previous_rank(), i,
                                        harness_comm(), &requests[i]));
    MPI_Op others[3] = {op_replace(&op)};
    for (int i = 0; i < 2; i++) {
        harness_barrier();
        EXPECT_OK(MPIX_Send_accumulate(sent, 100, ITEM, next_rank(), i, harness_comm()));
        EXPECT_OK(Accrue_Wait(&requests[i], MPI_STATUS_IGNORE));
        for (int k = 0; k < 100; k++)
            EXPECT(held[100 * i + k] == twisted(item_value(5, k), item_value(7, 100 * i + k)));
        MPI_Op_create(spoil, 1, &others[1 + i]);
    }
    /* The last request really frees it. Where handles are addresses, only malloc knows. */
    if (sizeof first == sizeof(int))
        EXPECT(others[1] != first && others[2] == first);
    for (int i = 0; i < LENGTH_OF(others); i++)
        MPI_Op_free(&others[i]);
    free(sent);
    free(held);
}

static void an_op_outlives_its_halo_exchange(void)
{
    const int ghost = 1, owned = 0, owner = next_rank();
    uint64_t items[] = {7, 5};
    Accrue_Halo halo;
    Accrue_Request request;
    MPI_Op op = twist_create();
    EXPECT_OK(
        Accrue_Halo_create_ghosts(1, &ghost, &owner, &owned, MPI_INFO_NULL, MPI_COMM_WORLD, &halo));
    EXPECT_OK(Accrue_Halo_iaccumulate(MPI_IN_PLACE, items, ITEM, op, halo, &request));
    op = op_replace(&op);
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT(items[0] == twisted(5, 7));
    MPI_Op_free(&op);
    EXPECT_OK(Accrue_Halo_free(&halo));
}

/* Together the messages are several times the credit. Rank 1 frees before they come, or after. */
static void messages_that_nobody_receives_give_their_credit_back(void)
{
    if (!harness.engine) {
        harness_skip("they would stay in the host MPI");
        return;
    }
    const int64_t count = harness.tiny ? 70 : 50000;
    uint64_t *items = items_new(long_length(), 1);
    for (int round = 0; round < 4; round++) {
        MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
        Accrue_Request requests[12];
        if (harness.rank == 1 && round % 2)
            MPI_Comm_free(&comm);
        harness_barrier();
        for (int i = 0; i < LENGTH_OF(requests) && harness.rank == 0; i++)
            EXPECT_OK(MPIX_Isend_accumulate(items, i ? count : long_length(), ITEM, 1, i, comm,
                                            &requests[i]));
        ring_exchange(harness_comm(), 0);
        if (harness.rank == 1 && comm != MPI_COMM_NULL)
            MPI_Comm_free(&comm);
        /* The refusal must come first: through the host MPI, a send that is kept waiting leaves. */
        ring_exchange(harness_comm(), 0);
        if (harness.rank == 0) {
            EXPECT_ERROR(Accrue_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_ERR_OTHER,
                         "rank 1 freed the communicator");
            EXPECT_OK(Accrue_Waitall(LENGTH_OF(requests), requests, MPI_STATUSES_IGNORE));
        }
        if (comm != MPI_COMM_NULL)
            MPI_Comm_free(&comm);
        ring_exchange(harness_comm(), 0);
        const int64_t eager = harness_stat("eager_messages");
        ring_exchange(harness_comm(), count);
        EXPECT_EQ(harness_stat("eager_messages"), eager + 1);
    }
    free(items);
}

HARNESS_MAIN("2 host, 2 streamed multiple, 2 shm, 2 shm tiny chaos, 2 tcp",
             TEST(an_op_outlives_its_receives), TEST(an_op_outlives_its_halo_exchange),
             TEST(messages_that_nobody_receives_give_their_credit_back))
