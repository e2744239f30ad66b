/* The non-blocking calls, and the waits and tests that complete them. */
#include "support.h"

#include <sched.h>
#include <string.h>

static Accrue_Request receive_one(uint64_t *item, int tag)
{
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    EXPECT_OK(MPIX_Irecv_accumulate(item, 1, ITEM, MPI_SUM, previous_rank(), tag, harness_comm(),
                                    &request));
    EXPECT(request != ACCRUE_REQUEST_NULL);
    return request;
}

static void send_one(uint64_t item, int tag)
{
    EXPECT_OK(MPIX_Send_accumulate(&item, 1, ITEM, next_rank(), tag, harness_comm()));
}

static void test_until_done(Accrue_Request *request, MPI_Status *status)
{
    int done = 0;
    while (EXPECT_OK(Accrue_Test(request, &done, status)) && !done)
        sched_yield();
}

static void isendrecv_completes_by_wait_or_by_test_alone(void)
{
    for (int i = 0; i < 4 * LENGTHS; i++) {
        const int64_t count = length_at(i / 4);
        const bool in_place = i & 1;
        uint64_t *sent = items_new(count, held_by(harness.rank));
        uint64_t *held = items_new(count, held_by(harness.rank));
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        MPI_Status status;
        EXPECT_OK(MPIX_Isendrecv_accumulate(
            in_place ? MPI_IN_PLACE : sent, count, ITEM, next_rank(), i, held, count, ITEM, MPI_SUM,
            previous_rank(), MPI_ANY_TAG, harness_comm(), &request));
        if (i & 2)
            test_until_done(&request, &status);
        else
            EXPECT_OK(Accrue_Wait(&request, &status));
        EXPECT(request == ACCRUE_REQUEST_NULL);
        EXPECT_STATUS(&status, previous_rank(), i, count);
        EXPECT_ITEMS(held, count, held_by(harness.rank) + held_by(previous_rank()));
        free(sent);
        free(held);
    }
}

static void null_requests_are_complete_with_an_empty_status(void)
{
    Accrue_Request requests[2] = {ACCRUE_REQUEST_NULL, ACCRUE_REQUEST_NULL};
    MPI_Status statuses[7];
    memset(statuses, 0x55, sizeof statuses);
    int one_done = 0;
    int all_done = 0;
    int index = 0;
    EXPECT_OK(Accrue_Wait(requests, &statuses[0]));
    EXPECT_OK(Accrue_Test(requests, &one_done, &statuses[1]));
    EXPECT_OK(Accrue_Waitany(2, requests, &index, &statuses[2]));
    EXPECT_OK(Accrue_Waitall(2, requests, &statuses[3]));
    EXPECT_OK(Accrue_Testall(2, requests, &all_done, &statuses[5]));
    EXPECT(one_done && all_done && index == MPI_UNDEFINED);
    for (int i = 0; i < LENGTH_OF(statuses); i++)
        EXPECT_STATUS(&statuses[i], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
}

static void empty_arrays_of_requests_are_complete(void)
{
    int done = 0;
    int index = 0;
    EXPECT_OK(Accrue_Waitall(0, NULL, MPI_STATUSES_IGNORE));
    EXPECT_OK(Accrue_Testall(0, NULL, &done, MPI_STATUSES_IGNORE));
    EXPECT_OK(Accrue_Waitany(0, NULL, &index, MPI_STATUS_IGNORE));
    EXPECT(done && index == MPI_UNDEFINED);
}

static void proc_null_requests_are_complete_at_once(void)
{
    uint64_t held = 4;
    Accrue_Request requests[2];
    MPI_Status statuses[2];
    int done = 0;
    EXPECT_OK(MPIX_Irecv_accumulate(&held, 1, ITEM, MPI_SUM, MPI_PROC_NULL, 0, harness_comm(),
                                    &requests[0]));
    EXPECT_OK(
        MPIX_Isend_accumulate(&held, 1, ITEM, MPI_PROC_NULL, 0, harness_comm(), &requests[1]));
    EXPECT_OK(Accrue_Testall(2, requests, &done, statuses));
    EXPECT(done && held == 4);
    EXPECT_STATUS(&statuses[0], MPI_PROC_NULL, MPI_ANY_TAG, 0);
}

static void test_is_false_until_the_message_is_sent(void)
{
    uint64_t held = 10;
    Accrue_Request request = receive_one(&held, 0);
    int done = 1;
    EXPECT_OK(Accrue_Test(&request, &done, MPI_STATUS_IGNORE));
    EXPECT(!done && request != ACCRUE_REQUEST_NULL);
    harness_barrier();
    send_one(5, 0);
    test_until_done(&request, MPI_STATUS_IGNORE);
    EXPECT(held == 15);
}

static void testall_completes_all_or_none(void)
{
    uint64_t held[3] = {10, 20, 30};
    Accrue_Request requests[3] = {receive_one(&held[0], 0), ACCRUE_REQUEST_NULL,
                                  receive_one(&held[1], 1)};
    Accrue_Request marker = receive_one(&held[2], 2);
    send_one(1, 0);
    send_one(3, 2);
    EXPECT_OK(Accrue_Wait(&marker, MPI_STATUS_IGNORE));

    MPI_Status statuses[3];
    int done = 1;
    EXPECT_OK(Accrue_Testall(3, requests, &done, statuses));
    EXPECT(!done && requests[0] != ACCRUE_REQUEST_NULL && requests[2] != ACCRUE_REQUEST_NULL);
    harness_barrier();
    send_one(2, 1);
    while (EXPECT_OK(Accrue_Testall(3, requests, &done, statuses)) && !done)
        sched_yield();
    EXPECT(requests[0] == ACCRUE_REQUEST_NULL && requests[2] == ACCRUE_REQUEST_NULL);
    EXPECT_STATUS(&statuses[0], previous_rank(), 0, 1);
    EXPECT_STATUS(&statuses[2], previous_rank(), 1, 1);
    EXPECT(held[0] == 11 && held[1] == 22 && held[2] == 33);
}

static void waitany_gives_the_one_that_can_complete(void)
{
    static const int order[] = {2, 0, 3, 1};
    uint64_t held[LENGTH_OF(order)] = {0};
    Accrue_Request requests[LENGTH_OF(order)];
    for (int tag = 0; tag < LENGTH_OF(order); tag++)
        requests[tag] = receive_one(&held[tag], tag);
    for (int i = 0; i < LENGTH_OF(order); i++) {
        const int tag = order[i];
        harness_barrier();
        send_one(7, tag);
        int index = -1;
        MPI_Status status;
        EXPECT_OK(Accrue_Waitany(LENGTH_OF(order), requests, &index, &status));
        EXPECT_EQ(index, tag);
        EXPECT_STATUS(&status, previous_rank(), tag, 1);
        EXPECT(held[tag] == 7 && requests[tag] == ACCRUE_REQUEST_NULL);
    }
}

static void a_completed_send_frees_its_buffer(void)
{
    for (int i = 0; i < LENGTHS; i++) {
        const int64_t count = length_at(i);
        uint64_t *sent = items_new(count, 3);
        uint64_t *held = items_new(count, 10);
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        EXPECT_OK(MPIX_Irecv_accumulate(held, count, ITEM, MPI_SUM, previous_rank(), 0,
                                        harness_comm(), &request));
        EXPECT_OK(MPIX_Send_accumulate(sent, count, ITEM, next_rank(), 0, harness_comm()));
        items_fill(sent, count, 1000);
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
        EXPECT_ITEMS(held, count, 13);
        free(sent);
        free(held);
    }
}

/* Every rank sends to every rank on the job's route and on the host's, all into one array. */
static void everyone_into_one_array(int64_t count)
{
    const MPI_Comm comms[] = {harness_comm(), MPI_COMM_WORLD, harness_comm()};
    const int messages = LENGTH_OF(comms) * harness.size;
    Accrue_Request *requests = harness_alloc(2 * (size_t)messages * sizeof(Accrue_Request));
    uint64_t *sent = items_new(count, sent_by(harness.rank));
    uint64_t *held = items_new(count, 1);
    uint64_t total = 1;
    for (int i = 0; i < messages; i++) {
        total += sent_by(i % harness.size);
        EXPECT_OK(MPIX_Irecv_accumulate(held, count, ITEM, MPI_SUM, i % harness.size, 0,
                                        comms[i / harness.size], &requests[i]));
    }
    for (int i = 0; i < messages; i++)
        EXPECT_OK(MPIX_Isend_accumulate(sent, count, ITEM, i % harness.size, 0,
                                        comms[i / harness.size], &requests[messages + i]));
    /* While this thread is in MPI, host data lands here and engine data on the helper thread. */
    harness_barrier();
    EXPECT_OK(Accrue_Waitall(2 * messages, requests, MPI_STATUSES_IGNORE));
    EXPECT_ITEMS(held, count, total);
    free(requests);
    free(sent);
    free(held);
}

static void overlapping_receives_lose_no_update_across_routes(void)
{
    for (int i = 0; i < LENGTHS; i++)
        everyone_into_one_array(length_at(i));
}

/* The order is unspecified, but each item is one of the two messages' and never a mixture. */
static void overlapping_stores_leave_whole_items(void)
{
    const int64_t count = long_length();
    uint64_t *sent[2] = {items_new(count, sent_by(0)), items_new(count, sent_by(1))};
    uint64_t *held = items_new(count, 0);
    Accrue_Request requests[4];
    for (int k = 0; k < 2; k++) {
        EXPECT_OK(MPIX_Irecv_accumulate(held, count, ITEM, MPI_REPLACE, previous_rank(), k,
                                        harness_comm(), &requests[k]));
        EXPECT_OK(MPIX_Isend_accumulate(sent[k], count, ITEM, next_rank(), k, harness_comm(),
                                        &requests[2 + k]));
    }
    EXPECT_OK(Accrue_Waitall(4, requests, MPI_STATUSES_IGNORE));
    int64_t mixtures = 0;
    for (int64_t i = 0; i < count; i++)
        mixtures += held[i] != sent[0][i] && held[i] != sent[1][i];
    EXPECT_EQ(mixtures, 0);
    free(sent[0]);
    free(sent[1]);
    free(held);
}

HARNESS_MAIN("1 host, 2 streamed, 3 staged, 1 shm, 2 shm, 3 shm tiny chaos, 2 tcp, 4 nodes tiny, "
             "2 shm multiple ACCRUE_STREAM_MIN=1",
             TEST(isendrecv_completes_by_wait_or_by_test_alone),
             TEST(null_requests_are_complete_with_an_empty_status),
             TEST(empty_arrays_of_requests_are_complete),
             TEST(proc_null_requests_are_complete_at_once),
             TEST(test_is_false_until_the_message_is_sent), TEST(testall_completes_all_or_none),
             TEST(waitany_gives_the_one_that_can_complete), TEST(a_completed_send_frees_its_buffer),
             TEST(overlapping_receives_lose_no_update_across_routes),
             TEST(overlapping_stores_leave_whole_items))
