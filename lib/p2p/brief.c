/* The short way through the commonest calls. */
#include "p2p/brief.h"

#include "engine/request.h"
#include "engine/shortcut.h"
#include "host/lifetime.h"
#include "p2p/routes.h"
#include "p2p/staging.h"
#include "util/lock.h"
#include "util/outbound.h"
#include "util/section.h"
#include "util/stats.h"

#include <stdalign.h>

enum { BRIEF_BYTES = 64 * KIB, HOST_BYTES = STANDING_BYTES };

struct brief {
    const struct communicator *communicator;
    const struct half *send, *receive;
    struct half in_place;
    struct view from, into;
    int64_t send_bytes, capacity;
    struct reducer reducer;
};

/* False unless the half is all in order, and names one real rank and tag. */
static bool view_if_plain(const struct communicator *communicator, const struct half *half,
                          struct view *view)
{
    const struct layout *layout = layout_if_known(half->type);
    *view = (struct view){address_add(half->buffer, 0), layout, half->count, NULL};
    return likely(layout && layout->size <= BRIEF_BYTES && (uint64_t)half->count <= BRIEF_BYTES &&
                  (uintptr_t)half->buffer > (uintptr_t)SECTION_WITH_GAPS &&
                  half->buffer != MPI_IN_PLACE &&
                  (unsigned)half->rank < (unsigned)communicator->peer_count &&
                  (unsigned)half->tag <= (unsigned)communicator->tag_max);
}

static bool brief_init(struct brief *brief, const struct half *send, const struct half *receive,
                       MPI_Op op, const struct communicator *communicator)
{
    brief->communicator = communicator;
    brief->receive = receive;
    brief->send = send;
    brief->send_bytes = brief->capacity = 0;
    if (unlikely(settings.check))
        return false;
    if (receive) {
        if (!view_if_plain(communicator, receive, &brief->into) ||
            reducer_init(&brief->reducer, op, receive->type, brief->into.layout,
                         communicator_prefers_mpi(communicator)) != MPI_SUCCESS ||
            brief->reducer.needs_mpi)
            return false;
        brief->capacity = view_bytes(&brief->into);
    }
    if (send) {
        if (receive && send->buffer == MPI_IN_PLACE) {
            brief->in_place = half_in_place(send, receive);
            brief->send = &brief->in_place;
        }
        if (!view_if_plain(communicator, brief->send, &brief->from))
            return false;
        brief->send_bytes = view_bytes(&brief->from);
    }
    return true;
}

/* By value, so that the usual case can keep its views in registers. */
OUT_OF_LINE static void pack_gaps(struct view view, char *packed)
{
    view_pack(&view, 0, packed, view_bytes(&view));
}

OUT_OF_LINE static void pack_gaps_outbound(struct view view, char *packet)
{
    view_pack_outbound(&view, 0, packet, view_bytes(&view));
}

OUT_OF_LINE static void reduce_gaps(struct reducer reducer, struct view view, const char *data,
                                    int64_t bytes)
{
    (void)reducer_apply(&reducer, &view, 0, data, bytes); /* only MPI can fail */
}

/* Part of a value changes nothing. */
static void brief_reduce(const struct brief *brief, const char *data, int64_t bytes)
{
    if (unlikely(bytes != brief->capacity))
        bytes -= bytes % brief->reducer.unit;
    if (likely(brief->into.layout->dense))
        brief->reducer.kernel->block(view_block(&brief->into), data, bytes);
    else
        reduce_gaps(brief->reducer, brief->into, data, bytes);
}

static bool send_on_engine(const struct brief *brief)
{
    struct channel *channel = brief->communicator->channel;
    const int rank = brief->send->rank + channel->first_rank;
    const char *block = view_block(&brief->from);
    char *payload = shortcut_claim(channel, rank, block, brief->send_bytes);
    if (unlikely(!payload))
        return false;
    if (likely(block))
        outbound_copy(payload, block, brief->send_bytes);
    else
        pack_gaps_outbound(brief->from, payload);
    shortcut_commit(channel, rank, brief->send->tag, brief->send_bytes);
    return true;
}

static bool receive_on_engine(const struct brief *brief, int64_t *bytes)
{
    struct channel *channel = brief->communicator->channel;
    const int rank = brief->receive->rank + channel->first_rank;
    *bytes = brief->capacity;
    const char *payload = shortcut_peek(channel, rank, brief->receive->tag, bytes);
    if (unlikely(!payload))
        return false;
    brief_reduce(brief, payload, *bytes);
    shortcut_pop(channel, rank, *bytes);
    return true;
}

/* The send is copied before anything is reduced, so the regions may overlap. */
static enum brief_progress run_on_engine(const struct brief *brief, MPI_Status *status)
{
    const struct half *receive = brief->receive;
    enum brief_progress progress = BRIEF_NOTHING;
    int64_t bytes = 0;
    if (brief->capacity > BRIEF_BYTES)
        return BRIEF_NOTHING;
    engine_enter();
    if (!brief->send || send_on_engine(brief)) {
        if (!receive || receive_on_engine(brief, &bytes))
            progress = BRIEF_DONE;
        else if (brief->send)
            progress = BRIEF_SENT;
    }
    engine_leave();
    if (progress == BRIEF_DONE && receive)
        status_set(status, receive->rank, receive->tag, bytes);
    return progress;
}

/* A send with gaps goes packed. */
static struct half host_half(const struct brief *brief, char packed[HOST_BYTES])
{
    struct half send = *brief->send;
    if (unlikely(!view_block(&brief->from))) {
        pack_gaps(brief->from, packed);
        send.buffer = packed;
        send.count = brief->send_bytes;
        send.type = MPI_PACKED;
    }
    return send;
}

static int receive_on_host(const struct brief *brief, const struct half *send, MPI_Comm comm,
                           char *area, MPI_Status *status)
{
    const struct half *receive = brief->receive;
    const int capacity = (int)brief->capacity;
    MPI_Status arrival;
    int bytes = 0;
    int code =
        send ? MPI_Sendrecv(send->buffer, (int)send->count, send->type, send->rank, send->tag, area,
                            capacity, MPI_PACKED, receive->rank, receive->tag, comm, &arrival)
             : MPI_Recv(area, capacity, MPI_PACKED, receive->rank, receive->tag, comm, &arrival);
    if (likely(code == MPI_SUCCESS))
        code = MPI_Get_count(&arrival, MPI_PACKED, &bytes);
    status_set(status, receive->rank, receive->tag, bytes);
    if (unlikely(code != MPI_SUCCESS))
        return host_route_error(code, receive->rank, receive->tag, capacity);
    /* The lock waits for MPI's stores to drain, so it is skipped when no other thread can collide.
     */
    const bool shared = host.is_threaded || engine_left_with_duties;
    if (shared)
        lock_acquire();
    stats_count_staged(STAT_staged_short_messages, bytes);
    brief_reduce(brief, area, bytes);
    if (shared)
        lock_release();
    return MPI_SUCCESS;
}

static bool suits_host(const struct brief *brief)
{
    if (brief->send && brief->send_bytes > HOST_BYTES && !view_block(&brief->from))
        return false;
    return engine_caller_duties == 0 &&
           (!brief->receive || (brief->capacity <= HOST_BYTES &&
                                brief->capacity < host_route_stream_min(brief->send)));
}

static enum brief_progress run_on_host(const struct brief *brief, MPI_Comm comm, MPI_Status *status,
                                       int *code)
{
    alignas(CACHE_LINE) char incoming[HOST_BYTES];
    alignas(CACHE_LINE) char outgoing[HOST_BYTES];
    char *area = host.overruns ? staging_standing() : incoming;
    if (!suits_host(brief) || !area ||
        (brief->receive &&
         (error_could_be_lost(comm) || overruns_from(brief->communicator, brief->receive->rank))))
        return BRIEF_NOTHING;
    const struct half send = brief->send ? host_half(brief, outgoing) : (struct half){0};
    if (brief->receive)
        *code = receive_on_host(brief, brief->send ? &send : NULL, comm, area, status);
    else
        *code =
            CHECK_MPI(MPI_Send(send.buffer, (int)send.count, send.type, send.rank, send.tag, comm));
    return BRIEF_DONE;
}

enum brief_progress brief_run(const struct half *send, const struct half *receive, MPI_Op op,
                              const struct communicator *communicator, MPI_Comm comm,
                              const char *call, MPI_Status *status, int *code)
{
    struct brief brief;
    *code = MPI_SUCCESS;
    if (!brief_init(&brief, send, receive, op, communicator))
        return BRIEF_NOTHING;
    if (communicator->channel)
        return run_on_engine(&brief, status);
    const enum brief_progress progress = run_on_host(&brief, comm, status, code);
    if (unlikely(*code != MPI_SUCCESS))
        error_name_call(call, *code); /* MPI has raised it */
    return progress;
}

static int finish_sent(struct Accrue_Request_s *request, const char *call, MPI_Status *status)
{
    (void)request, (void)call;
    status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    return MPI_SUCCESS;
}

bool brief_start_send(const struct half *send, MPI_Comm comm, const char *call,
                      Accrue_Request *request, int *code)
{
    /* Stands for every send that was complete when its call returned. */
    static const struct request_kind kind = {.finish = finish_sent};
    static struct Accrue_Request_s sent = {.kind = &kind, .complete_from_start = true};
    struct brief brief;
    const struct communicator *communicator = communicator_if_recent(comm);
    if (!request || !communicator || !brief_init(&brief, send, NULL, MPI_OP_NULL, communicator))
        return false;
    if (!communicator->channel) {
        if (!view_block(&brief.from))
            return false;
        *code = host_route_start_plain_send(send, comm, call, request);
        return true;
    }
    *code = MPI_SUCCESS;
    *request = &sent;
    return run_on_engine(&brief, MPI_STATUS_IGNORE) == BRIEF_DONE;
}
