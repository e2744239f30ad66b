/* The receiving half of a host-route operation: streamed, staged or stored. */
#include "p2p/intake.h"

#include "engine/progress.h"
#include "host/lifetime.h"
#include "p2p/host_mpi.h"
#include "p2p/routes.h"
#include "util/lock.h"
#include "util/settings.h"

#include <stdlib.h>
#include <string.h>

struct stretch {
    struct stretch *next;
    int64_t offset, bytes;
};

static void leave_in_area(struct intake *intake, int64_t offset, const char *data, int64_t bytes)
{
    struct stretch *stretch = malloc(sizeof *stretch);
    if (!stretch) {
        intake->lost = true;
        return;
    }
    memcpy(intake->area + offset, data, (size_t)bytes);
    *stretch = (struct stretch){intake->missed, offset, bytes};
    intake->missed = stretch;
}

static void take_piece(struct tap *tap, int64_t offset, const char *data, int64_t length)
{
    struct intake *intake = container_of(tap, struct intake, tap);
    const int64_t bytes = min64(length, intake->sink.capacity - offset);
    if (!intake->streams) {
        if (bytes > 0)
            memcpy(intake->area + offset, data, (size_t)bytes);
        intake->tapped += length;
        return;
    }
    /* A fragment in shared memory is too short for the processor's own prefetching to get going. */
    for (int64_t at = 0; at < min64(bytes, ONE_FRAGMENT); at += CACHE_LINE)
        __builtin_prefetch(data + at);
    const bool locked = lock_acquire_inside_mpi();
    atomic_store_explicit(&intake->tapped, intake->tapped + length, memory_order_relaxed);
    if (bytes > 0 && locked)
        sink_put(&intake->sink, offset, data, bytes, false);
    else if (bytes > 0)
        leave_in_area(intake, offset, data, bytes);
    if (locked)
        lock_release();
}

/* With none, the only thing that can go wrong is that the MPI does not use the hook. */
static enum statistic obstacle_to_streaming(const struct operation *operation)
{
    if (operation->reducer.needs_mpi)
        return STAT_staged_op_messages;
    if (operation->overlap != VIEWS_APART)
        return STAT_staged_overlap_messages;
    return settings.streaming ? STAT_staged_no_ucx_messages : STAT_staged_off_messages;
}

/* MPI's own stores are not under the lock, so no other receive may be able to overlap them. */
static bool can_store(const struct intake *intake, const struct operation *operation)
{
    if (!operation->reducer.replaces || operation->overlap != VIEWS_APART || !intake->sink.block ||
        host.is_threaded || host.overruns)
        return false;
    lock_acquire();
    const bool alone = host_route_pending == 0 && engine_duties == 0;
    lock_release();
    return alone;
}

/* The host never finds a tapped message too long. That is the only cure for its faults in reporting
   truncation where threads forbid an interception, and for a short message the cheaper one. */
static void choose_way(struct intake *intake, const struct operation *operation, bool by_request)
{
    const int64_t capacity = intake->sink.capacity;
    const bool is_short = capacity < host_route_stream_min(operation->sends);
    const bool misraised = host.raises_on_world && by_request;
    const bool needs_tap = host.is_threaded && (misraised || error_could_be_lost(operation->comm));
    const enum statistic obstacle = obstacle_to_streaming(operation);
    intake->streams = obstacle == STAT_staged_no_ucx_messages &&
                      (!is_short || needs_tap || (misraised && capacity <= ONE_FRAGMENT));
    intake->is_tapped = intake->streams || needs_tap;
    intake->outcome = is_short ? STAT_staged_short_messages : obstacle;
}

int intake_open(struct intake *intake, struct operation *operation, bool blocking, bool by_request)
{
    operation_open_sink(operation, &intake->sink);
    staging_init(&intake->staging);
    atomic_init(&intake->tapped, 0);
    intake->missed = NULL;
    intake->lost = intake->streams = intake->is_tapped = false;
    if (blocking && can_store(intake, operation)) {
        intake->area = intake->sink.block;
        intake->outcome = STAT_host_stored_messages;
    } else {
        TRY(staging_open_guarded(&intake->staging, intake->sink.capacity));
        intake->area = intake->staging.area;
        choose_way(intake, operation, by_request);
    }
    intake->tap = (struct tap){.area = intake->area, .take = take_piece};
    return MPI_SUCCESS;
}

static void reduce_missed(struct intake *intake)
{
    while (intake->missed) {
        struct stretch *stretch = intake->missed;
        intake->missed = stretch->next;
        sink_put(&intake->sink, stretch->offset, intake->area + stretch->offset, stretch->bytes,
                 true);
        free(stretch);
    }
}

/* What the tap saw decides, not whether it was set: an MPI may post a receive to UCX and then fill
   it from a queue of its own. */
static void reduce(struct intake *intake, int64_t bytes)
{
    if (intake->outcome == STAT_host_stored_messages) {
        stats_count(intake->outcome, bytes);
        return;
    }
    if (intake->streams && intake->tapped > 0) {
        stats_count(STAT_host_streamed_messages, bytes);
    } else {
        stats_count_staged(bytes > 0 ? intake->outcome : STAT_staged_short_messages, bytes);
        stats_buffer(bytes);
        sink_put(&intake->sink, 0, intake->area, bytes, true);
        stats_buffer(-bytes);
    }
    sink_finish(&intake->sink, bytes, true);
}

int intake_finish(struct intake *intake, int64_t bytes)
{
    lock_acquire();
    reduce_missed(intake);
    if (likely(bytes >= 0 && !intake->lost))
        reduce(intake, bytes);
    else
        sink_clear(&intake->sink);
    lock_release();
    staging_close(&intake->staging);
    if (unlikely(intake->lost || intake->sink.error == MPI_ERR_NO_MEM))
        return error_no_memory("part of the message");
    return likely(intake->sink.error == MPI_SUCCESS)
               ? MPI_SUCCESS
               : error_set(intake->sink.error, "MPI_Reduce_local failed on the message");
}
