/* An operation on an ordinary communicator: the host MPI matches it and carries it.
 *
 * The message is received as MPI_PACKED, which matches any type, and in one of three ways:
 *
 *   streamed  the receive hook hands each piece to the sink, and the staging area stays untouched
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

/* A message up to this long comes in one piece, without waiting for its sender. */
enum { ONE_FRAGMENT = 8000 };

/* The non-blocking receives that have not finished. */
static atomic_int pending_receives;

/* ---- Streaming ---- */

struct missed_piece {
    struct missed_piece *next;
    int64_t offset, bytes;
};

static void leave_in_area(struct host_transfer *transfer, int64_t offset, const char *data,
                          int64_t bytes)
{
    memcpy(transfer->staging.area + offset, data, (size_t)bytes);
    if (!transfer->streams)
        return;
    struct missed_piece *piece = malloc(sizeof *piece);
    if (piece) {
        *piece = (struct missed_piece){transfer->missed, offset, bytes};
        transfer->missed = piece;
    }
    transfer->lost |= !piece;
}

static void take_piece(struct receive_hook *hook, int64_t offset, const char *data, int64_t length)
{
    struct host_transfer *transfer = container_of(hook, struct host_transfer, hook);
    const int64_t bytes = min64(length, transfer->sink.capacity - offset);
    /* A fragment in shared memory is too short for the processor's own prefetching to get going. */
    for (int64_t at = 0; at < min64(bytes, ONE_FRAGMENT); at += CACHE_LINE)
        __builtin_prefetch(data + at);
    if (bytes > 0 && transfer->streams && lock_acquire_inside_mpi()) {
        sink_put(&transfer->sink, offset, data, bytes, false);
        lock_release();
    } else if (bytes > 0) {
        leave_in_area(transfer, offset, data, bytes);
    }
    atomic_store_explicit(&transfer->hooked_bytes, transfer->hooked_bytes + length,
                          memory_order_release);
}

/* With none, the only thing that can go wrong is that the MPI does not use the hook. */
static enum statistic obstacle_to_streaming(const struct operation *operation)
{
    if (operation->target.reducer->needs_mpi)
        return STAT_staged_op_messages;
    if (operation->overlap != VIEWS_APART)
        return STAT_staged_overlap_messages;
    return settings.streaming ? STAT_staged_no_ucx_messages : STAT_staged_off_messages;
}

/* Streaming makes the sender push what the receiver could have pulled, which costs dearly if the
   sender is busy. In a Sendrecv it seldom is.

   The host never finds a hooked message too long. That is the only cure for its faults in reporting
   truncation where threads forbid an interception, and for a short message the cheaper one. */
static void choose_way(struct operation *operation, bool by_request)
{
    struct host_transfer *transfer = &operation->host;
    const int64_t capacity = transfer->sink.capacity;
    const bool is_short =
        capacity < (operation->sends ? settings.stream_min : settings.stream_recv_min);
    const bool misraised = host.raises_on_world && by_request;
    const enum statistic obstacle = obstacle_to_streaming(operation);
    transfer->has_slack = host.is_threaded && error_could_be_lost(operation->comm);
    const bool needs_hook = transfer->has_slack || (host.is_threaded && misraised);
    transfer->streams = obstacle == STAT_staged_no_ucx_messages &&
                        (!is_short || needs_hook || (misraised && capacity <= ONE_FRAGMENT));
    transfer->is_hooked = transfer->streams || needs_hook;
    transfer->outcome = is_short ? STAT_staged_short_messages : obstacle;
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
    const struct communicator *communicator = operation->communicator;
    if (host.is_threaded || (operation->host.hook.diverted && !host.forgets_errors &&
                             operation->receive.rank != MPI_ANY_SOURCE))
        return false;
    return error_intercept_for(interception, communicator->handle, by_request,
                               communicator->peer_count == 1 && !communicator->is_inter);
}

/* The receive may have been the last use of a communicator that the user had freed. */
static void stop_intercepting(struct operation *operation, struct interception *interception)
{
    if (interception->comm == operation->comm)
        interception->comm = operation->communicator->handle;
    note_error(operation, error_release(interception), false);
}

/* ---- Waiting ---- */

/* A stream needs both ranks to run, so its wait gives way when it pauses. */
static int request_complete(struct host_transfer *transfer, int which, bool block,
                            MPI_Status *status)
{
    MPI_Request *request = &transfer->requests[which];
    int done;
    const int code = !block ? MPI_Test(request, &done, status)
                     : transfer->streams && transfer->sink.capacity > ONE_FRAGMENT
                         ? host_wait(request, status, &transfer->hooked_bytes)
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
    if (requests[HOST_RECEIVE] != MPI_REQUEST_NULL) {
        struct interception interception;
        const bool intercepts = intercept(operation, true, &interception);
        const int code = request_complete(transfer, HOST_RECEIVE, block, &transfer->status);
        if (intercepts)
            stop_intercepting(operation, &interception);
        note_error(operation, code, !host.raises_on_world || operation->comm == MPI_COMM_WORLD);
    }
    if (requests[HOST_SEND] != MPI_REQUEST_NULL)
        note_error(operation, request_complete(transfer, HOST_SEND, block, MPI_STATUS_IGNORE),
                   true);
    request->pending =
        requests[HOST_RECEIVE] != MPI_REQUEST_NULL || requests[HOST_SEND] != MPI_REQUEST_NULL;
}

/* ---- Starting ---- */

/* One side's arguments, as the host gets them. */
struct host_message {
    void *buffer;
    struct amount amount;
};

static int open_send(struct operation *operation, struct host_message *out)
{
    const struct view *view = &operation->send_view;
    const int64_t bytes = view_bytes(view);
    out->buffer = view->base;
    if (unlikely(bytes == 0)) /* its type may be null, which not every MPI takes */
        return amount_init(&out->amount, 0, MPI_PACKED);
    if (likely(view_block(view)) || bytes > PACK_MAX)
        return amount_init(&out->amount, view->count, operation->send.type);
    TRY(staging_open(&operation->host.packed, bytes));
    out->buffer = operation->host.packed.area;
    view_pack(view, 0, out->buffer, bytes);
    operation->overlap = VIEWS_APART;
    return amount_init(&out->amount, bytes, MPI_PACKED);
}

/* MPI's own stores are not under the lock, so no other receive may be able to overlap them. */
static bool can_store(const struct operation *operation)
{
    return operation->target.reducer->replaces && operation->overlap == VIEWS_APART &&
           operation->host.sink.block && !host.overruns && engine_is_left_alone() &&
           pending_receives == 0;
}

static int open_receive(struct operation *operation, bool blocks, bool by_request,
                        struct host_message *in)
{
    struct host_transfer *transfer = &operation->host;
    struct sink *sink = &transfer->sink;
    const int source = operation->receive.rank, self = operation->communicator->self;
    sink_init(sink, &operation->target, 1);
    transfer->status = (MPI_Status){.MPI_SOURCE = source, .MPI_TAG = operation->receive.tag};
    transfer->missed = NULL;
    transfer->lost = transfer->has_slack = transfer->hook.diverted = false;
    atomic_init(&transfer->hooked_bytes, 0);
    if (blocks && can_store(operation)) {
        transfer->outcome = STAT_host_stored_messages;
        in->buffer = sink->block;
        return amount_init(&in->amount, sink->capacity, MPI_PACKED);
    }
    choose_way(operation, by_request);
    if (!blocks || host.is_threaded)
        sink_keep_mode(sink);
    TRY(staging_open_to_receive(
        &transfer->staging, sink->capacity + transfer->has_slack,
        source == self || (source == MPI_ANY_SOURCE && self != MPI_UNDEFINED), &in->amount));
    transfer->hook.area = in->buffer = transfer->staging.area;
    transfer->hook.take = take_piece;
    return MPI_SUCCESS;
}

/* MPI's blocking calls are its quickest. */
static void transfer_whole(struct operation *operation, const struct host_message *out,
                           const struct host_message *in)
{
    const struct half *send = &operation->send, *receive = &operation->receive;
    MPI_Status *status = &operation->host.status;
    MPI_Comm comm = operation->comm;
    if (!operation->receives) {
        if (operation->sends)
            note_error(operation,
                       MPI_Send(out->buffer, out->amount.count, out->amount.type, send->rank,
                                send->tag, comm),
                       true);
        return;
    }
    struct interception interception;
    const bool intercepts = intercept(operation, false, &interception);
    const int code = operation->sends
                         ? MPI_Sendrecv(out->buffer, out->amount.count, out->amount.type,
                                        send->rank, send->tag, in->buffer, in->amount.count,
                                        in->amount.type, receive->rank, receive->tag, comm, status)
                         : MPI_Recv(in->buffer, in->amount.count, in->amount.type, receive->rank,
                                    receive->tag, comm, status);
    if (unlikely(intercepts))
        stop_intercepting(operation, &interception);
    note_error(operation, code, true);
}

/* The send goes first: if MPI refuses it, nothing has been received or changed. */
static void post(struct operation *operation, const struct host_message *out,
                 const struct host_message *in, bool waits_for_receive)
{
    struct host_transfer *transfer = &operation->host;
    const struct half *send = &operation->send, *receive = &operation->receive;
    if (operation->sends)
        note_error(operation,
                   MPI_Isend(out->buffer, out->amount.count, out->amount.type, send->rank,
                             send->tag, operation->comm, &transfer->requests[HOST_SEND]),
                   true);
    if (!operation->receives || transfer->code != MPI_SUCCESS)
        return;
    if (transfer->is_hooked)
        receive_hook_set(&transfer->hook);
    note_error(operation,
               waits_for_receive
                   ? MPI_Recv(in->buffer, in->amount.count, in->amount.type, receive->rank,
                              receive->tag, operation->comm, &transfer->status)
                   : MPI_Irecv(in->buffer, in->amount.count, in->amount.type, receive->rank,
                               receive->tag, operation->comm, &transfer->requests[HOST_RECEIVE]),
               true);
    if (transfer->is_hooked)
        receive_hook_set(NULL);
}

/* An error that the host finds in the messages themselves is reported on completion. */
int host_route_start(struct operation *operation, bool blocks)
{
    static const struct request_kind kind = {.poll = poll, .finish = operation_finish};
    struct host_transfer *transfer = &operation->host;
    struct host_message out = {0}, in = {0};
    const bool by_request = !blocks || engine_caller_count > 0; /* a wait must serve those */
    transfer->code = MPI_SUCCESS;
    transfer->packed.area = transfer->staging.area = NULL;
    transfer->is_hooked = transfer->streams = false;
    transfer->is_counted = operation->receives && !blocks;
    int code = operation->sends ? open_send(operation, &out) : MPI_SUCCESS;
    if (operation->receives && likely(code == MPI_SUCCESS))
        code = open_receive(operation, blocks, by_request, &in);
    if (unlikely(code != MPI_SUCCESS)) {
        staging_close(&transfer->packed);
        staging_close(&transfer->staging);
    } else if (!by_request && !transfer->is_hooked) {
        transfer_whole(operation, &out, &in);
    } else {
        request_init(&operation->request, &kind);
        operation->request.pending = 1;
        transfer->requests[HOST_RECEIVE] = transfer->requests[HOST_SEND] = MPI_REQUEST_NULL;
        post(operation, &out, &in,
             !by_request &&
                 (host.streams_best_blocking || (host.raises_on_world && host.is_threaded)));
        if (transfer->is_counted)
            references_add(&pending_receives, 1);
        if (blocks)
            request_wait_on_host(&operation->request);
    }
    amount_clear(&out.amount);
    amount_clear(&in.amount);
    return code;
}

/* ---- Finishing ---- */

/* What the hook saw decides, not whether it was set: an MPI may post a receive to UCX and then fill
   it from a queue of its own. A negative length is that of a receive that failed. */
OUT_OF_LINE static void reduce_under_lock(struct host_transfer *transfer, int64_t bytes)
{
    struct sink *sink = &transfer->sink;
    const char *area = transfer->staging.area;
    lock_acquire();
    while (transfer->missed) {
        struct missed_piece *piece = transfer->missed;
        transfer->missed = piece->next;
        sink_put(sink, piece->offset, area + piece->offset, piece->bytes, true);
        free(piece);
    }
    if (unlikely(bytes < 0 || transfer->lost)) {
        sink_clear(sink);
    } else if (!area) {
        stats_count(STAT_host_stored_messages, bytes);
    } else if (transfer->streams && transfer->hooked_bytes > 0) {
        stats_count(STAT_host_streamed_messages, bytes);
        sink_finish(sink, bytes, true);
    } else {
        stats_count_staged(bytes > 0 ? transfer->outcome : STAT_staged_short_messages, bytes);
        stats_buffer(bytes);
        sink_put(sink, 0, area, bytes, true);
        sink_finish(sink, bytes, true);
        stats_buffer(-bytes);
    }
    lock_release();
}

/* The lock waits for MPI's stores to drain. A short message that fills its buffer needs nothing
   else that the lock guards, and goes without it if no other thread can collide. */
static int reduce(struct host_transfer *transfer, int64_t bytes)
{
    struct sink *sink = &transfer->sink;
    if (transfer->outcome == STAT_staged_short_messages && bytes == sink->capacity &&
        bytes <= ONE_FRAGMENT && !transfer->is_hooked && !sink->needs_mpi &&
        engine_is_left_alone()) {
        stats_count_staged(STAT_staged_short_messages, bytes);
        sink_put(sink, 0, transfer->staging.area, bytes, true);
    } else {
        reduce_under_lock(transfer, bytes);
    }
    if (unlikely(transfer->lost || sink->error == MPI_ERR_NO_MEM))
        return error_no_memory("part of the message");
    return likely(sink->error == MPI_SUCCESS)
               ? MPI_SUCCESS
               : error_set(sink->error, "MPI_Reduce_local failed on the message");
}

static int finish_receive(struct operation *operation, MPI_Status *status)
{
    struct host_transfer *transfer = &operation->host;
    const MPI_Status *arrival = &transfer->status;
    const int64_t capacity = transfer->sink.capacity;
    MPI_Count bytes = 0;
    int code = transfer->code;
    if (likely(code == MPI_SUCCESS))
        code = host_get_bytes(arrival, &bytes);
    if (unlikely(bytes > capacity)) {
        code = MPI_ERR_TRUNCATE;
        operation->raised = transfer->has_slack && transfer->hooked_bytes == 0;
    }
    status_set(status, arrival->MPI_SOURCE, arrival->MPI_TAG, code == MPI_SUCCESS ? bytes : 0);
    const int reduced = reduce(transfer, code == MPI_SUCCESS ? bytes : -1);
    staging_close(&transfer->staging);
    if (likely(code == MPI_SUCCESS))
        return reduced;
    const int class = error_from_mpi(code, "the host MPI's transfer");
    if (class != MPI_ERR_TRUNCATE)
        return class;
    return error_set(class,
                     "the message from rank %d with tag %d is longer than the %" PRId64
                     " bytes that the receive is for",
                     arrival->MPI_SOURCE, arrival->MPI_TAG, capacity);
}

int host_route_finish(struct operation *operation, MPI_Status *status)
{
    staging_close(&operation->host.packed);
    if (operation->host.is_counted)
        references_add(&pending_receives, -1);
    return operation->receives ? finish_receive(operation, status)
                               : error_from_mpi(operation->host.code, "the host MPI's send");
}
