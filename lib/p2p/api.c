/* The public point-to-point calls: they check their arguments, pick a route, and raise errors. */
#include "engine/watch.h"
#include "p2p/operation.h"
#include "util/lock.h"

#include <stdio.h>
#include <stdlib.h>

static const struct half_names lone_send = {{"buf", "count", "type"}, "dest", "tag"};
static const struct half_names lone_receive = {{"buf", "count", "type"}, "source", "tag"};
static const struct half_names paired_send = {
    {"sendbuf", "sendcount", "sendtype"}, "dest", "sendtag"};
static const struct half_names paired_receive = {
    {"recvbuf", "recvcount", "recvtype"}, "source", "recvtag"};

/* ---- ACCRUE_CHECK ----
 *
 * A non-blocking receive goes to a copy, and leaves the buffer alone until it completes. Any change
 * there is then the program's. */

struct check {
    struct watch send, receive;
    struct sink_part target;
    struct reducer copy;
    char message[];
};

static void check_watch(struct watch *watch, const struct view *view, const struct half *half,
                        const char *call, const char *direction)
{
    watch->view = *view;
    (void)snprintf(watch->report, sizeof watch->report,
                   "%s (%p) of %s, %s rank %d with tag %d, changed while it was pending. Leave it "
                   "alone until the request completes",
                   half->names->view[0], half->buffer, call, direction, half->rank, half->tag);
    watch_begin(watch);
}

OUT_OF_LINE static int check_begin(struct operation *operation, const char *call)
{
    const struct layout *byte = NULL;
    TRY(layout_get(MPI_BYTE, "a byte", &byte));
    const int64_t bytes = operation->given.receives ? view_bytes(&operation->target.view) : 0;
    struct check *check = malloc(sizeof *check + (size_t)bytes);
    if (!check)
        return error_no_memory("the copy of a message that ACCRUE_CHECK needs");
    (void)reducer_init(&check->copy, MPI_REPLACE, MPI_BYTE, byte, false);
    if (operation->given.sends)
        check_watch(&check->send, &operation->given.send_view, &operation->given.send, call, "to");
    if (operation->given.receives)
        check_watch(&check->receive, &operation->target.view, &operation->given.receive, call,
                    "from");
    check->target = operation->target;
    operation->target = (struct sink_part){{check->message, byte, bytes, NULL, NULL}, &check->copy};
    operation->overlap = VIEWS_APART;
    operation->check = check;
    return MPI_SUCCESS;
}

OUT_OF_LINE static int check_end(struct operation *operation, int code)
{
    struct check *check = operation->check;
    operation->target = check->target;
    if (operation->given.sends)
        watch_end(&check->send);
    if (operation->given.receives)
        watch_end(&check->receive);
    if (operation->given.receives && code == MPI_SUCCESS) {
        const struct sink *copy = operation->given.communicator->channel
                                      ? &operation->engine.receive.sink
                                      : &operation->host.intake.sink;
        struct sink sink;
        struct writer writer;
        sink_init(&sink, &operation->target, 1);
        sink.has_mode = copy->has_mode;
        sink.mode = copy->mode;
        watch_begin_writing(&writer, check->receive.span);
        lock_acquire();
        sink_put(&sink, 0, check->message, copy->applied, true);
        sink_finish(&sink, copy->applied, true);
        lock_release();
        watch_end_writing(&writer);
        if (sink.error != MPI_SUCCESS)
            code = error_set(sink.error, "could not reduce the message");
    }
    free(check);
    return code;
}

/* ---- Operations ---- */

static int half_check(const struct communicator *communicator, const struct half *half,
                      bool wildcards, struct view *view)
{
    if (!wildcards || half->rank != MPI_ANY_SOURCE)
        TRY(rank_check(half->rank, communicator->peer_count, half->names->rank, -1,
                       communicator->is_inter ? "remote group" : "communicator"));
    if (unlikely((unsigned)half->tag > (unsigned)communicator->tag_max) &&
        !(wildcards && half->tag == MPI_ANY_TAG))
        return error_set(MPI_ERR_TAG, "%s is %d, and tags run from 0 to %d", half->names->tag,
                         half->tag, communicator->tag_max);
    return view_from_arguments(half->buffer, half->count, half->type, half->names->view, view);
}

static int add_receive(struct arguments *given, const struct half *receive, MPI_Op op)
{
    const struct channel *channel = given->communicator->channel;
    given->receive = *receive;
    TRY(half_check(given->communicator, receive, true, &given->receive_view));
    given->has_receive = true;
    given->receives = receive->rank != MPI_PROC_NULL;
    return reducer_init(&given->reducer, op, receive->type, given->receive_view.layout,
                        (channel ? channel->settings.kernels : settings.kernels) == KERNELS_MPI);
}

static int add_send(struct arguments *given, const struct half *send, const struct half *receive)
{
    given->send = *send;
    if (receive && send->buffer == MPI_IN_PLACE)
        given->send = (struct half){receive->buffer, receive->count, receive->type,
                                    send->rank,      send->tag,      send->names};
    TRY(half_check(given->communicator, &given->send, false, &given->send_view));
    given->sends = send->rank != MPI_PROC_NULL;
    return MPI_SUCCESS;
}

/* Either half may be NULL. Release them even if this fails. */
static int arguments_check(struct arguments *given, struct communicator *communicator,
                           MPI_Comm comm, const struct half *send, const struct half *receive,
                           MPI_Op op)
{
    given->communicator = communicator;
    given->comm = comm;
    given->has_receive = given->sends = given->receives = given->reducer.is_kept = false;
    given->send_view.layout = given->receive_view.layout = &layout_of_nothing;
    if (receive)
        TRY(add_receive(given, receive, op));
    return send ? add_send(given, send, receive) : MPI_SUCCESS;
}

static void arguments_release(const struct arguments *given)
{
    layout_release(given->send_view.layout);
    layout_release(given->receive_view.layout);
}

/* Takes the outcome of their check, and holds what the user could free meanwhile. End the operation
   even if this fails. */
static int operation_init(struct operation *operation, int checked, bool blocks)
{
    struct arguments *given = &operation->given;
    communicator_retain(given->communicator);
    operation->raised = false;
    operation->overlap = VIEWS_APART;
    operation->check = NULL;
    if (checked != MPI_SUCCESS || !given->receives)
        return checked;
    operation->target = (struct sink_part){given->receive_view, &given->reducer};
    if (given->sends)
        operation->overlap = view_overlap(&given->send_view, &given->receive_view);
    return !blocks || host.is_threaded ? reducer_keep(&given->reducer) : MPI_SUCCESS;
}

static int operation_start(struct operation *operation, bool blocks)
{
    if (!operation->given.communicator->channel)
        return host_route_start(operation, blocks);
    engine_route_start(operation, blocks);
    return MPI_SUCCESS;
}

static int operation_result(struct operation *operation, MPI_Status *status)
{
    if (!operation->given.receives)
        status_set(status, operation->given.has_receive ? MPI_PROC_NULL : MPI_ANY_SOURCE,
                   MPI_ANY_TAG, 0);
    return operation->given.communicator->channel ? engine_route_finish(operation, status)
                                                  : host_route_finish(operation, status);
}

/* Lets go of what the operation holds, and raises `code` in the name of `call`. */
static int operation_end(struct operation *operation, const char *call, int code)
{
    if (unlikely(operation->check))
        code = check_end(operation, code);
    reducer_drop(&operation->given.reducer);
    arguments_release(&operation->given);
    if (unlikely(code != MPI_SUCCESS))
        code = operation->raised ? error_name_call(call, code)
                                 : communicator_raise(operation->given.communicator, call, code);
    communicator_release(operation->given.communicator);
    return code;
}

FLATTEN int operation_finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status)
{
    struct operation *operation = container_of(request, struct operation, request);
    const int code = operation_end(operation, call, operation_result(operation, status));
    pool_put(&call_pool, operation);
    return code;
}

static int run_operation(const struct arguments *given, int checked, const char *call,
                         MPI_Status *status)
{
    struct operation operation;
    struct writer writer;
    operation.given = *given;
    int code = operation_init(&operation, checked, true);
    const bool is_watched = unlikely(settings.check) && code == MPI_SUCCESS && given->receives;
    if (is_watched)
        watch_begin_writing(&writer, watch_span_of(&operation.target.view));
    if (likely(code == MPI_SUCCESS))
        code = operation_start(&operation, true);
    if (likely(code == MPI_SUCCESS))
        code = operation_result(&operation, status);
    if (is_watched)
        watch_end_writing(&writer);
    return operation_end(&operation, call, code);
}

/* Nothing takes the address of these arguments, so the fast path keeps them in registers. */
static int run(const struct half *send, const struct half *receive, MPI_Op op, MPI_Comm comm,
               const char *call, MPI_Status *status)
{
    struct communicator *communicator;
    struct arguments given;
    bool raised;
    int code = communicator_get(comm, &communicator);
    if (unlikely(code != MPI_SUCCESS))
        return error_raise(comm, call, code);
    code = arguments_check(&given, communicator, comm, send, receive, op);
    if (code != MPI_SUCCESS || communicator->channel ||
        !host_route_at_once(&given, status, &code, &raised))
        return run_operation(&given, code, call, status);
    arguments_release(&given);
    if (likely(code == MPI_SUCCESS))
        return MPI_SUCCESS;
    return raised ? error_name_call(call, code) : error_raise(comm, call, code);
}

static int start(const struct half *send, const struct half *receive, MPI_Op op, MPI_Comm comm,
                 const char *call, Accrue_Request *request)
{
    if (unlikely(!request))
        return error_raise(comm, call, error_set(MPI_ERR_ARG, "request is NULL"));
    *request = ACCRUE_REQUEST_NULL;
    struct communicator *communicator;
    int code = communicator_get(comm, &communicator);
    struct operation *operation =
        code == MPI_SUCCESS ? pool_get(&call_pool, sizeof *operation) : NULL;
    if (unlikely(!operation))
        return error_raise(comm, call, code != MPI_SUCCESS ? code : error_no_memory("a request"));
    code = arguments_check(&operation->given, communicator, comm, send, receive, op);
    code = operation_init(operation, code, false);
    if (unlikely(settings.check) && code == MPI_SUCCESS)
        code = check_begin(operation, call);
    if (likely(code == MPI_SUCCESS))
        code = operation_start(operation, false);
    if (likely(code == MPI_SUCCESS)) {
        *request = &operation->request;
        return MPI_SUCCESS;
    }
    code = operation_end(operation, call, code);
    pool_put(&call_pool, operation);
    return code;
}

/* ---- The calls ---- */

FLATTEN int MPIX_Recv_accumulate(void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op,
                                 int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    const struct half receive = {buf, count, type, source, tag, &lone_receive};
    return run(NULL, &receive, op, comm, __func__, status);
}

FLATTEN int MPIX_Send_accumulate(const void *buf, MPI_Count count, MPI_Datatype type, int dest,
                                 int tag, MPI_Comm comm)
{
    const struct half send = {buf, count, type, dest, tag, &lone_send};
    return run(&send, NULL, MPI_OP_NULL, comm, __func__, MPI_STATUS_IGNORE);
}

FLATTEN int MPIX_Sendrecv_accumulate(const void *sendbuf, MPI_Count sendcount,
                                     MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf,
                                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Op op,
                                     int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
    const struct half send = {sendbuf, sendcount, sendtype, dest, sendtag, &paired_send};
    const struct half receive = {recvbuf, recvcount, recvtype, source, recvtag, &paired_receive};
    return run(&send, &receive, op, comm, __func__, status);
}

__typeof__(MPIX_Recv_accumulate) MPI_Recv_accumulate __attribute__((alias("MPIX_Recv_accumulate")));
__typeof__(MPIX_Sendrecv_accumulate) MPI_Sendrecv_accumulate
    __attribute__((alias("MPIX_Sendrecv_accumulate")));

FLATTEN int MPIX_Irecv_accumulate(void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op,
                                  int source, int tag, MPI_Comm comm, Accrue_Request *request)
{
    const struct half receive = {buf, count, type, source, tag, &lone_receive};
    return start(NULL, &receive, op, comm, __func__, request);
}

FLATTEN int MPIX_Isend_accumulate(const void *buf, MPI_Count count, MPI_Datatype type, int dest,
                                  int tag, MPI_Comm comm, Accrue_Request *request)
{
    const struct half send = {buf, count, type, dest, tag, &lone_send};
    return start(&send, NULL, MPI_OP_NULL, comm, __func__, request);
}

FLATTEN int MPIX_Isendrecv_accumulate(const void *sendbuf, MPI_Count sendcount,
                                      MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf,
                                      MPI_Count recvcount, MPI_Datatype recvtype, MPI_Op op,
                                      int source, int recvtag, MPI_Comm comm,
                                      Accrue_Request *request)
{
    const struct half send = {sendbuf, sendcount, sendtype, dest, sendtag, &paired_send};
    const struct half receive = {recvbuf, recvcount, recvtype, source, recvtag, &paired_receive};
    return start(&send, &receive, op, comm, __func__, request);
}

static int duplicate_onto(MPI_Comm comm, struct channel *channel, MPI_Comm *newcomm)
{
    MPI_Comm duplicate = MPI_COMM_NULL;
    struct communicator *communicator = NULL;
    TRY_MPI(MPI_Comm_dup(comm, &duplicate));
    if (duplicate == MPI_COMM_NULL) /* see host.forgets_errors */
        return error_set(MPI_ERR_OTHER, "MPI_Comm_dup failed");
    lock_acquire();
    channel->is_communicator = true;
    lock_release();
    const int code = team_agree(channel->team, newcomm ? communicator_get(duplicate, &communicator)
                                                       : error_set(MPI_ERR_ARG, "newcomm is NULL"));
    if (code != MPI_SUCCESS) {
        MPI_Comm_free(&duplicate);
        return code;
    }
    communicator->channel = channel;
    *newcomm = duplicate;
    return MPI_SUCCESS;
}

/* The channel is opened on the parent, so that all its duplicates share one team. */
int Accrue_Comm_dup(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
{
    struct channel *channel = NULL;
    int code = channel_open(comm, info, false, &channel);
    if (code == MPI_SUCCESS && (code = duplicate_onto(comm, channel, newcomm)) != MPI_SUCCESS)
        channel_release(channel);
    return error_raise(comm, __func__, code);
}
