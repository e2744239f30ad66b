/* Runs an exchange: binds a schedule to arrays, takes its steps in order, and reports errors. */
#include "halo/exchange.h"

#include "util/pool.h"

#include <inttypes.h>

/* ---- The order of the steps ----
 *
 * A step's sink is opened once the earlier steps that it may collide with are done, and nothing
 * that it would change is still to be sent. What comes sooner is spilled. Under the lock. */

static struct exchange *exchange_of(struct Accrue_Request_s *request)
{
    return container_of(request, struct exchange, request);
}

static bool steps_retry(struct pending_work *work)
{
    work_cancel(work);
    request_advance(&container_of(work, struct exchange, retry)->request);
    return true;
}

/* Holds the request until every step is done. Call it before starting the transfers. */
static void steps_init(struct exchange *exchange)
{
    exchange->running = exchange->released = false;
    exchange->unread = 0;
    work_init(&exchange->retry, steps_retry);
    exchange->turn = exchange->first_step;
    exchange->request.pending++;
}

static void step_run_locally(struct exchange *exchange, struct inflow *inflow)
{
    /* The source may be one that could not be copied aside. */
    if (unlikely(exchange->error != MPI_SUCCESS))
        inflow->receive.sink.error = exchange->error;
    if (unlikely(!receive_from_source(&inflow->receive, &inflow->source)))
        work_schedule_for_caller(&exchange->retry);
}

/* How much of a step's message may be applied before its turn. */
static int64_t step_head_start(const struct exchange *exchange, const struct step *step)
{
    if (step->follows == FOLLOWS_NOTHING || exchange->operands->nfields == 0)
        return 0;
    const int64_t common =
        view_bytes(&exchange_parts(exchange, step->into)->view) * exchange->operands->nfields;
    const int64_t sent = exchange->sends[step->follows].source.offset;
    return exchange->overlapping ? min64(sent, common) : common;
}

static void step_advance(struct exchange *exchange, int index)
{
    const struct step *step = &exchange->schedule->steps[index];
    struct inflow *inflow = &exchange->inflows[index];
    struct receive *receive = &inflow->receive;
    if (receive->done)
        return;
    const bool is_open =
        (index == exchange->turn || !step->ordered) && (step->late || !exchange->overlapping);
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
static void steps_take_fast_path(struct exchange *exchange)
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

/* Starts the receives, once the sends are started and the steps bound. If it `blocks`, steps may
   be taken at once, and there may be nothing left to commit. */
static void steps_start(struct exchange *exchange, bool blocks)
{
    if (blocks && exchange->request.pending == 1 && !exchange->periodic_due)
        steps_take_fast_path(exchange);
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
    exchange->overlapping = false;
}

/* As in struct request_kind. */
static void steps_advance(struct Accrue_Request_s *request)
{
    struct exchange *exchange = exchange_of(request);
    const int nsteps = exchange->schedule->nsteps;
    if (!exchange->running)
        return;
    if (exchange->overlapping)
        steps_watch_sends(exchange);
    /* Once released, only the step whose turn it is can move. */
    for (int i = exchange->turn; i < nsteps && (i == exchange->turn || !exchange->released); i++) {
        step_advance(exchange, i);
        if (i == exchange->turn && exchange->inflows[i].receive.done)
            exchange->turn++;
    }
    exchange->released = !exchange->overlapping;
    if (exchange->turn < nsteps)
        return;
    work_cancel(&exchange->retry);
    exchange->running = false;
    request->pending--;
}

static bool steps_are_ready(const struct Accrue_Request_s *request)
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
static void steps_fold_periodic(struct exchange *exchange)
{
    for (; exchange->turn < exchange->schedule->copy_steps; exchange->turn++)
        step_advance(exchange, exchange->turn);
    struct float_visit visit;
    float_mode_enter(&exchange->mode, &visit);
    if (exchange->error == MPI_SUCCESS)
        exchange->error = periodic_fold(exchange->halo->plan.periodic, exchange->operands);
    float_mode_leave(&visit);
}

static void steps_commit(struct Accrue_Request_s *request)
{
    struct exchange *exchange = exchange_of(request);
    if (exchange->periodic_due)
        steps_fold_periodic(exchange);
    exchange->running = true;
    request_advance(request);
}

/* ---- Starting and finishing ---- */

static void exchange_bind_source(const struct exchange *exchange, struct slice slice,
                                 void *const arrays[], struct source *source)
{
    const struct operands *operands = exchange->operands;
    const struct stretch *stretches = &exchange->schedule->stretches[slice.first];
    struct view *views = exchange_views(exchange, slice), *view = views;
    for (int i = 0; i < slice.count; i++)
        for (int f = 0; f < operands->nfields; f++)
            *view++ = view_of_list(arrays[f], operands->layout,
                                   &exchange->halo->plan.lists[stretches[i].list]);
    source_init(source, views, (int)(view - views));
}

static void exchange_bind_sink(const struct exchange *exchange, struct slice slice,
                               struct sink *sink)
{
    const struct operands *operands = exchange->operands;
    const struct stretch *stretches = &exchange->schedule->stretches[slice.first];
    struct sink_part *parts = exchange_parts(exchange, slice), *part = parts;
    for (int i = 0; i < slice.count; i++)
        for (int f = 0; f < operands->nfields; f++)
            *part++ =
                (struct sink_part){view_of_list(operands->into[f], operands->layout,
                                                &exchange->halo->plan.lists[stretches[i].list]),
                                   &operands->reducers[stretches[i].action]};
    sink_init(sink, parts, (int)(part - parts));
    sink->limit = 0;
}

static bool operands_are_in_place(const struct operands *operands)
{
    return operands->nfields == 0 || operands->from[0] == operands->into[0];
}

static bool operands_may_overlap(const struct operands *operands, const struct schedule *schedule)
{
    if (operands_are_in_place(operands))
        return schedule->reads_written;
    return !bounds_are_empty(schedule->read) && !bounds_are_empty(schedule->written) &&
           bounds_overlap(array_bounds(operands->from[0], operands->layout, schedule->read),
                          array_bounds(operands->into[0], operands->layout, schedule->written));
}

static void exchange_keep(struct exchange *exchange, struct source *source)
{
    if (source->offset < source->bytes && !source_snapshot(source))
        exchange->error = MPI_ERR_NO_MEM;
}

/* `arrays` hold the values to send. If `keep`, they may change as soon as this returns. */
static void exchange_start_sends(struct exchange *exchange, void *const arrays[], bool keep)
{
    for (int i = 0; i < exchange->schedule->nsends; i++) {
        const struct message *message = &exchange->schedule->sends[i];
        struct send *send = &exchange->sends[i];
        exchange_bind_source(exchange, message->from, arrays, &send->source);
        send->rank = message->rank;
        send->tag = exchange_tag(exchange);
        send->stable = !keep && !exchange->overlapping;
        send_start(send, exchange->halo->channel, &exchange->request);
        if (keep && !send->done)
            exchange_keep(exchange, &send->source);
    }
}

/* The same goes for `arrays` and `keep` here. */
static void exchange_bind_steps(struct exchange *exchange, int first, int end, void *const arrays[],
                                bool keep)
{
    for (int i = first; i < end; i++) {
        const struct step *step = &exchange->schedule->steps[i];
        struct inflow *inflow = &exchange->inflows[i];
        exchange_bind_sink(exchange, step->into, &inflow->receive.sink);
        receive_init(&inflow->receive, step->rank, exchange_tag(exchange));
        inflow->receive.exact = inflow->receive.no_flow_control = true;
        if (step->rank != STEP_LOCAL)
            continue;
        exchange_bind_source(exchange, step->from, step->late ? exchange->operands->into : arrays,
                             &inflow->source);
        if (!step->late && (keep || exchange->overlapping))
            exchange_keep(exchange, &inflow->source);
    }
}

static int step_result(const struct exchange *exchange, int index)
{
    const struct step *step = &exchange->schedule->steps[index];
    const struct receive *receive = &exchange->inflows[index].receive;
    if (likely(receive->error == MPI_SUCCESS))
        return MPI_SUCCESS;
    const bool is_local = step->rank == STEP_LOCAL;
    if (receive->error == MPI_ERR_TRUNCATE || receive->error == MPI_ERR_COUNT)
        return error_set(receive->error,
                         "rank %d sent %" PRId64 " bytes where rank %d expects %" PRId64
                         ": their lists, entry types or numbers of fields disagree",
                         is_local ? exchange->halo->channel->team->rank : step->rank,
                         receive->bytes, exchange->halo->channel->team->rank,
                         receive->sink.capacity);
    if (is_local)
        return error_set(receive->error, "could not reduce this rank's own entries");
    return receive_result(receive);
}

static int exchange_result(const struct exchange *exchange)
{
    if (unlikely(exchange->error != MPI_SUCCESS))
        return error_set(exchange->error, exchange->error == MPI_ERR_NO_MEM
                                              ? "no memory for a copy of what the exchange sends"
                                              : "could not reduce this rank's own entries");
    for (int i = exchange->first_step; i < exchange->schedule->nsteps; i++)
        TRY(step_result(exchange, i));
    for (int i = 0; i < exchange->schedule->nsends; i++)
        TRY(send_result(&exchange->sends[i]));
    return MPI_SUCCESS;
}

static void operands_release(struct operands *operands)
{
    reducer_drop(&operands->reducers[ACTION_REDUCE]);
    layout_release(operands->layout);
}

/* A halo does not know where its arrays end, so it counts as writing everywhere. */
static void exchange_begin_writing(struct exchange *exchange)
{
    if (!exchange->is_writing)
        watch_begin_writing(&exchange->writer, (struct address_span){0, UINTPTR_MAX});
    exchange->is_writing = true;
}

static void exchange_end_writing(struct exchange *exchange)
{
    if (exchange->is_writing)
        watch_end_writing(&exchange->writer);
    exchange->is_writing = false;
}

static void exchange_commit(struct Accrue_Request_s *request)
{
    exchange_begin_writing(container_of(request, struct exchange, request));
    steps_commit(request);
}

/* NULL if there is no memory. */
static struct exchange *exchange_create(Accrue_Halo halo, const struct operands *operands)
{
    const struct schedule *schedule = &halo->plan.schedules[operands->schedule];
    const size_t views = (size_t)schedule->nstretches * (size_t)operands->nfields;
    struct exchange *exchange = pool_get(
        &call_pool, (int64_t)(sizeof *exchange + (size_t)schedule->nsends * sizeof(struct send) +
                              (size_t)schedule->nsteps * sizeof(struct inflow) +
                              views * (sizeof(struct view) + sizeof(struct sink_part))));
    if (unlikely(!exchange))
        return NULL;
    exchange->halo = halo;
    exchange->sends = (struct send *)(exchange + 1);
    exchange->inflows = (struct inflow *)(exchange->sends + schedule->nsends);
    exchange->views = (struct view *)(exchange->inflows + schedule->nsteps);
    exchange->parts = (struct sink_part *)(exchange->views + views);
    exchange->shadow.fields = NULL;
    exchange->is_writing = false;
    references_add(&halo->in_flight, 1);
    return exchange;
}

/* After this another thread may free the halo. */
static void exchange_free(struct exchange *exchange)
{
    Accrue_Halo halo = exchange->halo;
    if (exchange->shadow.fields)
        pool_put(&call_pool, (void *)exchange->shadow.fields);
    pool_put(&call_pool, exchange);
    references_add(&halo->in_flight, -1);
}

static int exchange_finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status)
{
    struct exchange *exchange = container_of(request, struct exchange, request);
    const int code = exchange_result(exchange);
    exchange_end_writing(exchange);
    status_set_empty(status);
    operands_release(exchange->operands);
    if (likely(code == MPI_SUCCESS)) {
        exchange_free(exchange);
        return MPI_SUCCESS;
    }
    /* The error handler may free the halo. */
    struct channel *channel = exchange->halo->channel;
    channel_retain(channel);
    exchange_free(exchange);
    const int raised = channel_raise(channel, call, code);
    channel_release(channel);
    return raised;
}

static const struct request_kind EXCHANGE_KIND = {.advance = steps_advance,
                                                  .is_ready = steps_are_ready,
                                                  .commit = exchange_commit,
                                                  .finish = exchange_finish};

/* Folds the periodic axes in what is to be sent, and gives the arrays that then hold it. */
OUT_OF_LINE static void *const *exchange_fold_periodic(struct exchange *exchange,
                                                       const struct periodic_axes *periodic)
{
    struct operands *operands = exchange->operands;
    if (!exchange->periodic_due) {
        exchange->error = periodic_fold(periodic, operands);
        return operands->into;
    }
    exchange->mode = float_mode_get();
    exchange->error = shadow_fill(&exchange->shadow, periodic, operands);
    operands->into = exchange->shadow.into;
    return exchange->shadow.fields;
}

/* Unless it blocks, nothing in the arrays changes until the request is committed. False if there
   is no memory, and then nothing has been sent. */
static bool exchange_begin(struct exchange *exchange, bool blocks)
{
    const struct operands *operands = exchange->operands;
    struct plan *plan = &exchange->halo->plan;
    struct schedule *schedule = &plan->schedules[operands->schedule];
    const bool in_place = operands_are_in_place(operands);
    if (blocks && in_place)
        schedule_count_run(schedule, plan->lists);
    const bool overlap = blocks && operands_may_overlap(operands, schedule);
    /* Where one array lies askew in the other, indices say nothing about what collides. */
    const bool keep = !blocks || (overlap && !in_place);
    const bool shadowed = plan->periodic && !(blocks && in_place);
    if (shadowed && !shadow_reserve(&exchange->shadow, plan->periodic, operands))
        return false;

    if (blocks)
        exchange_begin_writing(exchange);
    request_init(&exchange->request, &EXCHANGE_KIND, blocks);
    exchange->schedule = schedule;
    exchange->error = MPI_SUCCESS;
    exchange->overlapping = overlap && !keep;
    exchange->periodic_due = shadowed;
    exchange->first_step = in_place ? schedule->copy_steps : 0;
    steps_init(exchange);
    void *const *sent =
        plan->periodic ? exchange_fold_periodic(exchange, plan->periodic) : operands->from;
    exchange_start_sends(exchange, sent, keep && !shadowed);
    exchange_bind_steps(exchange, exchange->first_step, schedule->copy_steps, operands->from, keep);
    exchange_bind_steps(exchange, schedule->copy_steps, schedule->nsteps, sent, keep && !shadowed);
    steps_start(exchange, blocks);
    return true;
}

static struct exchange *exchange_launch(Accrue_Halo halo, struct operands *operands, bool blocks)
{
    struct exchange *exchange = exchange_create(halo, operands);
    if (unlikely(!exchange))
        return NULL;
    if (!blocks)
        exchange->kept = *operands;
    exchange->operands = blocks ? operands : &exchange->kept;
    engine_enter();
    const bool began = exchange_begin(exchange, blocks);
    if (began && blocks && exchange->request.pending > 0)
        request_wait(&exchange->request);
    engine_leave();
    if (likely(began))
        return exchange;
    exchange_free(exchange);
    return NULL;
}

OUT_OF_LINE static int exchange_refuse(Accrue_Halo halo, struct operands *operands,
                                       const char *call)
{
    operands_release(operands);
    return halo_raise(halo, call, error_no_memory("an exchange"));
}

int exchange_run(Accrue_Halo halo, struct operands *operands, const char *call)
{
    struct exchange *exchange = exchange_launch(halo, operands, true);
    if (unlikely(!exchange))
        return exchange_refuse(halo, operands, call);
    return exchange_finish(&exchange->request, call, MPI_STATUS_IGNORE);
}

int exchange_start(Accrue_Halo halo, struct operands *operands, const char *call,
                   Accrue_Request *request)
{
    struct exchange *exchange = exchange_launch(halo, operands, false);
    if (unlikely(!exchange))
        return exchange_refuse(halo, operands, call);
    *request = &exchange->request;
    return MPI_SUCCESS;
}
