/* Takes a host-route message in pieces. Each comes from the quickest place that has it: a fragment
 * of UCX's, the sender's outbox, or the sender's own memory. */
#include "p2p/intake.h"

#include "util/lock.h"
#include "util/pool.h"
#include "util/wait.h"

#include <stdlib.h>

enum {
    PULL_BYTES = 256 * KIB, /* few system calls, and still in cache */
    SPILL_MAX = 512 * KIB,  /* in place: of what has come before those bytes have gone */
    SENDER_PATIENCE = 200 * MICROSECOND
};

_Thread_local bool intake_may_call_mpi;

/* ---- What the sink has been given ---- */

OUT_OF_LINE static bool taken_grow(struct intake *intake)
{
    struct byte_range *grown = malloc(2 * (size_t)intake->taken_room * sizeof *grown);
    if (!grown)
        return false;
    memcpy(grown, intake->taken, (size_t)intake->taken_count * sizeof *grown);
    if (intake->taken != &intake->first_taken)
        free(intake->taken);
    intake->taken = grown;
    intake->taken_room *= 2;
    return true;
}

/* False if some of it was taken before, or there is no memory. The first range starts at 0, and may
   be empty. */
static bool taken_add(struct intake *intake, struct byte_range added)
{
    int64_t next = intake->taken_count;
    while (intake->taken[next - 1].start > added.start)
        next--;
    const int64_t after = intake->taken_count - next;
    if (intake->taken[next - 1].end > added.start ||
        (after > 0 && intake->taken[next].start < added.end))
        return false;
    if (intake->taken[next - 1].end < added.start) {
        if (intake->taken_count == intake->taken_room && !taken_grow(intake))
            return false;
        memmove(&intake->taken[next + 1], &intake->taken[next], (size_t)after * sizeof added);
        intake->taken[next++].start = added.start;
        intake->taken_count++;
    }
    struct byte_range *range = &intake->taken[next - 1];
    range->end = added.end;
    if (after > 0 && range[1].start == added.end) {
        range->end = range[1].end;
        memmove(&range[1], &range[2], (size_t)(after - 1) * sizeof added);
        intake->taken_count--;
    }
    return true;
}

/* ---- One call of a hook ---- */

struct visit {
    struct intake *intake;
    struct delivery *from;
    int64_t offset, end;
    bool may_call_mpi;
    struct tap tap;
    int64_t idle_time;
};

enum step { STEP_MOVED, STEP_WAITS, STEP_GIVES_UP };

static enum step visit_put(struct visit *visit, const char *data, int64_t bytes)
{
    struct intake *intake = visit->intake;
    if (bytes <= 0 || !taken_add(intake, (struct byte_range){visit->offset, visit->offset + bytes}))
        return STEP_GIVES_UP;
    sink_put(&intake->sink, visit->offset, data, bytes, visit->may_call_mpi);
    visit->offset += bytes;
    delivery_skip(visit->from, bytes);
    if (visit->tap.lane)
        tap_confirm(&visit->tap, intake->taken->end);
    return STEP_MOVED;
}

/* The sender is told first, so that meanwhile it can fill what comes next. */
static enum step visit_pull(struct visit *visit)
{
    const int64_t bytes = min64(visit->end - visit->offset, PULL_BYTES);
    char *block = pool_get(&engine_pool, bytes + CACHE_LINE);
    if (!block)
        return STEP_GIVES_UP;
    char *bounce = block + -(uintptr_t)block % CACHE_LINE;
    if (visit->tap.lane)
        tap_skip(&visit->tap, bytes);
    const int64_t got = delivery_read(visit->from, bounce, bytes);
    if (got != bytes)
        tap_close(&visit->tap);
    const enum step step = visit_put(visit, bounce, got);
    pool_put(&engine_pool, block);
    return step;
}

/* In place, a byte may change only once this rank's own receiver has it. A sender that is
   exchanging too shows that to be coming, and it is worth waiting as long as holding the rest would
   take. */
static enum step visit_follow(const struct visit *visit)
{
    struct sink *sink = &visit->intake->sink;
    sink->limit = offer_taken(visit->intake->follows);
    sink_drain(sink, visit->may_call_mpi);
    if (visit->end <= sink->limit)
        return STEP_MOVED;
    if (!visit->tap.lane || !visit->tap.exchanges)
        return STEP_GIVES_UP;
    if (visit->offset < sink->limit + SPILL_MAX)
        return STEP_MOVED;
    const int64_t nanoseconds = sink->capacity - visit->offset;
    return visit->idle_time < nanoseconds && !visit->intake->is_stuck ? STEP_WAITS : STEP_GIVES_UP;
}

static enum step visit_step(struct visit *visit)
{
    struct intake *intake = visit->intake;
    const enum step room = intake->follows ? visit_follow(visit) : STEP_MOVED;
    if (room != STEP_MOVED) {
        intake->is_stuck = room == STEP_GIVES_UP && visit->tap.lane;
        return room;
    }
    if (visit->tap.lane) {
        const char *data;
        const int64_t bytes = tap_peek(&visit->tap, visit->end - visit->offset, &data);
        if (bytes > 0) {
            const enum step step = visit_put(visit, data, bytes);
            tap_skip(&visit->tap, bytes);
            intake->is_deserted = false;
            intake->pushed += step == STEP_MOVED ? bytes : 0;
            return step;
        }
        intake->is_deserted |= visit->idle_time > SENDER_PATIENCE;
        if (!intake->is_deserted && tap_is_fed(&visit->tap))
            return STEP_WAITS;
    }
    return visit_pull(visit);
}

/* The lock is let go between pieces. Meanwhile this rank's own readers are served, as they may be
   the very sender, waiting in its own hook. */
OUT_OF_LINE static void visit_stream(struct visit *visit)
{
    const struct delivery *from = visit->from;
    const bool attends = open_offers > 0;
    bool looks_for_offer = from->block_count == 1;
    struct wait wait = {0};
    if (attends)
        outbox_attend(1);
    for (enum step step = STEP_MOVED;
         step != STEP_GIVES_UP && visit->offset < visit->end && lock_acquire_inside_mpi();) {
        if (looks_for_offer)
            tap_open(&visit->tap, from->process, from->blocks->iov_base, visit->offset,
                     visit->end - visit->offset);
        looks_for_offer = false;
        const bool filled = outbox_fill();
        step = visit_step(visit);
        lock_hand_over();
        if (!filled || step == STEP_MOVED)
            wait_pause(&wait, step == STEP_MOVED);
        visit->idle_time = wait.idle_time;
    }
    tap_close(&visit->tap);
    if (attends)
        outbox_attend(-1);
}

static int64_t take(struct receive_hook *hook, int64_t offset, struct delivery *from, int64_t bytes)
{
    struct intake *intake = container_of(hook, struct intake, hook);
    struct visit visit; /* not cleared, which would take longer than a short fragment */
    visit.intake = intake;
    visit.from = from;
    visit.offset = offset;
    visit.end = min64(offset + bytes, intake->sink.capacity);
    visit.may_call_mpi = intake->sink.needs_mpi && intake_may_call_mpi;
    visit.tap.lane = NULL;
    visit.idle_time = 0;
    if (!from->data)
        atomic_store_explicit(&intake->was_read, true, memory_order_relaxed);
    const bool streams = intake->streams && visit.may_call_mpi == intake->sink.needs_mpi;
    if (streams && !from->data) {
        visit_stream(&visit);
    } else if (streams && !intake->follows && lock_acquire_inside_mpi()) {
        (void)visit_put(&visit, from->data, visit.end - offset);
        lock_release();
    }
    for (int64_t got; visit.offset < visit.end; visit.offset += got) {
        if ((got = delivery_read(from, hook->area + visit.offset, visit.end - visit.offset)) <= 0)
            return visit.offset > offset ? visit.offset - offset : got;
        delivery_skip(from, got);
    }
    atomic_store_explicit(&intake->hooked, intake->hooked + bytes, memory_order_release);
    return bytes;
}

/* ---- Opening and closing ---- */

void intake_open(struct intake *intake, char *area)
{
    intake->hook.area = area;
    intake->hook.bytes = intake->sink.capacity;
    intake->hook.take = take;
    intake->hook.diverted = intake->is_deserted = intake->is_stuck = false;
    atomic_init(&intake->hooked, 0);
    atomic_init(&intake->was_read, false);
    intake->pushed = 0;
    intake->first_taken = (struct byte_range){0, 0};
    intake->taken = &intake->first_taken;
    intake->taken_count = intake->taken_room = 1;
    if (intake->follows)
        intake->sink.limit = 0;
    if (intake_is_long(intake))
        receive_hook_open(&intake->hook);
}

/* Reduces what lies in the area: everything that was not taken, whoever put it there. */
static void intake_finish(struct intake *intake, int64_t bytes)
{
    struct sink *sink = &intake->sink;
    const bool is_long = bytes >= host.read_min; /* a short one may not have the lock */
    int64_t staged = 0;
    sink->limit = sink->capacity;
    for (int64_t i = 0; i < intake->taken_count; i++) {
        const int64_t start = intake->taken[i].end;
        const int64_t end = i + 1 < intake->taken_count ? intake->taken[i + 1].start : bytes;
        if (start < end) {
            sink_put(sink, start, intake->hook.area + start, end - start, true);
            staged += end - start;
        }
    }
    sink_finish(sink, bytes, true);
    if (is_long) {
        stats_buffer(staged);
        stats_buffer(-staged);
    }
    if (staged > 0 || bytes == 0)
        stats_count_staged(is_long ? intake->outcome : STAT_staged_short_messages, staged);
    if (staged < bytes)
        stats_count(STAT_host_streamed_messages, bytes - staged);
    if (intake->pushed > 0)
        stats_count(STAT_host_pushed_messages, intake->pushed);
}

int intake_close(struct intake *intake, int64_t bytes, bool is_alone)
{
    const struct sink *sink = &intake->sink;
    if (intake_is_long(intake))
        receive_hook_close(&intake->hook);
    /* The lock waits for MPI's stores to drain. A short message that fills its buffer needs nothing
       else that the lock guards. */
    const bool locks = bytes != sink->capacity || bytes >= host.read_min || sink->needs_mpi ||
                       sink->splits || !is_alone;
    if (locks)
        lock_acquire();
    if (likely(bytes >= 0))
        intake_finish(intake, bytes);
    else
        sink_clear(&intake->sink);
    if (locks)
        lock_release();
    if (unlikely(intake->taken != &intake->first_taken))
        free(intake->taken);
    if (likely(sink->error == MPI_SUCCESS))
        return MPI_SUCCESS;
    return sink->error == MPI_ERR_NO_MEM
               ? error_no_memory("part of the message")
               : error_set(sink->error, "MPI_Reduce_local failed on the message");
}
