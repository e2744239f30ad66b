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
    const int64_t bytes = operation->receives ? view_bytes(&operation->target.view) : 0;
    struct check *check = malloc(sizeof *check + (size_t)bytes);
    if (!check)
        return error_no_memory("the copy of a message that ACCRUE_CHECK needs");
    (void)reducer_init(&check->copy, MPI_REPLACE, MPI_BYTE, byte, false);
    if (operation->sends)
        check_watch(&check->send, &operation->send_view, &operation->send, call, "to");
    if (operation->receives)
        check_watch(&check->receive, &operation->target.view, &operation->receive, call, "from");
    check->target = operation->target;
    operation->target = (struct sink_part){{check->message, byte, bytes, NULL}, &check->copy};
    operation->overlap = VIEWS_APART;
    operation->check = check;
    return MPI_SUCCESS;
}

OUT_OF_LINE static int check_end(struct operation *operation, int code)
{
    struct check *check = operation->check;
    operation->target = check->target;
    if (operation->sends)
        watch_end(&check->send);
    if (operation->receives)
        watch_end(&check->receive);
    if (operation->receives && code == MPI_SUCCESS) {
        const struct sink *copy = operation->communicator->channel ? &operation->engine.receive.sink
                                                                   : &operation->host.sink;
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

static int add_receive(struct operation *operation, const struct half *receive, MPI_Op op)
{
    const struct channel *channel = operation->communicator->channel;
    struct view *view = &operation->target.view;
    operation->receive = *receive;
    TRY(half_check(operation->communicator, receive, true, view));
    operation->has_receive = true;
    operation->receives = receive->rank != MPI_PROC_NULL;
    operation->target.reducer = &operation->reducer;
    return reducer_init(&operation->reducer, op, receive->type, view->layout,
                        (channel ? channel->settings.kernels : settings.kernels) == KERNELS_MPI);
}

static int add_send(struct operation *operation, const struct half *given,
                    const struct half *receive)
{
    struct half *send = &operation->send;
    *send = *given;
    if (receive && given->buffer == MPI_IN_PLACE)
        *send = (struct half){receive->buffer, receive->count, receive->type,
                              given->rank,     given->tag,     given->names};
    TRY(half_check(operation->communicator, send, false, &operation->send_view));
    operation->sends = send->rank != MPI_PROC_NULL;
    if (operation->sends && operation->receives)
        operation->overlap = view_overlap(&operation->send_view, &operation->target.view);
    return MPI_SUCCESS;
}

/* Checks the arguments, and holds what the user could free meanwhile. Either half may be NULL. End
   the operation even if this fails. */
static int operation_init(struct operation *operation, struct communicator *communicator,
                          MPI_Comm comm, const struct half *send, const struct half *receive,
                          MPI_Op op, bool blocks)
{
    communicator_retain(operation->communicator = communicator);
    operation->comm = comm;
    operation->has_receive = operation->sends = operation->receives = operation->raised = false;
    operation->send_view.layout = operation->target.view.layout = &layout_of_nothing;
    operation->reducer.is_kept = false;
    operation->overlap = VIEWS_APART;
    operation->check = NULL;
    if (receive)
        TRY(add_receive(operation, receive, op));
    if (send)
        TRY(add_send(operation, send, receive));
    const bool could_be_freed = operation->receives && (!blocks || host.is_threaded);
    return could_be_freed ? reducer_keep(&operation->reducer) : MPI_SUCCESS;
}

static int operation_start(struct operation *operation, bool blocks)
{
    if (!operation->communicator->channel)
        return host_route_start(operation, blocks);
    engine_route_start(operation, blocks);
    return MPI_SUCCESS;
}

static int operation_result(struct operation *operation, MPI_Status *status)
{
    if (!operation->receives)
        status_set(status, operation->has_receive ? MPI_PROC_NULL : MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    return operation->communicator->channel ? engine_route_finish(operation, status)
                                            : host_route_finish(operation, status);
}

/* Lets go of what the operation holds, and raises `code` in the name of `call`. */
static int operation_end(struct operation *operation, const char *call, int code)
{
    if (unlikely(operation->check))
        code = check_end(operation, code);
    reducer_drop(&operation->reducer);
    layout_release(operation->send_view.layout);
    layout_release(operation->target.view.layout);
    if (unlikely(code != MPI_SUCCESS))
        code = operation->raised ? error_name_call(call, code)
                                 : communicator_raise(operation->communicator, call, code);
    communicator_release(operation->communicator);
    return code;
}

FLATTEN int operation_finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status)
{
    struct operation *operation = container_of(request, struct operation, request);
    const int code = operation_end(operation, call, operation_result(operation, status));
    pool_put(&call_pool, operation);
    return code;
}

static int run(const struct half *send, const struct half *receive, MPI_Op op, MPI_Comm comm,
               const char *call, MPI_Status *status)
{
    struct communicator *communicator;
    struct operation operation;
    struct writer writer;
    int code = communicator_get(comm, &communicator);
    if (unlikely(code != MPI_SUCCESS))
        return error_raise(comm, call, code);
    code = operation_init(&operation, communicator, comm, send, receive, op, true);
    const bool is_watched = unlikely(settings.check) && operation.receives;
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
    code = operation_init(operation, communicator, comm, send, receive, op, false);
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
    int code = channel_open(comm, info, &channel);
    if (code == MPI_SUCCESS && (code = duplicate_onto(comm, channel, newcomm)) != MPI_SUCCESS)
        channel_release(channel);
    return error_raise(comm, __func__, code);
}
