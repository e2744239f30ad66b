/* Whether Accrue slows plain MPI in the same process. "Before" precedes the first Accrue call, so
 * this suite must be the first of its run, and its contenders cannot take turns. */
#include "bench.h"

#include <stdlib.h>

enum phase { BEFORE, IDLE, PENDING, PHASES };
enum { SIZES = 3 };

static const MPI_Count sizes[SIZES] = {8, 4 * KIB, 256 * KIB};

static double *message;
static int count;

static void run_ping_pong(void)
{
    if (peer == 1)
        MPI_Send(message, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(message, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (peer == 0)
        MPI_Send(message, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
}

static const struct table table = {
    .name = "bystander",
    .title = "A round trip in plain MPI, in microseconds.",
    .contenders = {
        [BEFORE] = {.name = "before", .role = BASELINE, .run = run_ping_pong},
        [IDLE] = {.name = "engine idle", .role = SUBJECT, .run = run_ping_pong},
        [PENDING] = {.name = "receive pending", .role = SUBJECT, .run = run_ping_pong},
    }};

static bool size_select(struct trial *trial, int i)
{
    *trial = (struct trial){0};
    count = (int)(sizes[i] / doubles_bytes(1));
    return trial_select(trial, sizes[i], "%s", size_text(sizes[i]));
}

static void phase_measure(enum phase phase, double times[SIZES][PHASES])
{
    struct trial trial;
    for (int i = 0; i < SIZES; i++)
        if (size_select(&trial, i))
            trial_measure(&trial, &table.contenders[phase], 1, &times[i][phase]);
}

void suite_bystander(void)
{
    double times[SIZES][PHASES], sum = 1;
    const double term = 2;
    message = memory_allocate(sizes[SIZES - 1], 1);
    phase_measure(BEFORE, times);

    Accrue_Request request;
    MPIX_Irecv_accumulate(&sum, 1, MPI_DOUBLE, MPI_SUM, peer, 0, engine_comm(), &request);
    phase_measure(PENDING, times);
    MPIX_Send_accumulate(&term, 1, MPI_DOUBLE, peer, 0, engine_comm());
    Accrue_Wait(&request, MPI_STATUS_IGNORE);
    if (sum != 3)
        world_fail("the pending receive made 1 + 2 into %g", sum);
    phase_measure(IDLE, times);

    struct trial trial;
    table_begin(&table);
    for (int i = 0; i < SIZES; i++)
        if (size_select(&trial, i))
            table_add(&trial, times[i]);
    table_end();
    free(message);
}
