/* The order of an exchange. A step's sink is opened once the earlier steps that it may collide with
 * are done, and nothing that it would change is still to be sent. What comes sooner is spilled. */
#include "halo/steps.h"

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
    exchange->running = exchange->released = false;
    exchange->unread = 0;
    chore_init(&exchange->retry, steps_retry);
    exchange->turn = exchange->first_step;
    exchange->request.pending++;
}

static void step_run_locally(struct exchange *exchange, struct inflow *inflow)
{
    /* The source may be one that could not be copied aside. */
    if (unlikely(exchange->error != MPI_SUCCESS))
        inflow->receive.sink.error = exchange->error;
    if (unlikely(!receive_from_source(&inflow->receive, &inflow->source)))
        chore_schedule_for_caller(&exchange->retry);
}

/* How much of a step's message may be applied before its turn. */
static int64_t step_head_start(const struct exchange *exchange, const struct step *step)
{
    if (step->follows == FOLLOWS_NOTHING || exchange->operands->nfields == 0)
        return 0;
    const int64_t common =
        view_bytes(&exchange_parts(exchange, step->into)->view) * exchange->operands->nfields;
    const int64_t sent = exchange->sends[step->follows].source.offset;
    return exchange->tangled ? min64(sent, common) : common;
}

static void step_advance(struct exchange *exchange, int index)
{
    const struct step *step = &exchange->schedule->steps[index];
    struct inflow *inflow = &exchange->inflows[index];
    struct receive *receive = &inflow->receive;
    if (receive->done)
        return;
    const bool is_open =
        (index == exchange->turn || !step->ordered) && (step->late || !exchange->tangled);
    if (step->rank == STEP_LOCAL) {
        if (is_open)
            step_run_locally(exchange, inflow);
        return;
    }
    const int64_t limit = is_open ? receive->sink.capacity : step_head_start(exchange, step);
    if (limit > receive->sink.limit)
        receive_open(receive, limit);
}

/* With nothing left to send, a blocking exchange can take its steps one by one for as long as
   their messages come in that order. */
static void steps_take_shortcuts(struct exchange *exchange)
{
    for (; exchange->turn < exchange->schedule->nsteps; exchange->turn++) {
        const struct step *step = &exchange->schedule->steps[exchange->turn];
        struct inflow *inflow = &exchange->inflows[exchange->turn];
        if (step->rank == STEP_LOCAL)
            step_run_locally(exchange, inflow);
        else if (!receive_at_once(&inflow->receive, exchange->halo->channel))
            return;
    }
    exchange->request.pending--;
}

void steps_start(struct exchange *exchange, bool blocks)
{
    if (blocks && exchange->request.pending == 1 && !exchange->wraps_due)
        steps_take_shortcuts(exchange);
    for (int i = exchange->turn; i < exchange->schedule->nsteps; i++) {
        struct receive *receive = &exchange->inflows[i].receive;
        if (exchange->schedule->steps[i].rank == STEP_LOCAL)
            sink_keep_mode(&receive->sink);
        else
            receive_start(receive, exchange->halo->channel, &exchange->request);
    }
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
    if (!exchange->running)
        return;
    if (exchange->tangled)
        steps_watch_sends(exchange);
    /* Once released, only the step whose turn it is can move. */
    for (int i = exchange->turn; i < nsteps && (i == exchange->turn || !exchange->released); i++) {
        step_advance(exchange, i);
        if (i == exchange->turn && exchange->inflows[i].receive.done)
            exchange->turn++;
    }
    exchange->released = !exchange->tangled;
    if (exchange->turn < nsteps)
        return;
    chore_cancel(&exchange->retry);
    exchange->running = false;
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
        if (schedule->steps[i].rank != STEP_LOCAL && !exchange->inflows[i].receive.arrived)
            return false;
    return true;
}

/* They go between the steps that copy one array to the other, and the rest. */
static void steps_fold_wraps(struct exchange *exchange)
{
    for (; exchange->turn < exchange->schedule->copy_steps; exchange->turn++)
        step_advance(exchange, exchange->turn);
    struct float_visit visit;
    float_mode_enter(&exchange->mode, &visit);
    if (exchange->error == MPI_SUCCESS)
        exchange->error = wraps_fold(exchange->halo->plan.wraps, exchange->operands);
    float_mode_leave(&visit);
}

void steps_commit(struct Accrue_Request_s *request)
{
    struct exchange *exchange = exchange_of(request);
    if (exchange->wraps_due)
        steps_fold_wraps(exchange);
    exchange->running = true;
    request_advance(request);
}
