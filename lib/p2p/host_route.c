/* An operation on an ordinary communicator: the host MPI matches it and carries it.
 *
 * The message is always received as contiguous bytes. Before 4.2, MPICH mishandles a fragment that
 * splits an element of a non-contiguous receive. */
#include "engine/request.h"
#include "p2p/host_mpi.h"
#include "p2p/intake.h"
#include "p2p/routes.h"
#include "util/lock.h"
#include "util/pool.h"

#include <inttypes.h>
#include <stdalign.h>

enum { RECEIVE, SEND };

struct passage {
    struct operation *operation;
    struct intake intake;
    struct amount amounts[2];
    MPI_Status status;
    int code;    /* MPI's first error */
    bool raised; /* by MPI itself, so the handler must not run again */
};

/* A passage that outlives its call. */
struct kept_passage {
    struct Accrue_Request_s request;
    struct passage passage;
    struct operation operation;
    MPI_Request requests[2];
};

static struct pool pool = {.size = sizeof(struct kept_passage)};

static int passage_open(struct passage *passage, struct operation *operation, char *scratch)
{
    passage->operation = operation;
    passage->code = MPI_SUCCESS;
    passage->raised = false;
    passage->status = (MPI_Status){.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
    passage->amounts[RECEIVE].owns_type = passage->amounts[SEND].owns_type = false;
    if (operation->sends)
        TRY(amount_init(&passage->amounts[SEND], operation->send.count, operation->send.type));
    if (!operation->receives)
        return MPI_SUCCESS;
    int code =
        amount_init(&passage->amounts[RECEIVE], view_bytes(&operation->target.view), MPI_BYTE);
    if (code == MPI_SUCCESS)
        code = intake_open(&passage->intake, operation, scratch);
    if (unlikely(code != MPI_SUCCESS)) {
        amount_clear(&passage->amounts[RECEIVE]);
        amount_clear(&passage->amounts[SEND]);
    }
    return code;
}

static void passage_note(struct passage *passage, int code, bool raised)
{
    if (unlikely(code != MPI_SUCCESS) && passage->code == MPI_SUCCESS) {
        passage->code = code;
        passage->raised = raised;
    }
}

static void set_tap(struct passage *passage, bool on)
{
    if (passage->operation->receives && passage->intake.streams)
        hook_set(on ? &passage->intake.tap : NULL);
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
        code = MPI_Get_elements_x(arrival, MPI_BYTE, &bytes);
    if (unlikely(bytes > capacity))
        code = MPI_ERR_TRUNCATE;
    status_set(status, arrival->MPI_SOURCE, arrival->MPI_TAG, code == MPI_SUCCESS ? bytes : 0);
    const int reduced = intake_finish(&passage->intake, code == MPI_SUCCESS ? bytes : -1);
    return likely(code == MPI_SUCCESS)
               ? reduced
               : host_route_error(code, arrival->MPI_SOURCE, arrival->MPI_TAG, capacity);
}

static int passage_finish(struct passage *passage, MPI_Status *status)
{
    amount_clear(&passage->amounts[RECEIVE]);
    amount_clear(&passage->amounts[SEND]);
    if (passage->operation->receives)
        return finish_receive(passage, status);
    operation_set_idle_status(passage->operation, status);
    return error_from_mpi(passage->code, "the host MPI's send");
}

static int transfer(struct passage *passage)
{
    const struct operation *operation = passage->operation;
    const struct half *send = &operation->send;
    const struct amount *in = &passage->amounts[RECEIVE];
    const struct amount *out = &passage->amounts[SEND];
    if (operation->sends && operation->receives)
        return MPI_Sendrecv(send->buffer, out->count, out->type, send->rank, send->tag,
                            passage->intake.area, in->count, in->type, operation->source,
                            operation->receive_tag, operation->comm, &passage->status);
    if (operation->receives)
        return MPI_Recv(passage->intake.area, in->count, in->type, operation->source,
                        operation->receive_tag, operation->comm, &passage->status);
    if (operation->sends)
        return MPI_Send(send->buffer, out->count, out->type, send->rank, send->tag,
                        operation->comm);
    return MPI_SUCCESS;
}

int host_route_run(struct operation *operation, const char *call, MPI_Status *status)
{
    alignas(CACHE_LINE) char scratch[INTAKE_SCRATCH];
    struct passage passage;
    int code = passage_open(&passage, operation, scratch);
    if (likely(code == MPI_SUCCESS)) {
        set_tap(&passage, true);
        passage_note(&passage, transfer(&passage), true);
        set_tap(&passage, false);
        code = passage_finish(&passage, status);
    }
    return passage.raised ? error_name_call(call, code)
                          : communicator_raise(operation->communicator, call, code);
}

static void poll(struct Accrue_Request_s *request, bool block)
{
    struct kept_passage *kept = container_of(request, struct kept_passage, request);
    for (int half = RECEIVE; half <= SEND; half++) {
        MPI_Request *pending = &kept->requests[half];
        if (*pending == MPI_REQUEST_NULL)
            continue;
        bool raised = true;
        const int code = half == RECEIVE
                             ? host_complete_receive(pending, block, &kept->passage.status, &raised)
                             : host_complete(pending, block, MPI_STATUS_IGNORE);
        passage_note(&kept->passage, code, raised);
        if (code != MPI_SUCCESS)
            *pending = MPI_REQUEST_NULL;
    }
    request->pending =
        kept->requests[RECEIVE] != MPI_REQUEST_NULL || kept->requests[SEND] != MPI_REQUEST_NULL;
}

static int kept_end(struct kept_passage *kept, const char *call, int code)
{
    const bool raised = kept->passage.raised;
    code = operation_end(&kept->operation, raised ? NULL : call, code);
    lock_acquire();
    pool_put(&pool, kept);
    lock_release();
    return raised ? error_name_call(call, code) : code;
}

static int finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status)
{
    struct kept_passage *kept = container_of(request, struct kept_passage, request);
    return kept_end(kept, call, passage_finish(&kept->passage, status));
}

static void post(struct kept_passage *kept)
{
    struct passage *passage = &kept->passage;
    const struct operation *operation = &kept->operation;
    const struct half *send = &operation->send;
    const struct amount *in = &passage->amounts[RECEIVE];
    const struct amount *out = &passage->amounts[SEND];
    /* The send first: if MPI refuses it, nothing has been received or changed. */
    if (operation->sends)
        passage_note(passage,
                     MPI_Isend(send->buffer, out->count, out->type, send->rank, send->tag,
                               operation->comm, &kept->requests[SEND]),
                     true);
    if (!operation->receives || passage->code != MPI_SUCCESS)
        return;
    set_tap(passage, true);
    passage_note(passage,
                 MPI_Irecv(passage->intake.area, in->count, in->type, operation->source,
                           operation->receive_tag, operation->comm, &kept->requests[RECEIVE]),
                 true);
    set_tap(passage, false);
}

int host_route_start(struct operation *operation, const char *call, Accrue_Request *request)
{
    static const struct request_kind kind = {.poll = poll, .finish = finish};
    lock_acquire();
    struct kept_passage *kept = pool_get(&pool);
    lock_release();
    if (!kept)
        return operation_end(operation, call, error_no_memory("a request"));
    kept->operation = *operation;
    const int code = passage_open(&kept->passage, &kept->operation, NULL);
    if (code != MPI_SUCCESS)
        return kept_end(kept, call, code);

    request_init(&kept->request, &kind);
    kept->request.pending = 1;
    kept->requests[RECEIVE] = kept->requests[SEND] = MPI_REQUEST_NULL;
    post(kept);
    /* If only the receive was refused, the send must still be completed: the wait reports it. */
    if (kept->passage.code != MPI_SUCCESS && kept->requests[SEND] == MPI_REQUEST_NULL)
        return finish(&kept->request, call, MPI_STATUS_IGNORE);
    *request = &kept->request;
    return MPI_SUCCESS;
}
