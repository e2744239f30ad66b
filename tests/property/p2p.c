/* Runs random point-to-point programs, and compares every byte and status with the serial model.
 * TEST_OPERATIONS is the number of messages, and TEST_FIRST_PROGRAM where to begin. */
#include "program.h"

#include <accrue.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct program program;
static MPI_Comm comms[COMMS];
static char *pool, *expected, *private_memory, *shared_memory;
static char *memory; /* one of the last two */

/* By step. */
static Accrue_Request requests[STEPS_MAX];

static const struct call *call_at(int step)
{
    return &program.calls[step][harness.rank];
}

static void check_status(const struct message *message, const MPI_Status *status)
{
    if (!message)
        return;
    int bytes = -1;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    EXPECT_EQ(status->MPI_SOURCE, message->source);
    EXPECT_EQ(status->MPI_TAG, message->tag);
    EXPECT_EQ(bytes, message->count * reductions[message->reduction].element_bytes);
}

#define SENT(message)                                                                              \
    memory + (message)->from.offset, (int)(message)->from.entries,                                 \
        model_datatype((message)->reduction, (message)->from.pattern), (message)->dest,            \
        (message)->tag
#define HELD(message)                                                                              \
    memory + (message)->into.offset, (int)(message)->into.entries,                                 \
        model_datatype((message)->reduction, (message)->into.pattern)
#define WANTED(message) (message)->wanted_source, (message)->wanted_tag, comms[(message)->comm]

static int start_send(const struct call *call, Accrue_Request *request)
{
    const struct message *out = call->send;
    if (call->plain)
        return MPI_Send(SENT(out), comms[out->comm]);
    if (call->blocking)
        return MPIX_Send_accumulate(SENT(out), comms[out->comm]);
    return MPIX_Isend_accumulate(SENT(out), comms[out->comm], request);
}

static int start_receive(const struct call *call, Accrue_Request *request, MPI_Status *status)
{
    const struct message *in = call->receive;
    MPI_Op op = reductions[in->reduction].op;
    if (call->plain)
        return MPI_Recv(HELD(in), WANTED(in), status);
    if (call->blocking)
        return MPIX_Recv_accumulate(HELD(in), op, WANTED(in), status);
    return MPIX_Irecv_accumulate(HELD(in), op, WANTED(in), request);
}

static int start_exchange(const struct call *call, Accrue_Request *request, MPI_Status *status)
{
    const struct message *out = call->send;
    const struct message *in = call->receive;
    MPI_Op op = reductions[in->reduction].op;
    if (call->in_place && call->blocking)
        return MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out->dest, out->tag,
                                        HELD(in), op, WANTED(in), status);
    if (call->in_place)
        return MPIX_Isendrecv_accumulate(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out->dest, out->tag,
                                         HELD(in), op, WANTED(in), request);
    if (call->blocking)
        return MPIX_Sendrecv_accumulate(SENT(out), HELD(in), op, WANTED(in), status);
    return MPIX_Isendrecv_accumulate(SENT(out), HELD(in), op, WANTED(in), request);
}

static void start(int step)
{
    const struct call *call = call_at(step);
    MPI_Status status = {0};
    if (call->send && call->receive)
        EXPECT_OK(start_exchange(call, &requests[step], &status));
    else if (call->receive)
        EXPECT_OK(start_receive(call, &requests[step], &status));
    else if (call->send)
        EXPECT_OK(start_send(call, &requests[step]));
    if (call->blocking)
        check_status(call->receive, &status);
}

static void finish(int step)
{
    MPI_Status status;
    int done = 0;
    if (call_at(step)->polled) {
        while (EXPECT_OK(Accrue_Test(&requests[step], &done, &status)) && !done)
            sched_yield();
    } else {
        EXPECT_OK(Accrue_Wait(&requests[step], &status));
    }
    check_status(call_at(step)->receive, &status);
}

static void finish_the_rest(void)
{
    bool pending[STEPS_MAX] = {false};
    MPI_Status statuses[STEPS_MAX];
    for (int step = 0; step < program.steps; step++)
        pending[step] = requests[step] != ACCRUE_REQUEST_NULL;
    int answer = 0;
    if (program.ending == BY_WAITALL) {
        EXPECT_OK(Accrue_Waitall(program.steps, requests, statuses));
    } else if (program.ending == BY_TESTALL) {
        while (EXPECT_OK(Accrue_Testall(program.steps, requests, &answer, statuses)) && !answer)
            sched_yield();
    } else {
        MPI_Status status;
        while (EXPECT_OK(Accrue_Waitany(program.steps, requests, &answer, &status)) &&
               answer != MPI_UNDEFINED)
            statuses[answer] = status;
    }
    for (int step = 0; step < program.steps; step++)
        if (pending[step])
            check_status(call_at(step)->receive, &statuses[step]);
}

static void take_step(int step)
{
    if (call_at(step)->delay > 0)
        harness_sleep(call_at(step)->delay * 1e-6);
    if (program.barrier_before == step)
        harness_barrier();
    for (int later = step + 1; later < program.steps; later++)
        if (call_at(later)->start == step)
            start(later);
    if (call_at(step)->start == step)
        start(step);
    for (int earlier = 0; earlier <= step; earlier++)
        if (requests[earlier] != ACCRUE_REQUEST_NULL && call_at(earlier)->finish == step)
            finish(earlier);
}

static void describe_calls(void)
{
    for (int step = 0; step < program.steps; step++) {
        const struct call *call = call_at(step);
        const struct message *in = call->receive;
        if (in)
            fprintf(stderr,
                    "rank %d, step %d: %s of %" PRId64 " from rank %d on communicator %d, pattern "
                    "%d to %d at byte %" PRId64 "%s%s%s\n",
                    harness.rank, step, reductions[in->reduction].name, in->count, in->source,
                    in->comm, in->from.pattern, in->into.pattern, in->into.offset,
                    call->send ? ", exchange" : "", call->in_place ? " in place" : "",
                    call->blocking ? ", blocking" : "");
    }
}

/* No region is both sent and received into, except within one call, which sends the value on
   entry. So every message carries part of its sender's first contents. */
static void run_and_compare(void)
{
    const size_t bytes = (size_t)program.bytes[harness.rank];
    memory = program.shared ? shared_memory : private_memory;
    memcpy(memory, pool + program.image[harness.rank], bytes);
    memcpy(expected, memory, bytes);
    for (int i = 0; i < program.message_count; i++) {
        const struct message *message = &program.messages[i];
        if (message->dest == harness.rank)
            model_deliver(message->reduction, message->count, pool + program.image[message->source],
                          &message->from, expected, &message->into);
    }

    const bool failed_before = harness_failed();
    for (int step = 0; step < program.steps; step++)
        take_step(step);
    finish_the_rest();
    if (!EXPECT_BYTES(memory, expected, bytes) && !failed_before)
        describe_calls();
    if (program.barrier_before == program.steps)
        harness_barrier();
}

static void set_up(void)
{
    model_create();
    for (int i = 0; i < HOST_COMM; i++)
        comms[i] = harness_comm_dup(MPI_COMM_WORLD);
    comms[HOST_COMM] = MPI_COMM_WORLD;
    pool = harness_alloc(POOL_BYTES);
    expected = harness_alloc(MEMORY_BYTES);
    private_memory = harness_alloc(MEMORY_BYTES);
    EXPECT_OK(Accrue_Alloc_shared(SHARED_BYTES, MPI_COMM_WORLD, &shared_memory));
    struct rng rng = rng_stream(0);
    model_fill(&rng, pool, POOL_BYTES);
}

static void tear_down(void)
{
    EXPECT_OK(Accrue_Free_shared(shared_memory));
    free(private_memory);
    free(expected);
    free(pool);
    for (int i = 0; i < HOST_COMM; i++)
        MPI_Comm_free(&comms[i]);
    model_free();
}

/* Collective. */
static bool anyone_failed(void)
{
    int failed = harness_failed();
    MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    harness_restart_clock();
    return failed;
}

static void random_programs_give_the_serial_result(void)
{
    if (!EXPECT_BETWEEN(harness.size, 1, RANKS_MAX))
        return;
    const int64_t usual = (harness.large ? 100000 : 10000) / (harness.sanitized ? 4 : 1);
    const int64_t wanted = harness_option("TEST_OPERATIONS", usual);
    int64_t operations = 0;
    set_up();
    for (int64_t number = harness_option("TEST_FIRST_PROGRAM", 0); operations < wanted; number++) {
        if (number % PROGRAMS_PER_MEETING == 0 && anyone_failed())
            break;
        harness_note("TEST_FIRST_PROGRAM=%" PRId64, number);
        program_generate(&program, number);
        run_and_compare();
        operations += program.message_count;
    }
    tear_down();
    if (harness.rank == 0)
        printf("(%" PRId64 " messages) ", operations);
}

HARNESS_MAIN("1 shm, 2 host, 3 streamed, 2 streamed tiny UCX_TLS=tcp,self, 2 staged tiny, 2 shm, "
             "4 shm tiny, 2 shm tiny chaos, 2 tcp, 2 tcp tiny chaos, 2 mpi, 3 mpi-nodes tiny, 2 "
             "host no-reads, 3 host multiple, 4 nodes multiple, "
             "2 streamed large, 2 shm large, 3 shm tiny large, 2 shm chaos large, 2 tcp large, "
             "3 nodes tiny chaos large",
             TEST(random_programs_give_the_serial_result),
             LARGE_TEST(random_programs_give_the_serial_result))
