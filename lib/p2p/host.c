/* An operation on an ordinary communicator: the host MPI matches it and carries it.
 *
 * The message is received as MPI_PACKED, which matches any type, and in one of three ways:
 *
 *   streamed  a receive hook hands each piece to the intake, and the staging area stays untouched
 *   staged    it lands in the area, and is reduced from there
 *   stored    for MPI_REPLACE, it lands in the user's buffer
 *
 * The host never gets the user's layout. Before 4.2, MPICH mishandles a fragment that splits one of
 * its elements. */
#include "p2p/operation.h"
#include "util/lock.h"

#include <inttypes.h>
#include <stdlib.h>

/* Accrue packs up to ten times faster than an MPI's datatype engine, but needs room for it all. */
enum { PACK_MAX = 4 * MIB };

/* The non-blocking receives that have not finished. */
static atomic_int pending_receives;

/* ---- What is known of each peer. None of it can change a result. ---- */

enum habit {
    TAPS = 1,      /* it took the last long send from the outbox */
    LOOKED_UP = 2, /* the launcher was asked about it */
    IS_NEAR = 4,   /* the host reads its long messages from its memory */
    PUSHES = 8     /* but some very long one came another way, as one with gaps does */
};

/* Those of MPI_ANY_SOURCE come last. */
static atomic_uchar *habits_of(struct communicator *communicator, int rank)
{
    static atomic_uchar shared; /* for want of memory */
    atomic_uchar *habits = communicator->habits;
    if (unlikely(!habits)) {
        atomic_uchar *made = calloc((size_t)communicator->peer_count + 1, sizeof *made);
        if (!made)
            return &shared;
        if (atomic_compare_exchange_strong(&communicator->habits, &habits, made))
            habits = made;
        else
            free((void *)made);
    }
    return &habits[rank == MPI_ANY_SOURCE ? communicator->peer_count : rank];
}

static void habit_note(atomic_uchar *habits, enum habit habit, bool has)
{
    if (has != ((*habits & habit) != 0))
        *habits ^= (unsigned char)habit;
}

/* Inside a node they are quick enough, and a longer message would be much to hold. */
static int64_t near_fragments_min(void)
{
    return min64(settings.stream_min, 4 * (int64_t)MIB);
}

/* What no hook sees is held whole. The sender's layout is taken to be like this rank's. */
OUT_OF_LINE static enum fragments fragments_for_large(const struct arguments *given)
{
    const bool is_huge = view_bytes(&given->receive_view) >= settings.stream_min;
    atomic_uchar *habits = habits_of(given->communicator, given->receive.rank);
    if (!(*habits & (LOOKED_UP | IS_NEAR)))
        *habits |= LOOKED_UP | (host_seems_near(given->comm, given->receive.rank) ? IS_NEAR : 0);
    if (!(*habits & IS_NEAR))
        return is_huge ? FRAGMENTS_ALWAYS : FRAGMENTS_NEVER;
    const bool has_gaps = (*habits & PUSHES) || !view_block(&given->receive_view) ||
                          (given->sends && !view_block(&given->send_view));
    return (has_gaps ? FRAGMENTS_IF_READ : 0) | FRAGMENTS_IF_SHARED |
           (is_huge ? FRAGMENTS_IF_NETWORK : 0);
}

OUT_OF_LINE static void habits_learn(const struct operation *operation, int64_t bytes)
{
    const struct intake *intake = &operation->host.intake;
    atomic_uchar *habits = habits_of(operation->given.communicator, operation->given.receive.rank);
    if (intake->was_read && operation->given.receive.rank != MPI_ANY_SOURCE)
        habit_note(habits, IS_NEAR, true);
    if (intake->hooked == 0 && bytes >= near_fragments_min())
        habit_note(habits, PUSHES, true);
}

/* ---- Choosing the way ---- */

/* With none, the only thing that can go wrong is that the MPI goes past the hooks. */
static enum statistic obstacle_to_streaming(const struct operation *operation)
{
    if (!settings.streaming)
        return STAT_staged_off_messages;
    if (operation->overlap != VIEWS_APART)
        return STAT_staged_overlap_messages;
    return operation->target.reducer->needs_mpi ? STAT_staged_op_messages
                                                : STAT_staged_no_ucx_messages;
}

/* The host never finds a message too long that UCX delivers in fragments. That is the only cure for
   its faults in reporting truncation where threads forbid an interception, and for a short message
   the cheaper one. */
static void choose_way(struct operation *operation, bool by_request)
{
    struct host_transfer *transfer = &operation->host;
    struct intake *intake = &transfer->intake;
    const int64_t capacity = intake->sink.capacity;
    const bool is_apart = operation->overlap == VIEWS_APART;
    const bool is_long = capacity >= host.read_min, is_large = capacity >= near_fragments_min();
    const bool misraised = host.raises_on_world && by_request;
    intake->outcome = obstacle_to_streaming(operation);
    intake->follows = operation->overlap == VIEWS_SAME ? transfer->offer : NULL;
    const bool can_stream = settings.streaming && (is_apart || intake->follows) &&
                            !(intake->sink.needs_mpi && host.is_threaded);
    transfer->has_slack = host.is_threaded && error_could_be_lost(operation->given.comm);
    if (transfer->has_slack || (misraised && (host.is_threaded || (!is_long && can_stream))))
        intake->hook.fragments = FRAGMENTS_ALWAYS;
    else if (can_stream && is_apart && is_large)
        intake->hook.fragments =
            !is_long ? FRAGMENTS_ALWAYS : fragments_for_large(&operation->given);
    else
        intake->hook.fragments = FRAGMENTS_NEVER;
    intake->streams = can_stream && (is_long || intake->hook.fragments != FRAGMENTS_NEVER);
}

/* MPI's own stores are not under the lock, so no other receive may be able to overlap them. */
static bool can_store(const struct operation *operation)
{
    return operation->target.reducer->replaces && operation->overlap == VIEWS_APART &&
           operation->host.intake.sink.block && !host.overruns && engine_is_left_alone() &&
           pending_receives == 0;
}

/* ---- Errors ---- */

static void note_error(struct operation *operation, int code, bool raised)
{
    if (unlikely(code != MPI_SUCCESS) && operation->host.code == MPI_SUCCESS) {
        operation->host.code = code;
        operation->raised = raised;
    }
}

/* Sets a handler aside if a truncation would not otherwise reach the user as it should. A receive
   that only UCX can fill, through the hook, is never truncated. */
static bool intercept(const struct operation *operation, bool by_request,
                      struct interception *interception)
{
    const struct communicator *communicator = operation->given.communicator;
    if (host.is_threaded || (operation->host.intake.hook.diverted && !host.forgets_errors &&
                             operation->given.receive.rank != MPI_ANY_SOURCE))
        return false;
    return error_intercept_for(interception, communicator->handle, by_request,
                               communicator->peer_count == 1 && !communicator->is_inter);
}

/* The receive may have been the last use of a communicator that the user had freed. */
static void stop_intercepting(struct operation *operation, struct interception *interception)
{
    if (interception->comm == operation->given.comm)
        interception->comm = operation->given.communicator->handle;
    note_error(operation, error_release(interception), false);
}

OUT_OF_LINE static int describe_failure(int code, MPI_Status arrival, int64_t capacity)
{
    const int class = error_from_mpi(code, "the host MPI's transfer");
    if (class != MPI_ERR_TRUNCATE)
        return class;
    return error_set(class,
                     "the message from rank %d with tag %d is longer than the %" PRId64
                     " bytes that the receive is for",
                     arrival.MPI_SOURCE, arrival.MPI_TAG, capacity);
}

/* ---- Waiting ---- */

static bool serve_readers(void)
{
    if (open_offers == 0)
        return false;
    lock_acquire();
    const bool moved = outbox_fill();
    lock_release();
    return moved;
}

/* A stream needs both ranks to run, so its wait gives way when it pauses. */
OUT_OF_LINE static int wait_serving(const struct intake *intake, MPI_Request *request,
                                    MPI_Status *status)
{
    const bool attends = open_offers > 0;
    int code, done = 0;
    int64_t seen = 0;
    if (attends)
        outbox_attend(1);
    for (struct wait wait = {0};
         (code = MPI_Test(request, &done, status)) == MPI_SUCCESS && !done;) {
        const int64_t before = seen;
        seen = intake ? intake->hooked : 0;
        wait_pause(&wait, serve_readers() || seen != before);
    }
    if (attends)
        outbox_attend(-1);
    return code;
}

static int request_complete(struct operation *operation, int which, bool block, MPI_Status *status)
{
    const struct intake *intake = &operation->host.intake;
    const bool is_stream = which == HOST_RECEIVE && intake_is_long(intake);
    MPI_Request *request = &operation->host.requests[which];
    int done;
    const int code = !block ? MPI_Test(request, &done, status)
                     : is_stream || open_offers > 0
                         ? wait_serving(is_stream ? intake : NULL, request, status)
                         : MPI_Wait(request, status);
    if (unlikely(code != MPI_SUCCESS))
        *request = MPI_REQUEST_NULL;
    return code;
}

FLATTEN OUT_OF_LINE static void poll(struct Accrue_Request_s *request, bool block)
{
    struct operation *operation = container_of(request, struct operation, request);
    struct host_transfer *transfer = &operation->host;
    const MPI_Request *requests = transfer->requests;
    intake_may_call_mpi = !host.is_threaded;
    if (!block)
        (void)serve_readers();
    if (requests[HOST_RECEIVE] != MPI_REQUEST_NULL) {
        struct interception interception;
        const bool intercepts = intercept(operation, true, &interception);
        const int code = request_complete(operation, HOST_RECEIVE, block, &transfer->status);
        if (intercepts)
            stop_intercepting(operation, &interception);
        note_error(operation, code,
                   !host.raises_on_world || operation->given.comm == MPI_COMM_WORLD);
    }
    if (requests[HOST_SEND] != MPI_REQUEST_NULL)
        note_error(operation, request_complete(operation, HOST_SEND, block, MPI_STATUS_IGNORE),
                   true);
    intake_may_call_mpi = false;
    request->pending =
        requests[HOST_RECEIVE] != MPI_REQUEST_NULL || requests[HOST_SEND] != MPI_REQUEST_NULL;
}

/* ---- Starting ---- */

/* One side's arguments, as the host gets them. */
struct host_message {
    void *buffer;
    struct amount amount;
};

OUT_OF_LINE static void offer_send(struct operation *operation, const char *block, int64_t bytes)
{
    const struct arguments *given = &operation->given;
    const bool taps = *habits_of(given->communicator, given->send.rank) & TAPS;
    lock_acquire();
    operation->host.offer = offer_open(
        block, bytes, (taps ? OFFER_AHEAD : 0) | (given->receives ? OFFER_EXCHANGES : 0));
    lock_release();
}

static void withdraw_send(struct operation *operation)
{
    const struct arguments *given = &operation->given;
    if (operation->host.offer) {
        lock_acquire();
        const bool was_tapped = offer_withdraw(operation->host.offer);
        operation->host.intake.follows = NULL;
        lock_release();
        habit_note(habits_of(given->communicator, given->send.rank), TAPS, was_tapped);
    }
    staging_close(&operation->host.packed); /* only now, as it may be what was offered */
}

static int open_send(struct operation *operation, struct host_message *out)
{
    const struct arguments *given = &operation->given;
    const struct view *view = &given->send_view;
    const int64_t bytes = view_bytes(view);
    const char *block = view_block(view);
    out->buffer = view->base;
    if (unlikely(bytes == 0)) /* its type may be null, which not every MPI takes */
        return amount_init(&out->amount, 0, MPI_PACKED);
    if (likely(block) || bytes > PACK_MAX) {
        TRY(amount_init(&out->amount, view->count, given->send.type));
    } else {
        TRY(staging_open(&operation->host.packed, bytes));
        block = out->buffer = operation->host.packed.area;
        view_pack(view, 0, out->buffer, bytes);
        operation->overlap = VIEWS_APART;
        TRY(amount_init(&out->amount, bytes, MPI_PACKED));
    }
    if (block && bytes >= host.read_min && settings.streaming &&
        given->send.rank != given->communicator->self)
        offer_send(operation, block, bytes);
    return MPI_SUCCESS;
}

static bool could_come_from_self(const struct arguments *given)
{
    const int source = given->receive.rank, self = given->communicator->self;
    return source == self || (source == MPI_ANY_SOURCE && self != MPI_UNDEFINED);
}

static int open_receive(struct operation *operation, bool blocks, bool by_request,
                        struct host_message *in)
{
    const struct half *receive = &operation->given.receive;
    struct host_transfer *transfer = &operation->host;
    struct sink *sink = &transfer->intake.sink;
    sink_init(sink, &operation->target, 1);
    transfer->status = (MPI_Status){.MPI_SOURCE = receive->rank, .MPI_TAG = receive->tag};
    if (blocks && can_store(operation)) {
        in->buffer = sink->block;
        return amount_init(&in->amount, sink->capacity, MPI_PACKED);
    }
    choose_way(operation, by_request);
    if (!blocks || host.is_threaded)
        sink_keep_mode(sink);
    TRY(staging_open_to_receive(&transfer->staging, sink->capacity + transfer->has_slack,
                                could_come_from_self(&operation->given), &in->amount));
    in->buffer = transfer->staging.area;
    intake_open(&transfer->intake, in->buffer);
    return MPI_SUCCESS;
}

static void guard_wildcard(const struct arguments *given, bool starts)
{
    if (unlikely(given->receives && given->receive.rank == MPI_ANY_SOURCE) &&
        host.loses_early_messages)
        receive_hook_postpone(starts);
}

/* MPI's blocking calls are its quickest. */
static int call_blocking(const struct arguments *given, const struct host_message *out,
                         const struct host_message *in, MPI_Status *status)
{
    const struct half *send = &given->send, *receive = &given->receive;
    if (given->sends && given->receives)
        return MPI_Sendrecv(out->buffer, out->amount.count, out->amount.type, send->rank, send->tag,
                            in->buffer, in->amount.count, in->amount.type, receive->rank,
                            receive->tag, given->comm, status);
    if (given->receives)
        return MPI_Recv(in->buffer, in->amount.count, in->amount.type, receive->rank, receive->tag,
                        given->comm, status);
    return given->sends ? MPI_Send(out->buffer, out->amount.count, out->amount.type, send->rank,
                                   send->tag, given->comm)
                        : MPI_SUCCESS;
}

static int transfer_whole(const struct arguments *given, const struct host_message *out,
                          const struct host_message *in, MPI_Status *status)
{
    guard_wildcard(given, true);
    const int code = call_blocking(given, out, in, status);
    guard_wildcard(given, false);
    return code;
}

static void run_whole(struct operation *operation, const struct host_message *out,
                      const struct host_message *in)
{
    struct interception interception;
    const bool intercepts = operation->given.receives && intercept(operation, false, &interception);
    const int code = transfer_whole(&operation->given, out, in, &operation->host.status);
    if (unlikely(intercepts))
        stop_intercepting(operation, &interception);
    note_error(operation, code, true);
}

/* The send goes first: if MPI refuses it, nothing has been received or changed. Its first stretch
   is copied while its envelope is on the way. */
static void post(struct operation *operation, const struct host_message *out,
                 const struct host_message *in, bool waits_for_receive)
{
    const struct arguments *given = &operation->given;
    const struct half *send = &given->send, *receive = &given->receive;
    struct host_transfer *transfer = &operation->host;
    if (given->sends)
        note_error(operation,
                   MPI_Isend(out->buffer, out->amount.count, out->amount.type, send->rank,
                             send->tag, given->comm, &transfer->requests[HOST_SEND]),
                   true);
    if (transfer->offer)
        (void)serve_readers();
    if (!given->receives || transfer->code != MPI_SUCCESS)
        return;
    const bool wants_fragments = transfer->intake.hook.fragments != FRAGMENTS_NEVER;
    if (wants_fragments)
        receive_hook_offer(&transfer->intake.hook);
    guard_wildcard(given, true);
    intake_may_call_mpi = !host.is_threaded;
    note_error(operation,
               waits_for_receive
                   ? MPI_Recv(in->buffer, in->amount.count, in->amount.type, receive->rank,
                              receive->tag, given->comm, &transfer->status)
                   : MPI_Irecv(in->buffer, in->amount.count, in->amount.type, receive->rank,
                               receive->tag, given->comm, &transfer->requests[HOST_RECEIVE]),
               true);
    intake_may_call_mpi = false;
    guard_wildcard(given, false);
    if (wants_fragments)
        receive_hook_offer(NULL);
}

static void run_by_requests(struct operation *operation, const struct host_message *out,
                            const struct host_message *in, bool blocks, bool by_request)
{
    static const struct request_kind kind = {.poll = poll, .finish = operation_finish};
    struct host_transfer *transfer = &operation->host;
    const bool attends = blocks && transfer->offer;
    request_init(&operation->request, &kind, blocks);
    operation->request.pending = 1;
    transfer->requests[HOST_RECEIVE] = transfer->requests[HOST_SEND] = MPI_REQUEST_NULL;
    if (attends)
        outbox_attend(1);
    post(operation, out, in, !by_request && host.raises_on_world && host.is_threaded);
    if (transfer->is_counted)
        references_add(&pending_receives, 1);
    if (blocks)
        request_wait_on_host(&operation->request);
    while (!blocks && transfer->offer && serve_readers())
        continue;
    if (attends)
        outbox_attend(-1);
}

/* An error that the host finds in the messages themselves is reported on completion. */
int host_route_start(struct operation *operation, bool blocks)
{
    const struct arguments *given = &operation->given;
    struct host_transfer *transfer = &operation->host;
    struct intake *intake = &transfer->intake;
    struct host_message out = {0}, in = {0};
    const bool by_request = !blocks || engine_caller_count > 0; /* a wait must serve those */
    transfer->code = MPI_SUCCESS;
    transfer->offer = NULL;
    transfer->packed.area = transfer->staging.area = NULL;
    transfer->has_slack = intake->streams = intake->hook.diverted = false;
    transfer->is_counted = given->receives && !blocks;
    intake->hook.fragments = FRAGMENTS_NEVER;
    int code = given->sends ? open_send(operation, &out) : MPI_SUCCESS;
    if (given->receives && likely(code == MPI_SUCCESS))
        code = open_receive(operation, blocks, by_request, &in);
    if (unlikely(code != MPI_SUCCESS)) {
        withdraw_send(operation);
        staging_close(&transfer->staging);
    } else if (by_request || transfer->offer || intake->streams ||
               intake->hook.fragments != FRAGMENTS_NEVER) {
        run_by_requests(operation, &out, &in, blocks, by_request);
    } else {
        run_whole(operation, &out, &in);
    }
    amount_clear(&out.amount);
    amount_clear(&in.amount);
    return code;
}

/* ---- Finishing ---- */

static int finish_receive(struct operation *operation, MPI_Status *status)
{
    struct host_transfer *transfer = &operation->host;
    struct intake *intake = &transfer->intake;
    const MPI_Status *arrival = &transfer->status;
    const int64_t capacity = intake->sink.capacity;
    MPI_Count bytes = 0;
    int code = transfer->code, reduced = MPI_SUCCESS;
    if (likely(code == MPI_SUCCESS))
        code = host_get_bytes(arrival, &bytes);
    if (unlikely(bytes > capacity)) {
        code = MPI_ERR_TRUNCATE;
        /* A receive from any source is diverted, and may still be filled from shared memory. */
        operation->raised =
            transfer->has_slack && (!intake->hook.diverted || !intake->hooked || intake->was_read);
    }
    status_set(status, arrival->MPI_SOURCE, arrival->MPI_TAG, code == MPI_SUCCESS ? bytes : 0);
    if (transfer->staging.area) {
        if (intake->streams && bytes >= host.read_min)
            habits_learn(operation, bytes);
        reduced = intake_close(intake, code == MPI_SUCCESS ? bytes : -1, engine_is_left_alone());
        staging_close(&transfer->staging);
    } else if (code == MPI_SUCCESS) {
        stats_count(STAT_host_stored_messages, bytes);
    }
    return likely(code == MPI_SUCCESS) ? reduced : describe_failure(code, *arrival, capacity);
}

int host_route_finish(struct operation *operation, MPI_Status *status)
{
    withdraw_send(operation);
    if (operation->host.is_counted)
        references_add(&pending_receives, -1);
    return operation->given.receives ? finish_receive(operation, status)
                                     : error_from_mpi(operation->host.code, "the host MPI's send");
}

/* ---- The fast path ----
 *
 * The lock would wait for MPI's stores to drain, and with no other thread about it guards nothing.
 * MPI is asked for more than any such receive holds. So Accrue finds a message too long itself,
 * unless it fills all of that, and then MPI has raised the error. */

enum { SHORT_ROOM = READ_MIN_LIMIT + 7 };

static struct staging short_staging;
static bool short_staging_is_busy; /* a callback of MPI's may call Accrue */

static void short_staging_close(void)
{
    staging_close(&short_staging);
}

OUT_OF_LINE static bool short_staging_open(void)
{
    struct amount amount;
    if (staging_open_to_receive(&short_staging, SHORT_ROOM, false, &amount) != MPI_SUCCESS)
        return false;
    if (amount.type == MPI_PACKED) {
        lifetime_at_end(short_staging_close);
        return true;
    }
    staging_close(&short_staging);
    short_staging.area = NULL;
    return false;
}

bool host_route_at_once(const struct arguments *given, MPI_Status *status, int *code, bool *raised)
{
    const int64_t limit = min64(host.read_min, settings.stream_min);
    const struct view *sent = &given->send_view, *target = &given->receive_view;
    const struct reducer *reducer = &given->reducer;
    if (!given->receives || reducer->needs_mpi || !target->layout->dense ||
        view_bytes(target) >= limit || !engine_is_left_alone() || settings.check ||
        (given->sends && (!sent->layout->dense || view_bytes(sent) >= limit || sent->count == 0)) ||
        (host.overruns_from_self && could_come_from_self(given)) || short_staging_is_busy ||
        (unlikely(!short_staging.area) && !short_staging_open()))
        return false;
    const struct host_message out = {sent->base, {(int)sent->count, given->send.type, false}};
    const struct host_message in = {short_staging.area, {SHORT_ROOM, MPI_PACKED, false}};
    MPI_Status arrival = {.MPI_SOURCE = given->receive.rank, .MPI_TAG = given->receive.tag};
    int bytes = 0;
    short_staging_is_busy = true;
    *code = transfer_whole(given, &out, &in, &arrival);
    short_staging_is_busy = false;
    if (likely(*code == MPI_SUCCESS))
        MPI_Get_count(&arrival, MPI_PACKED, &bytes);
    *raised = *code != MPI_SUCCESS || bytes >= SHORT_ROOM;
    if (unlikely(*raised || bytes > view_bytes(target))) {
        status_set(status, arrival.MPI_SOURCE, arrival.MPI_TAG, 0);
        *code = describe_failure(*code != MPI_SUCCESS ? *code : MPI_ERR_TRUNCATE, arrival,
                                 view_bytes(target));
        return true;
    }
    const int64_t whole =
        likely(bytes == view_bytes(target)) ? bytes : bytes - bytes % reducer->unit;
    if (likely(whole > 0))
        run_reduce(reducer->kernel, view_block(target), in.buffer,
                   &(struct run){.count = 1, .bytes = whole});
    stats_count_staged(STAT_staged_short_messages, bytes);
    status_set(status, arrival.MPI_SOURCE, arrival.MPI_TAG, bytes);
    return true;
}
