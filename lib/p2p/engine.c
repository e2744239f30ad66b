/* An operation on a communicator from Accrue_Comm_dup: one send and one receive on its channel. */
#include "p2p/operation.h"
#include "util/lock.h"

/* What is sent is the value on entry, so the sink may change only what the source has read. */
static void follow_source(struct Accrue_Request_s *request)
{
    struct operation *operation = container_of(request, struct operation, request);
    const struct send *send = &operation->engine.send;
    struct receive *receive = &operation->engine.receive;
    if (send->done || send->source.offset == send->source.bytes)
        receive_open(receive, receive->sink.capacity);
    else if (operation->overlap == VIEWS_SAME)
        receive_open(receive, send->source.offset);
}

/* A plain receive on the other side cannot be seen, so only a receive has anything to say. */
static bool explain(struct Accrue_Request_s *request)
{
    const struct operation *operation = container_of(request, struct operation, request);
    lock_acquire();
    const bool is_unmatched = operation->given.receives && !operation->engine.receive.matched;
    lock_release();
    MPI_Comm comm = operation->given.communicator->handle;
    MPI_Status status;
    int found = 0;
    if (is_unmatched && comm != MPI_COMM_NULL)
        MPI_Iprobe(operation->given.receive.rank, operation->given.receive.tag, comm, &found,
                   &status);
    if (found)
        error_warn("an accumulate receive is still waiting, and a plain MPI send from rank %d with "
                   "tag %d is there instead. On a communicator from Accrue_Comm_dup these never "
                   "match: send with MPIX_Send_accumulate",
                   status.MPI_SOURCE, status.MPI_TAG);
    return found;
}

static const struct request_kind apart = {.explain = explain, .finish = operation_finish};
static const struct request_kind overlapping = {
    .advance = follow_source, .explain = explain, .finish = operation_finish};

static void start_receive(struct operation *operation, struct channel *channel, bool blocks)
{
    const struct send *send = &operation->engine.send;
    struct receive *receive = &operation->engine.receive;
    const int source = operation->given.receive.rank;
    sink_init(&receive->sink, &operation->target, 1);
    receive_init(receive, source == MPI_ANY_SOURCE ? source : source + channel->first_rank,
                 operation->given.receive.tag);
    if (operation->overlap != VIEWS_APART && !send->done) {
        operation->request.kind = &overlapping;
        receive->sink.limit = operation->overlap == VIEWS_SAME ? send->source.offset : 0;
        receive->blocker = send;
        /* Holding the sender back would hold this send back too, if it overlaps in the same way. */
        receive->no_flow_control = operation->overlap == VIEWS_OVERLAPPING;
    }
    if (!blocks || operation->request.pending > 0 || !receive_at_once(receive, channel))
        receive_start(receive, channel, &operation->request);
}

void engine_route_start(struct operation *operation, bool blocks)
{
    struct channel *channel = operation->given.communicator->channel;
    struct Accrue_Request_s *request = &operation->request;
    struct send *send = &operation->engine.send;
    request_init(request, &apart, blocks);
    engine_enter();
    /* The send goes first: its peer is waiting, and nothing arrives before the next poll. */
    if (operation->given.sends) {
        source_init(&send->source, &operation->given.send_view, 1);
        send->rank = operation->given.send.rank + channel->first_rank;
        send->tag = operation->given.send.tag;
        send->stable = operation->overlap == VIEWS_APART;
        send_start(send, channel, request);
    }
    if (operation->given.receives)
        start_receive(operation, channel, blocks);
    if (blocks && request->pending > 0)
        request_wait(request);
    request->complete_from_start = request->pending == 0;
    engine_leave();
}

int engine_route_finish(const struct operation *operation, MPI_Status *status)
{
    const struct receive *receive = &operation->engine.receive;
    if (operation->given.receives) {
        status_set(status, receive->rank - operation->given.communicator->channel->first_rank,
                   receive->tag, receive->error ? 0 : receive->bytes);
        TRY(receive_result(receive));
    }
    return operation->given.sends ? send_result(&operation->engine.send) : MPI_SUCCESS;
}
