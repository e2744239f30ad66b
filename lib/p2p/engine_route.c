/* An operation on a communicator from Accrue_Comm_dup: one send and one receive on its channel. */
#include "engine/transfer.h"
#include "p2p/routes.h"
#include "util/lock.h"
#include "util/pool.h"

struct exchange {
    struct Accrue_Request_s request;
    struct operation *operation;
    struct channel *channel;
    struct send send;
    struct receive receive;
};

/* An exchange that outlives its call. */
struct kept_exchange {
    struct exchange exchange;
    struct operation operation;
};

static struct pool pool = {.size = sizeof(struct kept_exchange)};

static struct exchange *exchange_of(struct Accrue_Request_s *request)
{
    return container_of(request, struct exchange, request);
}

/* What is sent is the value on entry, so the sink may change only what the source has read. */
static void follow_source(struct Accrue_Request_s *request)
{
    struct exchange *exchange = exchange_of(request);
    const struct send *send = &exchange->send;
    if (send->done || send->source.offset == send->source.bytes)
        receive_open(&exchange->receive, exchange->receive.sink.capacity);
    else if (exchange->operation->overlap == VIEWS_SAME)
        receive_open(&exchange->receive, send->source.offset);
}

/* A plain receive on the other side cannot be seen, so only a receive has anything to say. */
static bool explain(struct Accrue_Request_s *request)
{
    const struct exchange *exchange = exchange_of(request);
    const struct operation *operation = exchange->operation;
    lock_acquire();
    const bool is_unmatched = operation->receives && !exchange->receive.matched;
    lock_release();
    MPI_Comm comm = operation->communicator->handle;
    MPI_Status status;
    int found = 0;
    if (is_unmatched && comm != MPI_COMM_NULL)
        MPI_Iprobe(operation->source, operation->receive_tag, comm, &found, &status);
    if (found)
        error_warn("an accumulate receive is still waiting, and a plain MPI send from rank %d with "
                   "tag %d is there instead. On a communicator from Accrue_Comm_dup these never "
                   "match: send with MPIX_Send_accumulate",
                   status.MPI_SOURCE, status.MPI_TAG);
    return found;
}

static int exchange_result(const struct exchange *exchange, MPI_Status *status)
{
    const struct operation *operation = exchange->operation;
    const struct receive *receive = &exchange->receive;
    if (operation->receives) {
        status_set(status, receive->rank - exchange->channel->first_rank, receive->tag,
                   receive->error ? 0 : receive->bytes);
        TRY(receive_result(receive));
    } else {
        operation_set_idle_status(operation, status);
    }
    return operation->sends ? send_result(&exchange->send) : MPI_SUCCESS;
}

FLATTEN static int finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status)
{
    struct exchange *exchange = exchange_of(request);
    const int code = operation_end(exchange->operation, call, exchange_result(exchange, status));
    lock_acquire();
    pool_put(&pool, container_of(exchange, struct kept_exchange, exchange));
    lock_release();
    return code;
}

static const struct request_kind apart = {.explain = explain, .finish = finish};
static const struct request_kind overlapping = {
    .advance = follow_source, .explain = explain, .finish = finish};

static void exchange_start(struct exchange *exchange, struct operation *operation)
{
    struct channel *channel = operation->communicator->channel;
    struct send *send = &exchange->send;
    struct receive *receive = &exchange->receive;
    const bool overlaps = operation->overlap != VIEWS_APART;
    exchange->operation = operation;
    exchange->channel = channel;
    request_init(&exchange->request, &apart);

    /* The send goes first: its peer is waiting, and nothing arrives before the next poll. */
    if (operation->sends) {
        source_init(&send->source, &operation->send_view, 1);
        send->rank = operation->send.rank + channel->first_rank;
        send->tag = operation->send.tag;
        send->stable = !overlaps;
        send_start(send, channel, &exchange->request);
    }
    if (operation->receives) {
        operation_open_sink(operation, &receive->sink);
        receive->rank = operation->source == MPI_ANY_SOURCE
                            ? MPI_ANY_SOURCE
                            : operation->source + channel->first_rank;
        receive->tag = operation->receive_tag;
        receive->exact = false;
        /* Holding the sender back would hold this send back too, when both sides are tangled. */
        receive->greedy = operation->overlap == VIEWS_TANGLED;
        receive->blocker = NULL;
        if (overlaps && !send->done) {
            receive->blocker = send;
            exchange->request.kind = &overlapping;
            receive->sink.limit = operation->overlap == VIEWS_SAME ? send->source.offset : 0;
        }
        receive_start(receive, channel, &exchange->request);
    }
}

int engine_route_run(struct operation *operation, const char *call, MPI_Status *status)
{
    struct exchange exchange;
    engine_enter();
    exchange_start(&exchange, operation);
    request_wait(&exchange.request);
    engine_leave();
    return communicator_raise(operation->communicator, call, exchange_result(&exchange, status));
}

int engine_route_start(struct operation *operation, const char *call, Accrue_Request *request)
{
    engine_enter();
    struct kept_exchange *kept = pool_get(&pool);
    if (kept) {
        kept->operation = *operation;
        exchange_start(&kept->exchange, &kept->operation);
        *request = &kept->exchange.request;
    }
    engine_leave();
    return kept ? MPI_SUCCESS : operation_end(operation, call, error_no_memory("a request"));
}
