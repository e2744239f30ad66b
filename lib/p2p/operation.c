/* Checks a point-to-point call's arguments, before anything is sent or changed. */
#include "p2p/operation.h"

#include "engine/request.h"
#include "engine/watch.h"
#include "util/lock.h"
#include "util/section.h"

#include <stdio.h>
#include <stdlib.h>

/* Under ACCRUE_CHECK a non-blocking receive leaves the buffer alone until it completes, so that any
   change there is the program's. */
struct check {
    struct watch send, receive;
    struct reducer copy;
    struct sink_part held;
    const struct sink *sink;
    char message[];
};

static int check_envelope(const struct communicator *communicator, const struct half *half,
                          bool wildcards)
{
    if (unlikely((unsigned)half->rank >= (unsigned)communicator->peer_count) &&
        half->rank != MPI_PROC_NULL && !(wildcards && half->rank == MPI_ANY_SOURCE))
        return error_set(MPI_ERR_RANK, "%s is %d, and the %s has ranks 0 to %d", half->names->rank,
                         half->rank, communicator->is_inter ? "remote group" : "communicator",
                         communicator->peer_count - 1);
    if (unlikely((unsigned)half->tag > (unsigned)communicator->tag_max) &&
        !(wildcards && half->tag == MPI_ANY_TAG))
        return error_set(MPI_ERR_TAG, "%s is %d, and tags run from 0 to %d", half->names->tag,
                         half->tag, communicator->tag_max);
    return MPI_SUCCESS;
}

static int check_half(const struct communicator *communicator, const struct half *half,
                      bool wildcards, struct view *view)
{
    TRY(check_envelope(communicator, half, wildcards));
    TRY(section_check(half->buffer, half->names->view[0]));
    return view_from_arguments(half->buffer, half->count, half->type, half->names->view, view);
}

static int add_receive(struct operation *operation, const struct half *receive, MPI_Op op)
{
    struct view *view = &operation->target.view;
    TRY(check_half(operation->communicator, receive, true, view));
    operation->has_receive = true;
    operation->receives = receive->rank != MPI_PROC_NULL;
    operation->source = receive->rank;
    operation->receive_tag = receive->tag;
    return reducer_init(&operation->reducer, op, receive->type, view->layout,
                        communicator_prefers_mpi(operation->communicator));
}

static int add_send(struct operation *operation, const struct half *send,
                    const struct half *receive)
{
    operation->send =
        receive && send->buffer == MPI_IN_PLACE ? half_in_place(send, receive) : *send;
    TRY(check_half(operation->communicator, &operation->send, false, &operation->send_view));
    if (unlikely(operation->send.type == MPI_DATATYPE_NULL)) /* not every MPI takes it */
        operation->send.type = MPI_BYTE;
    operation->sends = send->rank != MPI_PROC_NULL;
    if (operation->sends && operation->receives)
        operation->overlap = view_overlap(&operation->send_view, &operation->target.view);
    return MPI_SUCCESS;
}

int operation_init(struct operation *operation, const struct half *send, const struct half *receive,
                   MPI_Op op, struct communicator *communicator, MPI_Comm comm)
{
    operation->comm = comm;
    operation->check = NULL;
    operation->reducer.is_kept = false;
    operation->has_receive = operation->sends = operation->receives = false;
    operation->send_view.layout = operation->target.view.layout = NULL;
    operation->overlap = VIEWS_APART;
    operation->communicator = communicator;
    int code = receive ? add_receive(operation, receive, op) : MPI_SUCCESS;
    if (code == MPI_SUCCESS && send)
        code = add_send(operation, send, receive);
    if (code == MPI_SUCCESS && operation->receives && host.is_threaded)
        code = reducer_keep(&operation->reducer);
    if (unlikely(code != MPI_SUCCESS))
        operation_clear(operation);
    return code;
}

void operation_clear(struct operation *operation)
{
    reducer_drop(&operation->reducer);
    if (operation->send_view.layout)
        layout_release(operation->send_view.layout);
    if (operation->target.view.layout)
        layout_release(operation->target.view.layout);
}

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

OUT_OF_LINE static int check_begin(struct operation *operation, const char *call,
                                   const struct half *receive)
{
    const struct layout *byte = NULL;
    TRY(layout_get(MPI_BYTE, "a byte", &byte));
    const int64_t bytes = operation->receives ? view_bytes(&operation->target.view) : 0;
    struct check *check = malloc(sizeof *check + (size_t)bytes);
    if (!check)
        return error_no_memory("the copy of a message that ACCRUE_CHECK needs");
    (void)reducer_init(&check->copy, MPI_REPLACE, MPI_BYTE, byte, false);
    check->held = (struct sink_part){{check->message, byte, bytes, NULL}, &check->copy};
    check->sink = NULL;
    if (operation->sends)
        check_watch(&check->send, &operation->send_view, &operation->send, call, "to");
    if (operation->receives)
        check_watch(&check->receive, &operation->target.view, receive, call, "from");
    operation->overlap = VIEWS_APART;
    operation->check = check;
    return MPI_SUCCESS;
}

OUT_OF_LINE static int check_end(struct operation *operation, int code)
{
    struct check *check = operation->check;
    operation->check = NULL;
    if (operation->sends)
        watch_end(&check->send);
    if (operation->receives)
        watch_end(&check->receive);
    if (check->sink && code == MPI_SUCCESS) {
        struct sink sink;
        struct writer writer;
        operation_open_sink(operation, &sink);
        watch_begin_writing(&writer, check->receive.span);
        lock_acquire();
        sink_put(&sink, 0, check->message, check->sink->applied, true);
        sink_finish(&sink, check->sink->applied, true);
        lock_release();
        watch_end_writing(&writer);
        if (sink.error != MPI_SUCCESS)
            code = error_set(sink.error, "could not reduce the message");
    }
    free(check);
    return code;
}

void operation_open_sink(struct operation *operation, struct sink *sink)
{
    operation->target.reducer = &operation->reducer;
    if (unlikely(operation->check))
        operation->check->sink = sink;
    sink_init(sink, unlikely(operation->check) ? &operation->check->held : &operation->target, 1);
}

int operation_keep(struct operation *operation, const char *call, const struct half *receive)
{
    int code = operation->receives && !operation->reducer.is_kept
                   ? reducer_keep(&operation->reducer)
                   : MPI_SUCCESS;
    if (code == MPI_SUCCESS && unlikely(settings.check))
        code = check_begin(operation, call, receive);
    if (code == MPI_SUCCESS)
        communicator_retain(operation->communicator);
    else
        operation_clear(operation);
    return code;
}

int operation_end(struct operation *operation, const char *call, int code)
{
    if (unlikely(operation->check))
        code = check_end(operation, code);
    operation_clear(operation);
    if (call)
        code = communicator_raise(operation->communicator, call, code);
    communicator_release(operation->communicator);
    return code;
}

void operation_set_idle_status(const struct operation *operation, MPI_Status *status)
{
    status_set(status, operation->has_receive ? MPI_PROC_NULL : MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
}
