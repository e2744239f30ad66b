/* An operation on an ordinary communicator: the host MPI matches it and carries it. */
#include "engine/request.h"
#include "p2p/passage.h"
#include "p2p/routes.h"
#include "util/lock.h"
#include "util/pool.h"

/* A passage that outlives its call. */
struct kept_passage {
    struct Accrue_Request_s request;
    struct operation operation;
    struct passage passage;
};

static struct pool pool = {.size = sizeof(struct kept_passage)};

int64_t host_route_pending;

int host_route_run(struct operation *operation, const char *call, MPI_Status *status)
{
    struct passage passage;
    int code = passage_open(&passage, operation, true);
    if (likely(code == MPI_SUCCESS)) {
        passage_run(&passage);
        code = passage_finish(&passage, status);
    }
    return passage.raised ? error_name_call(call, code)
                          : communicator_raise(operation->communicator, call, code);
}

FLATTEN static void poll(struct Accrue_Request_s *request, bool block)
{
    struct kept_passage *kept = container_of(request, struct kept_passage, request);
    request->pending = !passage_poll(&kept->passage, block);
}

static int kept_end(struct kept_passage *kept, const char *call, int code)
{
    const bool raised = kept->passage.raised;
    code = operation_end(&kept->operation, raised ? NULL : call, code);
    lock_acquire();
    host_route_pending -= kept->operation.receives;
    pool_put(&pool, kept);
    lock_release();
    return raised ? error_name_call(call, code) : code;
}

FLATTEN OUT_OF_LINE static int finish(struct Accrue_Request_s *request, const char *call,
                                      MPI_Status *status)
{
    struct kept_passage *kept = container_of(request, struct kept_passage, request);
    return kept_end(kept, call, passage_finish(&kept->passage, status));
}

int host_route_start(struct operation *operation, const char *call, Accrue_Request *request)
{
    static const struct request_kind kind = {.poll = poll, .finish = finish};
    lock_acquire();
    struct kept_passage *kept = pool_get(&pool);
    host_route_pending += kept && operation->receives;
    lock_release();
    if (!kept)
        return operation_end(operation, call, error_no_memory("a request"));
    kept->operation = *operation;
    const int code = passage_open(&kept->passage, &kept->operation, false);
    if (code != MPI_SUCCESS)
        return kept_end(kept, call, code);

    request_init(&kept->request, &kind);
    kept->request.pending = 1;
    passage_post(&kept->passage);
    /* If only the receive was refused, the send must still be completed: the wait reports it. So it
       does a truncation, which MPICH 3 finds at once. */
    if (kept->passage.code != MPI_SUCCESS && kept->passage.requests[SEND] == MPI_REQUEST_NULL &&
        error_from_mpi(kept->passage.code, "the host MPI's transfer") != MPI_ERR_TRUNCATE)
        return finish(&kept->request, call, MPI_STATUS_IGNORE);
    *request = &kept->request;
    return MPI_SUCCESS;
}

struct plain_send {
    struct Accrue_Request_s request;
    MPI_Request host;
    int code; /* MPI has raised it */
};

static void plain_send_poll(struct Accrue_Request_s *request, bool block)
{
    struct plain_send *send = container_of(request, struct plain_send, request);
    int done = block;
    send->code = block ? MPI_Wait(&send->host, MPI_STATUS_IGNORE)
                       : MPI_Test(&send->host, &done, MPI_STATUS_IGNORE);
    request->pending = !done && send->code == MPI_SUCCESS;
}

static int plain_send_finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status)
{
    struct plain_send *send = container_of(request, struct plain_send, request);
    const int code = error_from_mpi(send->code, "the host MPI's send");
    status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    free(send);
    return error_name_call(call, code);
}

/* From malloc, whose cache for each thread is quicker than taking the lock twice for a pool. */
int host_route_start_plain_send(const struct half *half, MPI_Comm comm, const char *call,
                                Accrue_Request *request)
{
    static const struct request_kind kind = {.poll = plain_send_poll, .finish = plain_send_finish};
    struct plain_send *send = malloc(sizeof *send);
    *request = ACCRUE_REQUEST_NULL;
    if (!send)
        return error_raise(comm, call, error_no_memory("a request"));
    request_init(&send->request, &kind);
    send->request.pending = 1;
    send->code = MPI_Isend(half->buffer, (int)half->count, half->type, half->rank, half->tag, comm,
                           &send->host);
    if (send->code != MPI_SUCCESS)
        return plain_send_finish(&send->request, call, MPI_STATUS_IGNORE);
    *request = &send->request;
    return MPI_SUCCESS;
}
