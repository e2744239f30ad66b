/* Contiguous messages: the exchange at every size, and every other point-to-point call in many
 * patterns of use. A pattern is written once, from calls that go by plain MPI or by Accrue. */
#include "bench.h"

enum { MAX_MESSAGES = 1000 };

struct reduction {
    const char *name;
    MPI_Datatype type;
    MPI_Op op;
    reduce_loop *loop; /* NULL to store */
};

struct pattern {
    const char *group, *name;
    int messages; /* each with its own part of the buffers */
    int sizes[3];
    action *run;
    action *plain;         /* if it is not the same */
    action *write, *pause; /* as in a trial */
};

static struct reduction reduction;
static MPI_Count doubles; /* that a message spans */
static int count, messages, rank, left, right;

static MPI_Request plain_requests[2 * MAX_MESSAGES];
static MPI_Status statuses[2 * MAX_MESSAGES];
static Accrue_Request requests[2 * MAX_MESSAGES];

/* The calls, each for message k. */

static void message_swap(struct workspace *own, bool in_place)
{
    const MPI_Datatype type = reduction.type;
    if (own->route != PLAIN) {
        MPIX_Sendrecv_accumulate(in_place ? MPI_IN_PLACE : own->source, count, type, right, 0,
                                 own->result, count, type, reduction.op, left, 0, own->comm,
                                 MPI_STATUS_IGNORE);
        return;
    }
    MPI_Sendrecv(in_place ? own->result : own->source, count, type, right, 0,
                 reduction.loop ? own->scratch : own->result, count, type, left, 0, own->comm,
                 MPI_STATUS_IGNORE);
    if (reduction.loop)
        reduction.loop(own->result, own->scratch, count);
}

static void message_send(struct workspace *own)
{
    if (own->route == PLAIN)
        MPI_Send(own->source, count, MPI_DOUBLE, peer, 0, own->comm);
    else
        MPIX_Send_accumulate(own->source, count, MPI_DOUBLE, peer, 0, own->comm);
}

static void message_receive(struct workspace *own, int source, int tag, int k)
{
    double *sums = own->result + k * doubles;
    if (own->route != PLAIN) {
        MPIX_Recv_accumulate(sums, count, MPI_DOUBLE, MPI_SUM, source, tag, own->comm,
                             MPI_STATUS_IGNORE);
        return;
    }
    MPI_Recv(own->scratch, count, MPI_DOUBLE, source, tag, own->comm, MPI_STATUS_IGNORE);
    double_sum(sums, own->scratch, count);
}

static void sends_start(struct workspace *own, int dest)
{
    for (int k = 0; k < messages; k++) {
        const double *terms = own->source + k * doubles;
        if (own->route == PLAIN)
            MPI_Isend(terms, count, MPI_DOUBLE, dest, k, own->comm, &plain_requests[k]);
        else
            MPIX_Isend_accumulate(terms, count, MPI_DOUBLE, dest, k, own->comm, &requests[k]);
    }
}

static void sends_wait(struct workspace *own)
{
    if (own->route == PLAIN)
        MPI_Waitall(messages, plain_requests, statuses);
    else
        Accrue_Waitall(messages, requests, MPI_STATUSES_IGNORE);
}

/* The patterns. */

static void run_exchange(struct workspace *own)
{
    message_swap(own, false);
}

static void run_in_place(struct workspace *own)
{
    message_swap(own, true);
}

static void run_self(struct workspace *own)
{
    if (own->route != PLAIN) {
        MPIX_Sendrecv_accumulate(own->source, count, MPI_DOUBLE, rank, 0, own->result, count,
                                 MPI_DOUBLE, MPI_SUM, rank, 0, own->comm, MPI_STATUS_IGNORE);
        return;
    }
    sends_start(own, rank);
    message_receive(own, rank, 0, 0);
    sends_wait(own);
}

static void run_one_way(struct workspace *own)
{
    if (rank == 0)
        message_send(own);
    else
        message_receive(own, peer, 0, 0);
}

static void run_ping_pong(struct workspace *own)
{
    run_one_way(own);
    if (rank == 1)
        message_send(own);
    else
        message_receive(own, peer, 0, 0);
}

static void run_late_receiver(struct workspace *own)
{
    if (rank == 1)
        compute_for(100e-6);
    run_one_way(own);
}

static void run_busy_sender(struct workspace *own)
{
    if (rank == 1) {
        message_receive(own, peer, 0, 0);
        return;
    }
    sends_start(own, peer);
    compute_for(100e-6);
    sends_wait(own);
}

/* Not MPI_ANY_SOURCE, on which MPICH 5.0 itself hangs under MPIR_CVAR_NOLOCAL. */
static void run_any_tag(struct workspace *own)
{
    sends_start(own, peer);
    message_receive(own, peer, MPI_ANY_TAG, 0);
    sends_wait(own);
}

/* The last message is received first, so each receive searches all that are left. */
static void run_queue(struct workspace *own)
{
    sends_start(own, peer);
    for (int k = messages - 1; k >= 0; k--)
        message_receive(own, peer, k, k);
    sends_wait(own);
}

/* Plain MPI's side of the non-blocking patterns, however Accrue's requests are completed. */
static void run_posted(struct workspace *own)
{
    for (int k = 0; k < messages; k++)
        MPI_Irecv(own->scratch + k * doubles, count, MPI_DOUBLE, peer, k, own->comm,
                  &plain_requests[messages + k]);
    sends_start(own, peer);
    for (int k = 0; k < messages; k++) {
        MPI_Wait(&plain_requests[messages + k], MPI_STATUS_IGNORE);
        double_sum(own->result + k * doubles, own->scratch + k * doubles, count);
    }
    sends_wait(own);
}

static int requests_post(struct workspace *own)
{
    for (int k = 0; k < messages; k++)
        MPIX_Irecv_accumulate(own->result + k * doubles, count, MPI_DOUBLE, MPI_SUM, peer, k,
                              own->comm, &requests[messages + k]);
    sends_start(own, peer);
    return 2 * messages;
}

static void run_waitall(struct workspace *own)
{
    Accrue_Waitall(requests_post(own), requests, MPI_STATUSES_IGNORE);
}

static void run_waitany(struct workspace *own)
{
    const int total = requests_post(own);
    for (int i = 0, index; i < total; i++)
        Accrue_Waitany(total, requests, &index, MPI_STATUS_IGNORE);
}

static void run_testall(struct workspace *own)
{
    const int total = requests_post(own);
    for (int done = 0; !done;)
        Accrue_Testall(total, requests, &done, MPI_STATUSES_IGNORE);
}

static void run_test(struct workspace *own)
{
    MPIX_Isendrecv_accumulate(own->source, count, MPI_DOUBLE, peer, 0, own->result, count,
                              MPI_DOUBLE, MPI_SUM, peer, 0, own->comm, requests);
    for (int done = 0; !done;)
        Accrue_Test(requests, &done, MPI_STATUS_IGNORE);
}

static void result_write(struct workspace *own)
{
    doubles_write(own->result, doubles, own->step);
}

static void sender_write(struct workspace *own)
{
    if (rank == 0)
        doubles_write(own->source, doubles, own->step);
}

/* Long enough for a helper thread to go to sleep. */
static void both_pause(struct workspace *own)
{
    (void)own;
    compute_for(500e-6);
}

static const char blocking[] = "blocking patterns", posted[] = "non-blocking calls",
                  uneven[] = "uneven ranks";

static const struct pattern patterns[] = {
    {blocking, "Sendrecv", 1, {8200, 131064, 262152}, .run = run_exchange},
    {blocking, "in place", 1, {48, 50000, 5000000}, .run = run_in_place, .write = result_write},
    {blocking, "to self", 1, {48, 500000}, .run = run_self},
    {blocking, "one way", 1, {48, 50000, 5000000}, .run = run_one_way, .write = sender_write},
    {blocking, "ping-pong", 1, {48, 2000, 500000}, .run = run_ping_pong},
    {blocking, "any tag", 1, {48, 500000}, .run = run_any_tag},
    {blocking, "1000 unmatched", MAX_MESSAGES, {48, 5000}, .run = run_queue},
    {posted, "Waitall", 1, {48, 500000}, .run = run_waitall, .plain = run_posted},
    {posted, "Waitany", 4, {48, 50000}, .run = run_waitany, .plain = run_posted},
    {posted, "Testall", 4, {48, 50000}, .run = run_testall, .plain = run_posted},
    {posted, "Isendrecv and Test", 1, {48, 500000}, .run = run_test, .plain = run_exchange},
    {posted, "64 in flight", 64, {48, 2000, 50000}, .run = run_waitall, .plain = run_posted},
    {uneven, "late receiver", 1, {50000, 1000000}, .run = run_late_receiver, .write = sender_write},
    {uneven, "busy sender", 1, {50000, 1000000}, .run = run_busy_sender, .write = sender_write},
    {uneven, "after a pause", 1, {48, 50000}, .run = run_exchange, .pause = both_pause},
};

/* Sets up for messages of `size` bytes, which are summed as doubles unless `how` says otherwise. */
static bool messages_select(struct trial *trial, const char *name, MPI_Count size, int number,
                            const struct reduction *how)
{
    reduction = how ? *how : (struct reduction){"", MPI_DOUBLE, MPI_SUM, double_sum};
    int type_size;
    MPI_Type_size(reduction.type, &type_size);
    count = (int)(size / type_size);
    doubles = size / doubles_bytes(1);
    messages = number;
    rank = world_rank();
    left = (rank + world_size() - 1) % world_size();
    right = (rank + 1) % world_size();
    return trial_select(trial, size * number, "%s%s%s", name, *name ? " " : "", size_text(size));
}

static void routes_run(const struct trial *trial, action *plain, action *run)
{
    trial_run(trial, (struct contender[]){{"plain MPI", BASELINE, PLAIN, .run = plain},
                                          {"host", SUBJECT, HOST, .run = run},
                                          {"engine", SUBJECT, ENGINE, .run = run},
                                          {0}});
}

void suite_exchange(void)
{
    static const MPI_Count sizes[] = {8,        64,      200,      KIB,       3000,   4 * KIB,
                                      16 * KIB, 40008,   64 * KIB, 256 * KIB, 600008, MIB,
                                      3000008,  8 * MIB, 32 * MIB, 128 * MIB};
    static const struct contender contenders[] = {
        {"plain MPI", BASELINE, PLAIN, .run = run_exchange},
        {"host", SUBJECT, HOST, .run = run_exchange},
        {"engine", SUBJECT, ENGINE, .run = run_exchange},
        {"shared", SUBJECT, SHARED, .run = run_exchange, .versus = "engine"},
        {"direct", REFERENCE, DIRECT, .run = run_exchange, .versus = "engine"},
        {0}};
    struct trial trial = {.group = "exchange"};
    for (int i = 0; i < LENGTH(sizes); i++)
        if (messages_select(&trial, "", sizes[i], 1, NULL))
            trial_run(&trial, contenders);
}

static void user_blend(void *terms, void *sums, int *length, MPI_Datatype *type)
{
    (void)type;
    double_blend(sums, terms, *length);
}

void suite_forms(void)
{
    MPI_Op blend;
    MPI_Op_create(user_blend, 0, &blend);
    const struct reduction reductions[] = {
        {"double product", MPI_DOUBLE, MPI_PROD, double_product},
        {"double max", MPI_DOUBLE, MPI_MAX, double_max},
        {"float sum", MPI_FLOAT, MPI_SUM, float_sum},
        {"complex sum", MPI_C_DOUBLE_COMPLEX, MPI_SUM, complex_sum},
        {"int sum", MPI_INT, MPI_SUM, int_sum},
        {"int64 max", MPI_INT64_T, MPI_MAX, int64_max},
        {"byte xor", MPI_UINT8_T, MPI_BXOR, byte_xor},
        {"int maxloc", MPI_2INT, MPI_MAXLOC, pair_maxloc},
        {"replace", MPI_DOUBLE, MPI_REPLACE, NULL},
        {"user op", MPI_DOUBLE, blend, double_blend},
    };
    struct trial trial = {.group = "other types and ops"};
    for (int i = 0; i < 2 * LENGTH(reductions); i++)
        if (messages_select(&trial, reductions[i / 2].name, i % 2 ? 400000 : 48, 1,
                            &reductions[i / 2]))
            routes_run(&trial, run_exchange, run_exchange);
    MPI_Op_free(&blend);

    for (const struct pattern *p = patterns; p < patterns + LENGTH(patterns); p++) {
        trial = (struct trial){.group = p->group, .write = p->write, .pause = p->pause};
        for (int i = 0; i < LENGTH(p->sizes) && p->sizes[i]; i++)
            if (messages_select(&trial, p->name, p->sizes[i], p->messages, NULL))
                routes_run(&trial, p->plain ? p->plain : p->run, p->run);
    }
}

void suite_crowd(void)
{
    static const MPI_Count sizes[] = {64, 64 * KIB, MIB};
    /* On a crowded machine the barrier before a sample leaves the ranks milliseconds apart. */
    struct trial trial = {.group = "more ranks than cores", .least_steps = 24, .small_pages = true};
    for (int i = 0; i < LENGTH(sizes); i++)
        if (messages_select(&trial, "", sizes[i], 1, NULL))
            routes_run(&trial, run_exchange, run_exchange);
}

/* A case can reuse, unseen, memory that the library kept from the one before. So the report gives
 * each group a process of its own. */
void suite_memory(void)
{
    const MPI_Count size = options.max_bytes < 256 * MIB ? options.max_bytes & ~7 : 256 * MIB;
    struct trial trial = {.group = "exchange apart", .memory = true};
    if (size > 0 && messages_select(&trial, "", size, 1, NULL))
        routes_run(&trial, run_exchange, run_exchange);
    trial.group = "exchange in place";
    trial.write = result_write;
    if (size > 0 && messages_select(&trial, "", size, 1, NULL))
        routes_run(&trial, run_in_place, run_in_place);
    halos_weigh();
}

/* Whether Accrue slows plain MPI in the same process. The first phase precedes the first Accrue
 * call, so the phases cannot take turns. */
void suite_bystander(void)
{
    enum { BEFORE, PENDING, IDLE };
    static const char *const phases[] = {"before", "receive pending", "engine idle"};
    static const MPI_Count sizes[] = {8, 4 * KIB, 256 * KIB};
    double before[LENGTH(sizes)] = {0}, sum = 1;
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    for (int phase = BEFORE; phase <= IDLE; phase++) {
        if (phase == PENDING)
            MPIX_Irecv_accumulate(&sum, 1, MPI_DOUBLE, MPI_SUM, peer, 0, route_comm(ENGINE),
                                  &request);
        if (phase == IDLE) {
            MPIX_Send_accumulate(&(double){2}, 1, MPI_DOUBLE, peer, 0, route_comm(ENGINE));
            Accrue_Wait(&request, MPI_STATUS_IGNORE);
        }
        for (int i = 0; i < LENGTH(sizes); i++) {
            struct trial trial = {.group = "plain MPI beside Accrue", .earlier = before[i]};
            if (!messages_select(&trial, "", sizes[i], 1, NULL))
                continue;
            const double time = trial_run(
                &trial,
                (struct contender[]){{phases[phase], BASELINE, PLAIN, .run = run_ping_pong}, {0}});
            if (phase == BEFORE)
                before[i] = time;
        }
    }
    if (sum != 3)
        world_fail("the pending receive made 1 + 2 into %g", sum);
}
