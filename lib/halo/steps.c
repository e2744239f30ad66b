/* The order of an exchange. A step's sink is opened once the earlier steps that it may collide with
 * are done, and nothing that it would change is still to be sent. What comes sooner is spilled. */
#include "halo/steps.h"

#include "halo/twins.h"
#include "util/stats.h"

static struct exchange *exchange_of(struct Accrue_Request_s *request)
{
    return container_of(request, struct exchange, request);
}

static bool steps_retry(struct chore *chore)
{
    chore_cancel(chore);
    request_advance(&container_of(chore, struct exchange, retry)->request);
    return true;
}

void steps_init(struct exchange *exchange)
{
    exchange->committed = exchange->released = false;
    exchange->unread = 0;
    exchange->turn = exchange->first_step;
    exchange->request.pending += exchange->turn < exchange->schedule->nsteps;
}

static void intake_apply_source(struct intake *intake, const struct view views[])
{
    struct sink *sink = &intake->receive.sink;
    const int64_t bytes = intake->source.bytes;
    sink->limit = bytes;
    if (intake->kept)
        sink_take(sink, &intake->source.snapshot, engine_may_call_mpi);
    else
        for (int64_t offset = 0; offset < bytes; offset += view_bytes(views++))
            sink_put_view(sink, offset, views, engine_may_call_mpi);
    sink_finish(sink, bytes, engine_may_call_mpi);
    stats_count(STAT_self_packets, bytes);
}

static void step_run_locally(struct exchange *exchange, const struct step *step,
                             struct intake *intake)
{
    struct receive *receive = &intake->receive;
    if (unlikely(receive->sink.needs_mpi && !engine_may_call_mpi)) {
        if (!exchange->retry.run)
            chore_init(&exchange->retry, steps_retry);
        chore_schedule_for_caller(&exchange->retry);
        return;
    }
    receive->bytes = intake->source.bytes;
    if (likely(receive->bytes == receive->sink.capacity && exchange->error == MPI_SUCCESS)) {
        intake_apply_source(intake, exchange_views(exchange, step->from));
        receive->error = receive->sink.error;
    } else {
        receive->error = receive->bytes > receive->sink.capacity ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT;
    }
    source_clear(&intake->source);
    sink_clear(&receive->sink);
    receive->done = true;
}

static void step_fold_twins(const struct exchange *exchange, const struct step *step,
                            struct receive *receive)
{
    const struct sink_part *parts = exchange_parts(exchange, step->into);
    for (int f = 0; f < exchange->operands.nfields; f++)
        twins_fold(&parts[f].view, step->twin_distance, parts[f].reducer);
    stats_count(STAT_self_packets, receive->sink.capacity);
    receive->error = MPI_SUCCESS;
    receive->done = true;
}

/* How much of a step's message may be applied before its turn. */
static int64_t step_head_start(const struct exchange *exchange, const struct step *step)
{
    if (step->follows == FOLLOWS_NOTHING || exchange->operands.nfields == 0)
        return 0;
    const int64_t common =
        view_bytes(&exchange_parts(exchange, step->into)->view) * exchange->operands.nfields;
    const int64_t sent = exchange->sends[step->follows].source.offset;
    return exchange->tangled ? min64(sent, common) : common;
}

static void step_advance(struct exchange *exchange, int index)
{
    const struct step *step = &exchange->schedule->steps[index];
    struct intake *intake = &exchange->intakes[index];
    struct receive *receive = &intake->receive;
    if (receive->done)
        return;
    const bool is_open =
        (index == exchange->turn || !step->ordered) && (step->late || !exchange->tangled);
    if (step->rank == STEP_LOCAL) {
        if (is_open && step->twin_distance != 0)
            step_fold_twins(exchange, step, receive);
        else if (is_open)
            step_run_locally(exchange, step, intake);
        return;
    }
    const int64_t limit = is_open ? receive->sink.capacity : step_head_start(exchange, step);
    if (limit > receive->sink.limit)
        receive_open(receive, limit);
}

static void steps_watch_sends(struct exchange *exchange)
{
    for (; exchange->unread < exchange->schedule->nsends; exchange->unread++) {
        const struct send *send = &exchange->sends[exchange->unread];
        if (!send->done && send->source.offset < send->source.bytes)
            return;
    }
    exchange->tangled = false;
}

void steps_advance(struct Accrue_Request_s *request)
{
    struct exchange *exchange = exchange_of(request);
    const int nsteps = exchange->schedule->nsteps;
    if (!exchange->committed || exchange->turn == nsteps)
        return;
    if (exchange->tangled)
        steps_watch_sends(exchange);
    /* Once released, only the step whose turn it is can move. */
    for (int i = exchange->turn; i < nsteps && (i == exchange->turn || !exchange->released); i++) {
        step_advance(exchange, i);
        if (i == exchange->turn && exchange->intakes[i].receive.done)
            exchange->turn++;
    }
    exchange->released = !exchange->tangled;
    if (exchange->turn < nsteps)
        return;
    if (unlikely(exchange->retry.run))
        chore_cancel(&exchange->retry);
    request->pending--;
}

bool steps_are_ready(const struct Accrue_Request_s *request)
{
    const struct exchange *exchange = (const struct exchange *)request;
    const struct schedule *schedule = exchange->schedule;
    for (int i = 0; i < schedule->nsends; i++)
        if (!exchange->sends[i].done)
            return false;
    for (int i = exchange->turn; i < schedule->nsteps; i++)
        if (schedule->steps[i].rank != STEP_LOCAL && !exchange->intakes[i].receive.arrived)
            return false;
    return true;
}

void steps_commit(struct Accrue_Request_s *request)
{
    exchange_of(request)->committed = true;
    request_advance(request);
}
