/* An operation on its way through the host MPI.
 *
 * The message is received as MPI_PACKED, which matches any type, and not into the user's layout.
 * Before 4.2, MPICH mishandles a fragment that splits an element of a non-contiguous receive. */
#include "p2p/passage.h"

#include "engine/request.h"
#include "host/lifetime.h"
#include "p2p/routes.h"

#include <inttypes.h>
#include <sched.h>

/* Accrue packs up to ten times faster than an MPI's datatype engine, but needs room for it all. */
enum { PACK_MAX = 4 * MIB };

/* Tests between yields. A stream needs both ranks to run, so a wait gives way when it pauses. */
enum { PATIENCE = 256 };

static int open_send(struct passage *passage)
{
    struct operation *operation = passage->operation;
    const struct view *view = &operation->send_view;
    const int64_t bytes = view_bytes(view);
    if (likely(view_block(view)) || bytes == 0 || bytes > PACK_MAX) {
        passage->outgoing = operation->send.buffer;
        return amount_init(&passage->amounts[SEND], operation->send.count, operation->send.type);
    }
    TRY(staging_open(&passage->packed, bytes));
    view_pack(view, 0, passage->packed.area, bytes);
    passage->outgoing = passage->packed.area;
    operation->overlap = VIEWS_APART;
    return amount_init(&passage->amounts[SEND], bytes, MPI_PACKED);
}

static int open_receive(struct passage *passage, bool blocking)
{
    struct intake *intake = &passage->intake;
    passage->status.MPI_SOURCE = passage->operation->source;
    passage->status.MPI_TAG = passage->operation->receive_tag;
    TRY(intake_open(intake, passage->operation, blocking, !blocking || passage->serves));
    const int64_t capacity = intake->sink.capacity;
    struct amount *amount = &passage->amounts[RECEIVE];
    const bool must_break = host.overruns && (!intake->staging.is_guarded ||
                                              overruns_from(passage->operation->communicator,
                                                            passage->operation->source));
    passage->has_slack = host.is_threaded && error_could_be_lost(passage->operation->comm);
    const int code = unlikely(must_break)
                         ? amount_init_broken(amount, staging_room(&intake->staging))
                         : amount_init(amount, capacity + passage->has_slack, MPI_PACKED);
    if (unlikely(code != MPI_SUCCESS))
        staging_close(&intake->staging);
    return code;
}

static void passage_clear(struct passage *passage)
{
    amount_clear(&passage->amounts[RECEIVE]);
    amount_clear(&passage->amounts[SEND]);
    staging_close(&passage->packed);
}

int passage_open(struct passage *passage, struct operation *operation, bool blocking)
{
    passage->operation = operation;
    passage->code = MPI_SUCCESS;
    passage->raised = false;
    passage->status = (MPI_Status){.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
    passage->requests[RECEIVE] = passage->requests[SEND] = MPI_REQUEST_NULL;
    passage->amounts[RECEIVE].owns_type = passage->amounts[SEND].owns_type = false;
    passage->intake.streams = passage->intake.is_tapped = false;
    passage->serves = engine_caller_duties > 0;
    staging_init(&passage->packed);
    int code = operation->sends ? open_send(passage) : MPI_SUCCESS;
    if (code == MPI_SUCCESS && operation->receives)
        code = open_receive(passage, blocking);
    if (unlikely(code != MPI_SUCCESS))
        passage_clear(passage);
    return code;
}

static void passage_note(struct passage *passage, int code, bool raised)
{
    if (unlikely(code != MPI_SUCCESS) && passage->code == MPI_SUCCESS) {
        passage->code = code;
        passage->raised = raised;
    }
}

/* The communicator whose handler must be set aside if a truncation is to reach the user as it
   should, or null. A receive that only UCX can fill, through the tap, is never truncated. */
static MPI_Comm comm_to_intercept(const struct passage *passage, bool by_request)
{
    const struct operation *operation = passage->operation;
    if (host.is_threaded || !operation->receives ||
        (passage->intake.tap.diverted && operation->source != MPI_ANY_SOURCE &&
         !host.forgets_errors))
        return MPI_COMM_NULL;
    if (host.raises_on_world && by_request)
        return MPI_COMM_WORLD;
    if (host.raises_on_self && by_request && operation->communicator->peer_count == 1 &&
        !operation->communicator->is_inter)
        return MPI_COMM_SELF;
    MPI_Comm comm = operation->communicator->handle;
    return error_could_be_lost(comm) ? comm : MPI_COMM_NULL;
}

static void interception_begin(const struct passage *passage, bool by_request,
                               struct interception *interception)
{
    interception->comm = comm_to_intercept(passage, by_request);
    if (interception->comm != MPI_COMM_NULL)
        error_intercept(interception, interception->comm);
}

/* The receive may have been the last use of a communicator that the user had freed. */
static void interception_end(struct passage *passage, struct interception *interception)
{
    if (interception->comm == MPI_COMM_NULL)
        return;
    if (interception->comm == passage->operation->comm)
        interception->comm = passage->operation->communicator->handle;
    passage_note(passage, error_release(interception), false);
}

static void post(struct passage *passage, bool wait_for_receive)
{
    const struct operation *operation = passage->operation;
    const struct amount *in = &passage->amounts[RECEIVE];
    const struct amount *out = &passage->amounts[SEND];
    /* The send first: if MPI refuses it, nothing has been received or changed. */
    if (operation->sends)
        passage_note(passage,
                     MPI_Isend(passage->outgoing, out->count, out->type, operation->send.rank,
                               operation->send.tag, operation->comm, &passage->requests[SEND]),
                     true);
    if (!operation->receives || passage->code != MPI_SUCCESS)
        return;
    if (passage->intake.is_tapped)
        hook_set(&passage->intake.tap);
    passage_note(passage,
                 wait_for_receive
                     ? MPI_Recv(passage->intake.area, in->count, in->type, operation->source,
                                operation->receive_tag, operation->comm, &passage->status)
                     : MPI_Irecv(passage->intake.area, in->count, in->type, operation->source,
                                 operation->receive_tag, operation->comm,
                                 &passage->requests[RECEIVE]),
                 true);
    if (passage->intake.is_tapped)
        hook_set(NULL);
}

void passage_post(struct passage *passage)
{
    post(passage, false);
}

static int request_complete(struct passage *passage, MPI_Request *request, bool block,
                            MPI_Status *status)
{
    const bool gives_way = passage->intake.streams && passage->intake.sink.capacity > ONE_FRAGMENT;
    int64_t tapped = 0;
    for (int idle = 1;; idle++) {
        int done = !gives_way && block;
        const int code = done ? MPI_Wait(request, status) : MPI_Test(request, &done, status);
        if (code != MPI_SUCCESS)
            *request = MPI_REQUEST_NULL;
        if (code != MPI_SUCCESS || done || !block)
            return code;
        if (idle < PATIENCE)
            continue;
        const int64_t now = passage->intake.tapped;
        if (now == tapped)
            sched_yield();
        tapped = now;
        idle = 0;
    }
}

bool passage_poll(struct passage *passage, bool block)
{
    MPI_Request *requests = passage->requests;
    if (requests[RECEIVE] != MPI_REQUEST_NULL) {
        struct interception interception;
        interception_begin(passage, true, &interception);
        const int code = request_complete(passage, &requests[RECEIVE], block, &passage->status);
        interception_end(passage, &interception);
        passage_note(passage, code,
                     !host.raises_on_world || !host.is_threaded ||
                         passage->operation->comm == MPI_COMM_WORLD);
    }
    if (requests[SEND] != MPI_REQUEST_NULL)
        passage_note(passage, request_complete(passage, &requests[SEND], block, MPI_STATUS_IGNORE),
                     true);
    return requests[RECEIVE] == MPI_REQUEST_NULL && requests[SEND] == MPI_REQUEST_NULL;
}

/* MPI's blocking calls are its quickest. */
static int transfer(struct passage *passage)
{
    const struct operation *operation = passage->operation;
    const struct half *send = &operation->send;
    const struct amount *in = &passage->amounts[RECEIVE];
    const struct amount *out = &passage->amounts[SEND];
    if (operation->sends && operation->receives)
        return MPI_Sendrecv(passage->outgoing, out->count, out->type, send->rank, send->tag,
                            passage->intake.area, in->count, in->type, operation->source,
                            operation->receive_tag, operation->comm, &passage->status);
    if (operation->receives)
        return MPI_Recv(passage->intake.area, in->count, in->type, operation->source,
                        operation->receive_tag, operation->comm, &passage->status);
    if (operation->sends)
        return MPI_Send(passage->outgoing, out->count, out->type, send->rank, send->tag,
                        operation->comm);
    return MPI_SUCCESS;
}

void passage_run(struct passage *passage)
{
    if (!passage->intake.is_tapped && !passage->serves) {
        struct interception interception;
        interception_begin(passage, false, &interception);
        const int code = transfer(passage);
        interception_end(passage, &interception);
        passage_note(passage, code, true);
        return;
    }
    struct wait wait = {0};
    const bool best_blocking =
        host.streams_best_blocking || (host.raises_on_world && host.is_threaded);
    post(passage, best_blocking && !passage->serves);
    while (!passage_poll(passage, engine_caller_duties == 0))
        engine_serve(&wait);
}

OUT_OF_LINE int host_route_error(int code, int source, int tag, int64_t capacity)
{
    const int class = error_from_mpi(code, "the host MPI's transfer");
    if (class != MPI_ERR_TRUNCATE)
        return class;
    return error_set(class,
                     "the message from rank %d with tag %d is longer than the %" PRId64
                     " bytes that the receive is for",
                     source, tag, capacity);
}

static int finish_receive(struct passage *passage, MPI_Status *status)
{
    const MPI_Status *arrival = &passage->status;
    const int64_t capacity = passage->intake.sink.capacity;
    MPI_Count bytes = 0;
    int code = passage->code;
    if (likely(code == MPI_SUCCESS))
        code = MPI_Get_elements_x(arrival, MPI_PACKED, &bytes);
    if (unlikely(bytes > capacity)) {
        code = MPI_ERR_TRUNCATE;
        passage->raised = passage->has_slack && passage->intake.tapped == 0;
    }
    status_set(status, arrival->MPI_SOURCE, arrival->MPI_TAG, code == MPI_SUCCESS ? bytes : 0);
    const int reduced = intake_finish(&passage->intake, code == MPI_SUCCESS ? bytes : -1);
    return likely(code == MPI_SUCCESS)
               ? reduced
               : host_route_error(code, arrival->MPI_SOURCE, arrival->MPI_TAG, capacity);
}

int passage_finish(struct passage *passage, MPI_Status *status)
{
    passage_clear(passage);
    if (passage->operation->receives)
        return finish_receive(passage, status);
    operation_set_idle_status(passage->operation, status);
    return error_from_mpi(passage->code, "the host MPI's send");
}
