/* The public point-to-point calls: each describes its halves and picks a route. */
#include "engine/channel.h"
#include "engine/watch.h"
#include "host/lifetime.h"
#include "p2p/brief.h"
#include "p2p/routes.h"

static const struct half_names lone_send = {{"buf", "count", "type"}, "dest", "tag"};
static const struct half_names lone_receive = {{"buf", "count", "type"}, "source", "tag"};
static const struct half_names paired_send = {
    {"sendbuf", "sendcount", "sendtype"}, "dest", "sendtag"};
static const struct half_names paired_receive = {
    {"recvbuf", "recvcount", "recvtype"}, "source", "recvtag"};

FLATTEN OUT_OF_LINE static int run_in_full(const struct half *send, const struct half *receive,
                                           MPI_Op op, struct communicator *communicator,
                                           MPI_Comm comm, const char *call, MPI_Status *status)
{
    struct operation operation;
    int code = operation_init(&operation, send, receive, op, communicator, comm);
    if (unlikely(code != MPI_SUCCESS))
        return error_raise(comm, call, code);
    struct writer writer;
    const bool is_watched = unlikely(settings.check) && operation.receives;
    if (is_watched)
        watch_begin_writing(&writer, watch_span_of(&operation.target.view));
    if (communicator->channel)
        code = engine_route_run(&operation, call, status);
    else
        code = host_route_run(&operation, call, status);
    if (is_watched)
        watch_end_writing(&writer);
    operation_clear(&operation);
    return code;
}

static int run(const struct half *send, const struct half *receive, MPI_Op op, MPI_Comm comm,
               const char *call, MPI_Status *status)
{
    struct communicator *communicator;
    int code = communicator_get(comm, &communicator);
    if (unlikely(code != MPI_SUCCESS))
        return error_raise(comm, call, code);
    const bool may_be_freed = host.is_threaded; /* by another thread, during the call */
    if (may_be_freed)
        communicator_retain(communicator);
    const enum brief_progress progress =
        brief_run(send, receive, op, communicator, comm, call, status, &code);
    if (progress != BRIEF_DONE)
        code = run_in_full(progress == BRIEF_SENT ? NULL : send, receive, op, communicator, comm,
                           call, status);
    if (may_be_freed)
        communicator_release(communicator);
    return code;
}

FLATTEN OUT_OF_LINE static int start(const struct half *send, const struct half *receive, MPI_Op op,
                                     MPI_Comm comm, const char *call, Accrue_Request *request)
{
    struct operation operation;
    struct communicator *communicator;
    if (unlikely(!request))
        return error_raise(comm, call, error_set(MPI_ERR_ARG, "request is NULL"));
    *request = ACCRUE_REQUEST_NULL;
    int code = communicator_get(comm, &communicator);
    if (code == MPI_SUCCESS)
        code = operation_init(&operation, send, receive, op, communicator, comm);
    if (code == MPI_SUCCESS)
        code = operation_keep(&operation, call, receive);
    if (unlikely(code != MPI_SUCCESS))
        return error_raise(comm, call, code);
    return operation.communicator->channel ? engine_route_start(&operation, call, request)
                                           : host_route_start(&operation, call, request);
}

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

int MPIX_Irecv_accumulate(void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op, int source,
                          int tag, MPI_Comm comm, Accrue_Request *request)
{
    const struct half receive = {buf, count, type, source, tag, &lone_receive};
    return start(NULL, &receive, op, comm, __func__, request);
}

FLATTEN int MPIX_Isend_accumulate(const void *buf, MPI_Count count, MPI_Datatype type, int dest,
                                  int tag, MPI_Comm comm, Accrue_Request *request)
{
    const struct half send = {buf, count, type, dest, tag, &lone_send};
    int code;
    if (brief_start_send(&send, comm, __func__, request, &code))
        return code;
    return start(&send, NULL, MPI_OP_NULL, comm, __func__, request);
}

int MPIX_Isendrecv_accumulate(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                              int dest, int sendtag, void *recvbuf, MPI_Count recvcount,
                              MPI_Datatype recvtype, MPI_Op op, int source, int recvtag,
                              MPI_Comm comm, Accrue_Request *request)
{
    const struct half send = {sendbuf, sendcount, sendtype, dest, sendtag, &paired_send};
    const struct half receive = {recvbuf, recvcount, recvtype, source, recvtag, &paired_receive};
    return start(&send, &receive, op, comm, __func__, request);
}
