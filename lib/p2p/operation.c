/* Checks a point-to-point call's arguments, before anything is sent or changed. */
#include "p2p/operation.h"

#include "engine/request.h"
#include "util/section.h"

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
    operation->sends = send->rank != MPI_PROC_NULL;
    if (operation->sends && operation->receives)
        operation->overlap = view_overlap(&operation->send_view, &operation->target.view);
    return MPI_SUCCESS;
}

int operation_init(struct operation *operation, const struct half *send, const struct half *receive,
                   MPI_Op op, struct communicator *communicator, MPI_Comm comm)
{
    operation->comm = comm;
    operation->has_receive = operation->sends = operation->receives = false;
    operation->send_view.layout = operation->target.view.layout = NULL;
    operation->overlap = VIEWS_APART;
    operation->communicator = communicator;
    int code = receive ? add_receive(operation, receive, op) : MPI_SUCCESS;
    if (code == MPI_SUCCESS && send)
        code = add_send(operation, send, receive);
    if (unlikely(code != MPI_SUCCESS))
        operation_clear(operation);
    return code;
}

void operation_clear(struct operation *operation)
{
    if (operation->send_view.layout)
        layout_release(operation->send_view.layout);
    if (operation->target.view.layout)
        layout_release(operation->target.view.layout);
}

int operation_keep(struct operation *operation)
{
    const int code = operation->receives ? reducer_keep_type(&operation->reducer) : MPI_SUCCESS;
    if (code == MPI_SUCCESS)
        communicator_retain(operation->communicator);
    else
        operation_clear(operation);
    return code;
}

int operation_end(struct operation *operation, const char *call, int code)
{
    if (operation->receives)
        reducer_drop_type(&operation->reducer);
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
