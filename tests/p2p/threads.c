/* The calls obey the thread level that MPI provided. */
#include "support.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 3, ROUNDS = 8 };

typedef void thread_body(int thread);

struct worker {
    pthread_t handle;
    thread_body *body;
    int thread;
};

static void *worker_main(void *argument)
{
    const struct worker *worker = argument;
    worker->body(worker->thread);
    return NULL;
}

/* As much at once as the level allows: together, one after another, or on the main thread. */
static void run_threads(thread_body *body)
{
    struct worker workers[THREADS];
    harness_comm();
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.body = body, .thread = i};
        if (harness.thread_level < MPI_THREAD_SERIALIZED)
            body(i);
        else if (pthread_create(&workers[i].handle, NULL, worker_main, &workers[i]) != 0)
            abort();
        if (harness.thread_level == MPI_THREAD_SERIALIZED)
            pthread_join(workers[i].handle, NULL);
    }
    for (int i = 0; i < THREADS && harness.thread_level == MPI_THREAD_MULTIPLE; i++)
        pthread_join(workers[i].handle, NULL);
}

static MPI_Op twist;

static void exchange_under_own_tag(int thread)
{
    const uint64_t mine = held_by(harness.rank) + (uint64_t)thread;
    const uint64_t theirs = held_by(previous_rank()) + (uint64_t)thread;
    for (int i = 0; i < 2 * LENGTHS; i++) {
        const int64_t count = length_at((i + 5 * thread) % LENGTHS);
        const bool user_op = i % 3 == thread;
        uint64_t *sent = items_new(count, mine);
        uint64_t *held = items_new(count, mine);
        EXPECT_OK(MPIX_Sendrecv_accumulate(
            i < LENGTHS ? sent : MPI_IN_PLACE, count, ITEM, next_rank(), thread, held, count, ITEM,
            user_op ? twist : MPI_SUM, previous_rank(), thread, harness_comm(), MPI_STATUS_IGNORE));
        EXPECT_ITEMS(held, count, user_op ? twisted(theirs, mine) : theirs + mine);
        free(sent);
        free(held);
    }
}

static void threads_exchange_on_one_communicator(void)
{
    twist = twist_create();
    run_threads(exchange_under_own_tag);
    MPI_Op_free(&twist);
}

static uint64_t *common_array;

static void add_to_common_array(int thread)
{
    uint64_t *sent = items_new(long_length(), 1);
    for (int i = 0; i < ROUNDS; i++)
        EXPECT_OK(MPIX_Sendrecv_accumulate(
            sent, long_length(), ITEM, next_rank(), thread, common_array, long_length(), ITEM,
            MPI_SUM, previous_rank(), thread, (i + thread) % 2 ? harness_comm() : MPI_COMM_WORLD,
            MPI_STATUS_IGNORE));
    free(sent);
}

static void threads_add_to_one_array_without_loss(void)
{
    common_array = items_new(long_length(), 0);
    run_threads(add_to_common_array);
    EXPECT_ITEMS(common_array, long_length(), (uint64_t)THREADS * ROUNDS);
    free(common_array);
}

static MPI_Comm parents[THREADS];

static void make_and_use_own_communicators(int thread)
{
    for (int i = 0; i < 3; i++) {
        MPI_Comm comm = harness_comm_dup(parents[thread]);
        ring_exchange(comm, length_at(LENGTHS - 1 - i));
        MPI_Comm_free(&comm);
    }
}

static void threads_make_communicators_at_once(void)
{
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
    run_threads(make_and_use_own_communicators);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&parents[i]);
}

static Accrue_Request started[THREADS];

static void complete_what_the_main_thread_started(int thread)
{
    EXPECT_OK(Accrue_Wait(&started[thread], MPI_STATUS_IGNORE));
}

static void another_thread_may_complete_a_request(void)
{
    twist = twist_create();
    uint64_t *held[THREADS];
    for (int i = 0; i < THREADS; i++) {
        held[i] = items_new(long_length(), held_by(harness.rank));
        EXPECT_OK(MPIX_Isendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, next_rank(), i, held[i],
                                            long_length(), ITEM, twist, previous_rank(), i,
                                            harness_comm(), &started[i]));
    }
    run_threads(complete_what_the_main_thread_started);
    for (int i = 0; i < THREADS; i++) {
        EXPECT_ITEMS(held[i], long_length(),
                     twisted(held_by(previous_rank()), held_by(harness.rank)));
        free(held[i]);
    }
    MPI_Op_free(&twist);
}

/* Thread 0 blocks until the others, which start later, have sent to their own rank. */
static void block_or_release(int thread)
{
    uint64_t *items = items_new(long_length(), 1);
    if (thread == 0) {
        for (int i = 1; i < THREADS; i++)
            EXPECT_OK(MPIX_Recv_accumulate(items, long_length(), ITEM, MPI_SUM, harness.rank,
                                           MPI_ANY_TAG, harness_comm(), MPI_STATUS_IGNORE));
        EXPECT_ITEMS(items, long_length(), THREADS);
    } else {
        harness_sleep(0.02);
        EXPECT_OK(
            MPIX_Send_accumulate(items, long_length(), ITEM, harness.rank, thread, harness_comm()));
    }
    free(items);
}

static void a_blocked_thread_does_not_block_the_others(void)
{
    if (harness.thread_level == MPI_THREAD_MULTIPLE)
        run_threads(block_or_release);
    else
        harness_skip("needs MPI_THREAD_MULTIPLE");
}

static void fail_in_own_way(int thread)
{
    char value[16];
    snprintf(value, sizeof value, "%d", -1000 - thread);
    EXPECT_ERROR(MPIX_Send_accumulate(value, -1000 - thread, MPI_CHAR, 0, 0, harness_comm()),
                 MPI_ERR_COUNT, value);
    harness_sleep(0.01);
    EXPECT(strstr(Accrue_Last_error(), value));
}

static void each_thread_has_its_own_last_error(void)
{
    run_threads(fail_in_own_way);
}

static MPI_Comm doomed;

/* Rank 1 answers once it has rank 0's message, and so once rank 0's thread 0 is inside its call. */
static void block_or_free(int thread)
{
    uint64_t item = 1;
    if (thread == 0 && harness.rank == 0) {
        EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, 1, 0, &item, 1, ITEM, MPI_SUM, 1,
                                           0, doomed, MPI_STATUS_IGNORE));
        EXPECT(item == 3);
    } else if (thread == 1 && harness.rank == 0) {
        MPI_Recv(NULL, 0, ITEM, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Comm comm = doomed;
        MPI_Comm_free(&comm);
        MPI_Send(NULL, 0, ITEM, 1, 0, MPI_COMM_WORLD);
    } else if (thread == 0 && harness.rank == 1) {
        EXPECT_OK(MPIX_Recv_accumulate(&item, 1, ITEM, MPI_SUM, 0, 0, doomed, MPI_STATUS_IGNORE));
        MPI_Sendrecv(NULL, 0, ITEM, 0, 0, NULL, 0, ITEM, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EXPECT_OK(MPIX_Send_accumulate(&item, 1, ITEM, 0, 0, doomed));
    }
}

static void a_blocked_call_outlives_its_communicator(void)
{
    if (harness.thread_level != MPI_THREAD_MULTIPLE || !harness.engine) {
        harness_skip("needs MPI_THREAD_MULTIPLE and the engine");
        return;
    }
    doomed = harness_comm_dup(MPI_COMM_WORLD);
    run_threads(block_or_free);
    if (harness.rank != 0)
        MPI_Comm_free(&doomed);
}

static MPI_Comm returning;

static void wait_or_look_at_the_worlds_handler(int thread)
{
    uint64_t item = 1;
    if (thread == 0) {
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        EXPECT_OK(
            MPIX_Irecv_accumulate(&item, 1, ITEM, MPI_SUM, MPI_ANY_SOURCE, 0, returning, &request));
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
        EXPECT(item == 2);
    } else if (thread == 1) {
        harness_sleep(0.05);
        MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
        MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
        EXPECT(handler == MPI_ERRORS_ARE_FATAL);
        MPI_Errhandler_free(&handler);
        MPI_Send(&item, 1, ITEM, harness.rank, 0, returning);
    }
}

static void a_wait_leaves_the_worlds_error_handler_alone(void)
{
    if (harness.thread_level != MPI_THREAD_MULTIPLE) {
        harness_skip("needs MPI_THREAD_MULTIPLE");
        return;
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &returning);
    MPI_Comm_set_errhandler(returning, MPI_ERRORS_RETURN);
    run_threads(wait_or_look_at_the_worlds_handler);
    MPI_Comm_free(&returning);
}

HARNESS_MAIN("2 host multiple, 2 streamed multiple, 2 staged multiple, 2 shm multiple, 2 shm "
             "multiple tiny chaos, "
             "2 tcp multiple ACCRUE_STREAM_MIN=1, 3 nodes multiple tiny, 2 shm serialized, "
             "2 shm multiple ACCRUE_KERNELS=mpi, 2 streamed serialized, 2 tcp funneled",
             TEST(threads_exchange_on_one_communicator),
             TEST(threads_add_to_one_array_without_loss), TEST(threads_make_communicators_at_once),
             TEST(another_thread_may_complete_a_request),
             TEST(a_blocked_thread_does_not_block_the_others),
             TEST(each_thread_has_its_own_last_error),
             TEST(a_blocked_call_outlives_its_communicator),
             TEST(a_wait_leaves_the_worlds_error_handler_alone))
