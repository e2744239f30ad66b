/* Every point-to-point call, in many patterns of use, beside the best way to do the same with
 * plain MPI. It is for finding where Accrue is weakest, so the worst case comes first. */
#include "bench.h"
#include "reductions.h"

#include <stdlib.h>

enum { IN_FLIGHT = 64, QUEUED = 1000, LATE_MICROSECONDS = 100, PAUSE_MICROSECONDS = 500 };

struct pattern {
    const char *name;
    void (*plain)(void), (*accrue)(void);
    int messages; /* each with its own part of the buffers */
    int sizes[3];
    void (*rewrite)(int step);
    bool singly;
};

static const struct reduction *reduction;
static const struct pattern *pattern;
static char *outgoing, *scratch, *result;
static MPI_Count bytes; /* in a message */
static int count, rank;
static MPI_Comm comm, engine;

static MPI_Request plain_requests[2 * QUEUED];
static MPI_Status statuses[2 * QUEUED];
static Accrue_Request requests[2 * QUEUED];

static void compute_for(int microseconds)
{
    const double end = clock_now() + 1e-6 * microseconds;
    while (clock_now() < end)
        continue;
}

static void outgoing_rewrite(int step)
{
    doubles_write((double *)outgoing, bytes * pattern->messages / 8, step);
}

static void result_rewrite(int step)
{
    doubles_write((double *)result, bytes / 8, step);
}

static void paused_rewrite(int step)
{
    compute_for(PAUSE_MICROSECONDS);
    outgoing_rewrite(step);
}

/* The steps that the patterns are made of, each for message k: first in plain MPI. */

static void plain_reduce(int k)
{
    reduction->loop(result + k * bytes, scratch + k * bytes, count);
}

static void plain_swap(const char *source)
{
    MPI_Sendrecv(source, count, reduction->type, peer, 0, reduction->loop ? scratch : result, count,
                 reduction->type, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (reduction->loop)
        plain_reduce(0);
}

static void plain_send(void)
{
    MPI_Send(outgoing, count, reduction->type, peer, 0, MPI_COMM_WORLD);
}

static void plain_receive(int source, int tag, int k)
{
    MPI_Recv(scratch, count, reduction->type, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    reduction->loop(result + k * bytes, scratch, count);
}

static void plain_isend(int k, int dest)
{
    MPI_Isend(outgoing + k * bytes, count, reduction->type, dest, k, MPI_COMM_WORLD,
              &plain_requests[k]);
}

static void accrue_swap(const void *source, int partner)
{
    MPIX_Sendrecv_accumulate(source, count, reduction->type, partner, 0, result, count,
                             reduction->type, reduction->op, partner, 0, comm, MPI_STATUS_IGNORE);
}

static void accrue_send(void)
{
    MPIX_Send_accumulate(outgoing, count, reduction->type, peer, 0, comm);
}

static void accrue_receive(int source, int tag, int k)
{
    MPIX_Recv_accumulate(result + k * bytes, count, reduction->type, reduction->op, source, tag,
                         comm, MPI_STATUS_IGNORE);
}

static void accrue_isend(int k)
{
    MPIX_Isend_accumulate(outgoing + k * bytes, count, reduction->type, peer, k, comm,
                          &requests[k]);
}

/* The patterns. */

static void plain_exchange(void)
{
    plain_swap(outgoing);
}

static void accrue_exchange(void)
{
    accrue_swap(outgoing, peer);
}

static void plain_in_place(void)
{
    plain_swap(result);
}

static void accrue_in_place(void)
{
    accrue_swap(MPI_IN_PLACE, peer);
}

static void plain_self(void)
{
    plain_isend(0, rank);
    plain_receive(rank, 0, 0);
    MPI_Waitall(1, plain_requests, statuses);
}

static void accrue_self(void)
{
    accrue_swap(outgoing, rank);
}

static void plain_one_way(void)
{
    if (rank == 0)
        plain_send();
    else
        plain_receive(peer, 0, 0);
}

static void accrue_one_way(void)
{
    if (rank == 0)
        accrue_send();
    else
        accrue_receive(peer, 0, 0);
}

static void plain_late(void)
{
    if (rank == 1)
        compute_for(LATE_MICROSECONDS);
    plain_one_way();
}

static void accrue_late(void)
{
    if (rank == 1)
        compute_for(LATE_MICROSECONDS);
    accrue_one_way();
}

static void plain_ping_pong(void)
{
    if (rank == 0)
        plain_send();
    plain_receive(peer, 0, 0);
    if (rank == 1)
        plain_send();
}

static void accrue_ping_pong(void)
{
    if (rank == 0)
        accrue_send();
    accrue_receive(peer, 0, 0);
    if (rank == 1)
        accrue_send();
}

/* Not MPI_ANY_SOURCE, on which MPICH 5.0 itself hangs under MPIR_CVAR_NOLOCAL. */
static void plain_any_tag(void)
{
    plain_isend(0, peer);
    plain_receive(peer, MPI_ANY_TAG, 0);
    MPI_Waitall(1, plain_requests, statuses);
}

static void accrue_any_tag(void)
{
    accrue_isend(0);
    accrue_receive(peer, MPI_ANY_TAG, 0);
    Accrue_Wait(requests, MPI_STATUS_IGNORE);
}

/* The sender computes between starting its send and waiting for it. */
static void plain_busy_sender(void)
{
    if (rank == 1) {
        plain_receive(peer, 0, 0);
        return;
    }
    plain_isend(0, peer);
    compute_for(LATE_MICROSECONDS);
    MPI_Waitall(1, plain_requests, statuses);
}

static void accrue_busy_sender(void)
{
    if (rank == 1) {
        accrue_receive(peer, 0, 0);
        return;
    }
    accrue_isend(0);
    compute_for(LATE_MICROSECONDS);
    Accrue_Wait(requests, MPI_STATUS_IGNORE);
}

static void plain_posted(void)
{
    const int messages = pattern->messages;
    for (int k = 0; k < messages; k++)
        MPI_Irecv(scratch + k * bytes, count, reduction->type, peer, k, MPI_COMM_WORLD,
                  &plain_requests[messages + k]);
    for (int k = 0; k < messages; k++)
        plain_isend(k, peer);
    for (int k = 0; k < messages; k++) {
        MPI_Wait(&plain_requests[messages + k], MPI_STATUS_IGNORE);
        plain_reduce(k);
    }
    MPI_Waitall(messages, plain_requests, statuses);
}

static int accrue_post(void)
{
    const int messages = pattern->messages;
    for (int k = 0; k < messages; k++)
        MPIX_Irecv_accumulate(result + k * bytes, count, reduction->type, reduction->op, peer, k,
                              comm, &requests[messages + k]);
    for (int k = 0; k < messages; k++)
        accrue_isend(k);
    return 2 * messages;
}

static void accrue_waitall(void)
{
    Accrue_Waitall(accrue_post(), requests, MPI_STATUSES_IGNORE);
}

static void accrue_waitany(void)
{
    const int posted = accrue_post();
    for (int i = 0, index; i < posted; i++)
        Accrue_Waitany(posted, requests, &index, MPI_STATUS_IGNORE);
}

static void accrue_testall(void)
{
    const int posted = accrue_post();
    for (int done = 0; !done;)
        Accrue_Testall(posted, requests, &done, MPI_STATUSES_IGNORE);
}

static void accrue_test(void)
{
    MPIX_Isendrecv_accumulate(outgoing, count, reduction->type, peer, 0, result, count,
                              reduction->type, reduction->op, peer, 0, comm, requests);
    for (int done = 0; !done;)
        Accrue_Test(requests, &done, MPI_STATUS_IGNORE);
}

/* The last message is received first, so each receive searches all that are left. */
static void plain_queue(void)
{
    for (int k = 0; k < pattern->messages; k++)
        plain_isend(k, peer);
    for (int k = pattern->messages - 1; k >= 0; k--)
        plain_receive(peer, k, k);
    MPI_Waitall(pattern->messages, plain_requests, statuses);
}

static void accrue_queue(void)
{
    for (int k = 0; k < pattern->messages; k++)
        accrue_isend(k);
    for (int k = pattern->messages - 1; k >= 0; k--)
        accrue_receive(peer, k, k);
    Accrue_Waitall(pattern->messages, requests, MPI_STATUSES_IGNORE);
}

static const struct pattern patterns[] = {
    {"Sendrecv",
     plain_exchange,
     accrue_exchange,
     1,
     {8200, 131064, 262152},
     outgoing_rewrite,
     false},
    {"in place", plain_in_place, accrue_in_place, 1, {48, 50000, 5000000}, result_rewrite, false},
    {"to self", plain_self, accrue_self, 1, {48, 500000}, outgoing_rewrite, false},
    {"one way", plain_one_way, accrue_one_way, 1, {48, 50000, 5000000}, outgoing_rewrite, false},
    {"ping-pong",
     plain_ping_pong,
     accrue_ping_pong,
     1,
     {48, 2000, 500000},
     outgoing_rewrite,
     false},
    {"any tag", plain_any_tag, accrue_any_tag, 1, {48, 500000}, outgoing_rewrite, false},
    {"late receiver", plain_late, accrue_late, 1, {50000, 1000000}, outgoing_rewrite, true},
    {"busy sender",
     plain_busy_sender,
     accrue_busy_sender,
     1,
     {50000, 1000000},
     outgoing_rewrite,
     true},
    {"after computing", plain_exchange, accrue_exchange, 1, {48, 50000}, paused_rewrite, true},
    {"Waitall", plain_posted, accrue_waitall, 1, {48, 500000}, outgoing_rewrite, false},
    {"Waitany", plain_posted, accrue_waitany, 4, {48, 50000}, outgoing_rewrite, false},
    {"Testall", plain_posted, accrue_testall, 4, {48, 50000}, outgoing_rewrite, false},
    {"Isendrecv and Test", plain_exchange, accrue_test, 1, {48, 500000}, outgoing_rewrite, false},
    {"64 in flight",
     plain_posted,
     accrue_waitall,
     IN_FLIGHT,
     {48, 2000, 50000},
     outgoing_rewrite,
     false},
    {"1000 unmatched", plain_queue, accrue_queue, QUEUED, {48, 5000}, outgoing_rewrite, false},
};

static void run_host(void)
{
    comm = MPI_COMM_WORLD;
    pattern->accrue();
}

static void run_engine(void)
{
    comm = engine;
    pattern->accrue();
}

static const struct table table = {.name = "survey",
                                   .title = "Other calls and patterns, in microseconds a message.",
                                   .contenders =
                                       {
                                           {.name = "plain MPI", .role = BASELINE},
                                           {.name = "host", .role = SUBJECT},
                                           {.name = "engine", .role = SUBJECT},
                                       },
                                   .worst_first = true};

void survey_measure(const struct trial *trial, void (*plain)(void), void (*host)(void),
                    void (*on_engine)(void))
{
    struct contender contenders[] = {table.contenders[0], table.contenders[1], table.contenders[2]};
    contenders[0].run = plain;
    contenders[1].run = host;
    contenders[2].run = on_engine;
    double medians[LENGTH(contenders)];
    trial_measure(trial, contenders, LENGTH(contenders), medians);
    table_add(trial, medians);
}

static void case_measure(const char *name, MPI_Count size)
{
    struct trial trial = {
        .rewrite = pattern->rewrite, .operations = pattern->messages, .singly = pattern->singly};
    if (!trial_select(&trial, size * pattern->messages, "%s, %s", name, size_text(size)))
        return;
    int type_size;
    MPI_Type_size(reduction->type, &type_size);
    bytes = size;
    count = (int)(size / type_size);
    outgoing = memory_allocate(trial.bytes, 1);
    scratch = memory_allocate(trial.bytes, 1);
    trial.result = result = memory_allocate(trial.bytes, 1);
    trial.result_bytes = trial.bytes;
    survey_measure(&trial, pattern->plain, run_host, run_engine);
    free(result);
    free(scratch);
    free(outgoing);
}

void suite_survey(void)
{
    struct reduction reductions[REDUCTIONS];
    reductions_create(reductions);
    rank = world_rank();
    engine = engine_comm();
    table_begin(&table);
    pattern = &patterns[0];
    for (int i = 0; i < LENGTH(reductions); i++) {
        reduction = &reductions[i];
        case_measure(reduction->name, 48);
        case_measure(reduction->name, 400000);
    }
    reduction = &reductions[0];
    for (pattern = patterns; pattern < patterns + LENGTH(patterns); pattern++)
        for (int i = 0; i < LENGTH(pattern->sizes) && pattern->sizes[i]; i++)
            case_measure(pattern->name, pattern->sizes[i]);
    reduction = NULL;
    survey_halos();
    table_end();
    reductions_free(reductions);
}
