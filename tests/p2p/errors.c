/* Bad arguments and messages that are too long: the class, the text, and what is left unchanged. */
#include "support.h"

#include <stdio.h>
#include <string.h>

/* The arguments of one side of a call. */
struct side {
    uint64_t *buffer;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Op op;
    int rank, tag;
};

/* The error to be raised. Its text names the call, the argument and the value. */
struct refusal {
    int class;
    const char *argument, *value;
};

static uint64_t sent[4], held[4];

static struct side good_send(void)
{
    return (struct side){sent, 4, ITEM, MPI_SUM, next_rank(), 0};
}

static struct side good_receive(void)
{
    return (struct side){held, 4, ITEM, MPI_SUM, previous_rank(), 0};
}

static void expect_refusal(int code, const char *call, struct refusal refusal)
{
    harness_note("%s with a bad %s: \"%s\"", call, refusal.argument, Accrue_Last_error());
    if (EXPECT_ERROR(code, refusal.class, call)) {
        EXPECT(strstr(Accrue_Last_error(), refusal.argument));
        EXPECT(strstr(Accrue_Last_error(), refusal.value));
    }
}

/* A stray message or receive with the tag of the refused calls would spoil this exchange. */
static void expect_nothing_happened(void)
{
    EXPECT_ITEMS(held, 4, 0);
    items_fill(sent, 4, 1);
    EXPECT_OK(MPIX_Sendrecv_accumulate(sent, 4, ITEM, next_rank(), 0, held, 4, ITEM, MPI_SUM,
                                       previous_rank(), 0, harness_comm(), MPI_STATUS_IGNORE));
    EXPECT_ITEMS(held, 4, 1);
    items_fill(sent, 4, 99);
    items_fill(held, 4, 0);
}

static void refuse_exchange(struct side out, struct side in, struct refusal refusal)
{
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    expect_refusal(MPIX_Sendrecv_accumulate(out.buffer, out.count, out.type, out.rank, out.tag,
                                            in.buffer, in.count, in.type, in.op, in.rank, in.tag,
                                            harness_comm(), MPI_STATUS_IGNORE),
                   "Sendrecv_accumulate", refusal);
    expect_refusal(MPIX_Isendrecv_accumulate(out.buffer, out.count, out.type, out.rank, out.tag,
                                             in.buffer, in.count, in.type, in.op, in.rank, in.tag,
                                             harness_comm(), &request),
                   "MPIX_Isendrecv_accumulate", refusal);
    EXPECT(request == ACCRUE_REQUEST_NULL);
    expect_nothing_happened();
}

static void refuse_send(struct side out, struct refusal refusal)
{
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    expect_refusal(
        MPIX_Send_accumulate(out.buffer, out.count, out.type, out.rank, out.tag, harness_comm()),
        "MPIX_Send_accumulate", refusal);
    expect_refusal(MPIX_Isend_accumulate(out.buffer, out.count, out.type, out.rank, out.tag,
                                         harness_comm(), &request),
                   "MPIX_Isend_accumulate", refusal);
    refuse_exchange(out, good_receive(), refusal);
}

static void refuse_receive(struct side in, struct refusal refusal)
{
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    expect_refusal(MPIX_Recv_accumulate(in.buffer, in.count, in.type, in.op, in.rank, in.tag,
                                        harness_comm(), MPI_STATUS_IGNORE),
                   "Recv_accumulate", refusal);
    expect_refusal(MPIX_Irecv_accumulate(in.buffer, in.count, in.type, in.op, in.rank, in.tag,
                                         harness_comm(), &request),
                   "MPIX_Irecv_accumulate", refusal);
    refuse_exchange(good_send(), in, refusal);
}

/* Tries every call that has this kind of side, with one argument spoiled. */
#define REFUSE(kind, field, bad, ...)                                                              \
    do {                                                                                           \
        struct side side = good_##kind();                                                          \
        side.field = (bad);                                                                        \
        refuse_##kind(side, (struct refusal){__VA_ARGS__});                                        \
    } while (0)

static void bad_counts_are_refused(void)
{
    REFUSE(send, count, -17, MPI_ERR_COUNT, "count", "-17");
    REFUSE(receive, count, -17, MPI_ERR_COUNT, "count", "-17");
    REFUSE(send, count, INT64_MAX, MPI_ERR_COUNT, "count", "9223372036854775807");
    REFUSE(receive, count, INT64_MAX, MPI_ERR_COUNT, "count", "9223372036854775807");
}

static void bad_ranks_are_refused(void)
{
    char size[16];
    snprintf(size, sizeof size, "%d", harness.size);
    REFUSE(send, rank, harness.size, MPI_ERR_RANK, "dest", size);
    REFUSE(send, rank, -99, MPI_ERR_RANK, "dest", "-99");
    REFUSE(send, rank, MPI_ANY_SOURCE, MPI_ERR_RANK, "dest", "");
    REFUSE(receive, rank, harness.size, MPI_ERR_RANK, "source", size);
    REFUSE(receive, rank, -99, MPI_ERR_RANK, "source", "-99");
}

static void bad_tags_are_refused(void)
{
    REFUSE(send, tag, -99, MPI_ERR_TAG, "tag", "-99");
    REFUSE(send, tag, MPI_ANY_TAG, MPI_ERR_TAG, "tag", "");
    REFUSE(receive, tag, -99, MPI_ERR_TAG, "tag", "-99");
    const int *largest = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest, &found);
    if (*largest < INT32_MAX) {
        REFUSE(send, tag, INT32_MAX, MPI_ERR_TAG, "tag", "2147483647");
        REFUSE(receive, tag, INT32_MAX, MPI_ERR_TAG, "tag", "2147483647");
    }
}

static void bad_buffers_are_refused(void)
{
    REFUSE(send, buffer, NULL, MPI_ERR_BUFFER, "buf", "NULL");
    REFUSE(receive, buffer, NULL, MPI_ERR_BUFFER, "buf", "NULL");
    REFUSE(receive, buffer, MPI_IN_PLACE, MPI_ERR_BUFFER, "buf", "MPI_IN_PLACE");
    EXPECT_ERROR(MPIX_Send_accumulate(MPI_IN_PLACE, 1, ITEM, 0, 0, harness_comm()), MPI_ERR_BUFFER,
                 "MPI_IN_PLACE");
}

static void bad_types_are_refused(void)
{
    REFUSE(send, type, MPI_DATATYPE_NULL, MPI_ERR_TYPE, "type", "MPI_DATATYPE_NULL");
    REFUSE(receive, type, MPI_DATATYPE_NULL, MPI_ERR_TYPE, "type", "MPI_DATATYPE_NULL");
}

static void a_null_type_is_fine_for_nothing(void)
{
    const int sources[] = {MPI_PROC_NULL, previous_rank()}, dests[] = {MPI_PROC_NULL, next_rank()};
    for (int i = 0; i < 2; i++) {
        MPI_Status status;
        Accrue_Request request;
        EXPECT_OK(MPIX_Isend_accumulate(NULL, 0, MPI_DATATYPE_NULL, dests[i], 3, harness_comm(),
                                        &request));
        EXPECT_OK(MPIX_Recv_accumulate(NULL, 0, MPI_DATATYPE_NULL, MPI_SUM, sources[i], 3,
                                       harness_comm(), &status));
        EXPECT_STATUS(&status, sources[i], i ? 3 : MPI_ANY_TAG, 0);
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    }
}

static void bad_ops_are_refused(void)
{
    REFUSE(receive, op, MPI_OP_NULL, MPI_ERR_OP, "op", "MPI_OP_NULL");
    REFUSE(receive, op, MPI_NO_OP, MPI_ERR_OP, "op", "MPI_NO_OP");
    REFUSE(receive, op, MPI_MAXLOC, MPI_ERR_OP, "MPI_MAXLOC", "MPI_UINT64_T");
}

static void null_outputs_are_refused(void)
{
    MPI_Comm comm = harness_comm();
    EXPECT_ERROR(MPIX_Isend_accumulate(sent, 4, ITEM, next_rank(), 0, comm, NULL), MPI_ERR_ARG,
                 "request");
    EXPECT_ERROR(MPIX_Irecv_accumulate(held, 4, ITEM, MPI_SUM, previous_rank(), 0, comm, NULL),
                 MPI_ERR_ARG, "request");
    EXPECT_ERROR(Accrue_Comm_dup(comm, MPI_INFO_NULL, NULL), MPI_ERR_ARG, "newcomm");
    expect_nothing_happened();
}

static void errors_without_a_communicator_reach_the_only_handler_that_is_set(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm comm = MPI_COMM_NULL;
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    MPI_Count value = -5;
    EXPECT_ERROR(MPIX_Send_accumulate(sent, 1, ITEM, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM,
                 "MPI_COMM_NULL");
    EXPECT_ERROR(Accrue_Comm_dup(MPI_COMM_NULL, MPI_INFO_NULL, &comm), MPI_ERR_COMM,
                 "MPI_COMM_NULL");
    EXPECT_ERROR(Accrue_Waitall(-3, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT, "-3");
    EXPECT_ERROR(Accrue_Wait(NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG, "request");
    EXPECT_ERROR(Accrue_Test(&request, NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG, "flag");
    EXPECT_ERROR(Accrue_Waitany(1, &request, NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG, "index");
    EXPECT_ERROR(Accrue_Get_stat("no_such_counter", &value), MPI_ERR_ARG, "no_such_counter");
    EXPECT_ERROR(Accrue_Get_stat(NULL, &value), MPI_ERR_ARG, "name");
    EXPECT_EQ(value, -5);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static struct {
    int calls, class;
    MPI_Comm comm;
} handled;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void record_error(MPI_Comm *comm, int *code, ...)
{
    handled.calls++;
    handled.comm = *comm;
    MPI_Error_class(*code, &handled.class);
    /* A handler may call the library again. */
    harness_stat("buffered_bytes");
}

static void the_communicators_handler_is_called_once(void)
{
    MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(record_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);

    EXPECT_ERROR(MPIX_Send_accumulate(sent, 1, ITEM, 0, -4, comm), MPI_ERR_TAG, "-4");
    EXPECT(handled.calls == 1 && handled.class == MPI_ERR_TAG && handled.comm == comm);

    MPI_Op twist = twist_create();
    for (int i = 0; i < 16; i++) {
        const int64_t room = i & 1 ? 1 : long_length();
        const int source = i & 2 ? MPI_ANY_SOURCE : previous_rank();
        MPI_Op op = i & 4 ? twist : MPI_SUM;
        uint64_t *message = items_new(2 * room, 1), *array = items_new(room, 1);
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        harness_note("case %d", i);
        handled.calls = 0;
        if (i & 8)
            EXPECT_OK(MPIX_Isendrecv_accumulate(message, 2 * room, ITEM, next_rank(), i, array,
                                                room, ITEM, op, source, i, comm, &request));
        EXPECT_ERROR(request ? Accrue_Wait(&request, MPI_STATUS_IGNORE)
                             : MPIX_Sendrecv_accumulate(message, 2 * room, ITEM, next_rank(), i,
                                                        array, room, ITEM, op, source, i, comm,
                                                        MPI_STATUS_IGNORE),
                     MPI_ERR_TRUNCATE, "");
        EXPECT(handled.calls == 1 && handled.class == MPI_ERR_TRUNCATE && handled.comm == comm);
        EXPECT(request == ACCRUE_REQUEST_NULL);
        free(message);
        free(array);
    }
    MPI_Op_free(&twist);
    MPI_Comm_free(&comm);
}

/* MPICH 5.0 by itself never completes such a receive between nodes. */
static void a_wildcard_finds_a_message_that_came_first(void)
{
    MPI_Comm comm = harness_comm();
    for (int i = 0; i < 8; i++) {
        const int64_t count = i & 1 ? 1 : long_length(), room = i & 4 ? 1 : count;
        uint64_t *message = items_new(2 * count, 1), *array = items_new(room, 1);
        const int class = i & 4 ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
        Accrue_Request requests[2];
        MPI_Status status;
        harness_note("case %d", i);
        EXPECT_OK(MPIX_Isend_accumulate(message, i & 4 ? 2 * count : count, ITEM, next_rank(), i,
                                        comm, &requests[0]));
        harness_barrier();
        if (i & 2)
            EXPECT_OK(MPIX_Irecv_accumulate(array, room, ITEM, MPI_SUM, MPI_ANY_SOURCE, i, comm,
                                            &requests[1]));
        int code = i & 2 ? Accrue_Wait(&requests[1], &status)
                         : MPIX_Recv_accumulate(array, room, ITEM, MPI_SUM, MPI_ANY_SOURCE, i, comm,
                                                &status);
        MPI_Error_class(code, &code);
        EXPECT_EQ(code, class);
        for (int64_t k = 0; k < count && class == MPI_SUCCESS && !harness_failed(); k++)
            EXPECT(array[k] == 2 * message[k]);
        EXPECT_OK(Accrue_Wait(&requests[0], MPI_STATUS_IGNORE));
        free(message);
        free(array);
    }
}

/* MPI 4 gives them to MPI_COMM_SELF. */
static void errors_without_a_communicator_follow_the_standard(void)
{
    int major = 0, minor = 0;
    MPI_Get_version(&major, &minor);
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(record_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    handled.calls = 0;
    EXPECT_ERROR(Accrue_Wait(NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG, "request");
    EXPECT(handled.calls == 1 && handled.comm == (major >= 4 ? MPI_COMM_SELF : MPI_COMM_WORLD));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

/* More than Accrue can put guard pages behind. The last message is twenty times too long. */
static void among_thousands_of_receives_only_the_truncated_one_fails(void)
{
    enum { RECEIVES = 8400, COUNT = 1024 };
    static Accrue_Request requests[RECEIVES];
    MPI_Comm comm = harness_comm();
    uint64_t *items = items_new(harness.rank == 0 ? RECEIVES * COUNT : 20 * COUNT, harness.rank);
    for (int i = 0; i < RECEIVES && harness.rank == 0; i++)
        EXPECT_OK(MPIX_Irecv_accumulate(items + i * COUNT, COUNT, ITEM, MPI_SUM, 1, 0, comm,
                                        &requests[i]));
    harness_barrier();
    for (int i = 0; i < RECEIVES && harness.rank == 1; i++)
        MPI_Send(items, i < RECEIVES - 1 ? COUNT : 20 * COUNT, ITEM, 0, 0, comm);
    if (harness.rank == 0) {
        EXPECT_ERROR(Accrue_Wait(&requests[RECEIVES - 1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "");
        EXPECT_OK(Accrue_Waitall(RECEIVES, requests, MPI_STATUSES_IGNORE));
        for (int i = 0; i < RECEIVES - 1 && !harness_failed(); i++)
            EXPECT_ITEMS(items + i * COUNT, COUNT, 1);
    }
    free(items);
}

/* The message is sent before its receive is posted if `early`. */
static void truncate_message(int64_t room, int64_t count, MPI_Op op, bool early)
{
    enum { GUARD = 16 };
    MPI_Comm comm = harness_comm();
    const int64_t total = GUARD + count + GUARD;
    uint64_t *message = items_new(count, 1);
    uint64_t *array = items_new(total, 7);
    Accrue_Request send = ACCRUE_REQUEST_NULL;
    Accrue_Request receive = ACCRUE_REQUEST_NULL;
    harness_note("%ld items into %ld, early %d", (long)count, (long)room, early);
    for (int step = 0; step < 2; step++) {
        if (step == early)
            EXPECT_OK(MPIX_Irecv_accumulate(array + GUARD, room, ITEM, op, previous_rank(), 5, comm,
                                            &receive));
        else
            EXPECT_OK(MPIX_Isend_accumulate(message, count, ITEM, next_rank(), 5, comm, &send));
        harness_barrier();
    }
    MPI_Status status;
    EXPECT_ERROR(Accrue_Wait(&receive, &status), MPI_ERR_TRUNCATE, "");
    EXPECT(status.MPI_SOURCE == previous_rank() && status.MPI_TAG == 5);
    EXPECT_OK(Accrue_Wait(&send, MPI_STATUS_IGNORE));
    EXPECT_ITEMS(array, GUARD, 7);
    EXPECT_ITEMS_IN(array, harness.engine ? GUARD : GUARD + room, total, 7);
    ring_exchange(comm, 9);
    free(message);
    free(array);
}

static void a_message_too_long_is_consumed_and_harms_nothing(void)
{
    MPI_Op twist = twist_create();
    const MPI_Op ops[] = {MPI_SUM, MPI_REPLACE, twist};
    const int64_t rooms[] = {0, 1, 100, 2048, long_length()};
    for (int i = 0; i < 2 * LENGTH_OF(ops); i++) {
        for (int k = 0; k < LENGTH_OF(rooms); k++)
            truncate_message(rooms[k], rooms[k] + 1, ops[i / 2], i % 2);
        truncate_message(2, long_length(), ops[i / 2], i % 2);
    }
    MPI_Op_free(&twist);
}

/* Rank 0 has one item less than the others. Its own message must still go out whole. */
static void a_truncated_sendrecv_still_sends(void)
{
    const int64_t count = long_length() - (harness.rank == 0);
    uint64_t *items = items_new(long_length(), held_by(harness.rank));
    const int code =
        MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, next_rank(), 0, items, count, ITEM, MPI_SUM,
                                 previous_rank(), 0, harness_comm(), MPI_STATUS_IGNORE);
    if (harness.rank == 0 && harness.size > 1) {
        EXPECT_ERROR(code, MPI_ERR_TRUNCATE, "Sendrecv_accumulate");
        EXPECT_ITEMS_IN(items, harness.engine ? 0 : count, long_length(), held_by(0));
    } else {
        EXPECT_OK(code);
        EXPECT_ITEMS(items, long_length() - 1, held_by(harness.rank) + held_by(previous_rank()));
    }
    free(items);
}

static void waitall_reports_each_failure_in_its_status(void)
{
    const uint64_t message[2] = {5, 6};
    uint64_t items[3] = {0};
    Accrue_Request requests[6];
    MPI_Status statuses[6];
    for (int i = 0; i < 3; i++) {
        EXPECT_OK(MPIX_Irecv_accumulate(&items[i], 1, ITEM, MPI_SUM, previous_rank(), i,
                                        harness_comm(), &requests[i]));
        EXPECT_OK(MPIX_Isend_accumulate(message, i == 1 ? 2 : 1, ITEM, next_rank(), i,
                                        harness_comm(), &requests[3 + i]));
    }
    memset(statuses, 0x55, sizeof statuses);
    EXPECT_ERROR(Accrue_Waitall(6, requests, statuses), MPI_ERR_IN_STATUS, "Accrue_Waitall");
    for (int i = 0; i < 6; i++) {
        EXPECT_EQ(statuses[i].MPI_ERROR, i == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        EXPECT(requests[i] == ACCRUE_REQUEST_NULL);
    }
    EXPECT(items[0] == 5 && items[2] == 5);
}

/* Among threads, only the UCX hook can keep MPICH 4.0 from raising a truncation on the world. */
#ifdef HAVE_UCX
#define THREADED_JOBS "2 host multiple, 2 staged multiple MPIR_CVAR_NOLOCAL=1, "
#else
#define THREADED_JOBS
#endif

HARNESS_MAIN(THREADED_JOBS
             "1 host, 2 host, 2 streamed, 2 staged, 1 shm, 2 shm, 3 shm tiny chaos, 2 tcp, "
             "2 host only=among_thousands_of_receives_only_the_truncated_one_fails",
             TEST(bad_counts_are_refused), TEST(bad_ranks_are_refused), TEST(bad_tags_are_refused),
             TEST(bad_buffers_are_refused), TEST(bad_types_are_refused),
             TEST(a_null_type_is_fine_for_nothing), TEST(bad_ops_are_refused),
             TEST(null_outputs_are_refused),
             TEST(errors_without_a_communicator_reach_the_only_handler_that_is_set),
             TEST(the_communicators_handler_is_called_once),
             TEST(a_wildcard_finds_a_message_that_came_first),
             TEST(errors_without_a_communicator_follow_the_standard),
             LONE_TEST(among_thousands_of_receives_only_the_truncated_one_fails),
             TEST(a_message_too_long_is_consumed_and_harms_nothing),
             TEST(a_truncated_sendrecv_still_sends),
             TEST(waitall_reports_each_failure_in_its_status))
