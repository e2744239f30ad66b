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
    /* If only the receive was refused, the send must still be completed: the wait reports it. */
    if (kept->passage.code != MPI_SUCCESS && kept->passage.requests[SEND] == MPI_REQUEST_NULL)
        return finish(&kept->request, call, MPI_STATUS_IGNORE);
    *request = &kept->request;
    return MPI_SUCCESS;
}
