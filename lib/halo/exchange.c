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

/* Messages pair by their order alone. The tag keeps the two directions apart. */
static int exchange_tag(const struct exchange *exchange)
{
    return exchange->halo->plan.kind == PLAN_FOLD ? 0 : exchange->which;
}

/* Where a slice's views, parts and shifts start. */
static int64_t exchange_place(const struct exchange *exchange, struct slice slice)
{
    return (int64_t)slice.first * exchange->nfields;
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
    exchange->turn = 0;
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
    if (step->follows == FOLLOWS_NOTHING)
        return 0;
    int64_t common = 0;
    for (int f = 0; f < exchange->nfields; f++) {
        /* A shifted value that two packets share is read whole for each. */
        if (exchange->fields[f].shifts)
            return 0;
        common += view_bytes(&exchange->parts[exchange_place(exchange, step->into) + f].view);
    }
    const int64_t sent = exchange->sends[step->follows].source.offset;
    return exchange->overlapping ? min64(sent, common) : common;
}

/* A long message moves only while both ranks attend to it, so local work comes after those. */
static bool steps_hold_up_neighbours(const struct exchange *exchange)
{
    enum { LONG_BYTES = 128 * KIB };
    for (int i = exchange->turn; i < exchange->schedule->nsteps; i++) {
        const struct receive *receive = &exchange->inflows[i].receive;
        if (exchange->schedule->steps[i].rank != STEP_LOCAL &&
            receive->sink.capacity > LONG_BYTES && !receive->arrived && !receive->done)
            return true;
    }
    return exchange->unread < exchange->schedule->nsends;
}

static void step_advance(struct exchange *exchange, int index)
{
    const struct step *step = &exchange->schedule->steps[index];
    struct inflow *inflow = &exchange->inflows[index];
    struct receive *receive = &inflow->receive;
    if (receive->done)
        return;
    const bool is_open = (index == exchange->turn || !step->ordered) && !exchange->overlapping;
    if (step->rank == STEP_LOCAL) {
        if (is_open && !steps_hold_up_neighbours(exchange))
            step_run_locally(exchange, inflow);
        return;
    }
    const int64_t limit = is_open ? receive->sink.capacity : step_head_start(exchange, step);
    if (limit > receive->sink.limit)
        receive_open(receive, limit);
}

static void steps_end(struct exchange *exchange)
{
    const struct plan *plan = &exchange->halo->plan;
    for (int f = 0; plan_has_slots(plan) && f < exchange->nfields; f++)
        slots_spread(plan, &exchange->fields[f]);
    exchange->request.pending--;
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
    steps_end(exchange);
}

/* Starts the receives, once the sends are started and the steps bound. If it `blocks`, steps may
   be taken at once, and there may be nothing left to commit. */
static void steps_start(struct exchange *exchange, bool blocks)
{
    if (blocks && exchange->request.pending == 1)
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
    steps_watch_sends(exchange);
    /* Once released, only the step whose turn it is can move. */
    for (int i = exchange->turn; i < nsteps && (i == exchange->turn || !exchange->released); i++) {
        step_advance(exchange, i);
        if (i == exchange->turn && exchange->inflows[i].receive.done)
            exchange->turn++;
    }
    exchange->released = exchange->unread == exchange->schedule->nsends;
    if (exchange->turn < nsteps)
        return;
    work_cancel(&exchange->retry);
    exchange->running = false;
    steps_end(exchange);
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

/* ---- A fold's work inside the rank, which goes on while its messages are on their way ---- */

static int exchange_copy_across(struct exchange *exchange)
{
    const struct field *field = exchange->fields;
    const struct sink_part part = {
        view_of_list(field->into, field->layout, &exchange->halo->plan.lists[FOLD_ENTRIES]),
        &field->reducers[ACTION_STORE]};
    struct receive receive;
    sink_init(&receive.sink, &part, 1);
    receive_init(&receive, STEP_LOCAL, 0);
    receive.sink.error = exchange->error;
    (void)receive_from_source(&receive, &exchange->copy);
    return receive.error;
}

static bool exchange_is_in_place(const struct exchange *exchange)
{
    return exchange->nfields == 0 || exchange->fields[0].from == exchange->fields[0].into;
}

static int exchange_fold_faces(const struct exchange *exchange)
{
    for (int f = 0; f < exchange->nfields; f++)
        TRY(periodic_fold(exchange->halo->plan.periodic, &exchange->fields[f]));
    return MPI_SUCCESS;
}

OUT_OF_LINE static int exchange_work_inside(struct exchange *exchange)
{
    const struct plan *plan = &exchange->halo->plan;
    exchange->inside_due = false;
    TRY(exchange_is_in_place(exchange) ? exchange->error : exchange_copy_across(exchange));
    if (plan->periodic && exchange->shadows)
        TRY(exchange_fold_faces(exchange));
    return inner_fold(plan, exchange->fields, exchange->nfields);
}

/* Leaves this rank's subtotals where the messages read them. */
OUT_OF_LINE static int exchange_fold_boundary(const struct exchange *exchange)
{
    for (int f = 0; exchange->shadows && f < exchange->nfields; f++)
        TRY(shadow_fill(&exchange->halo->plan, &exchange->fields[f]));
    return exchange->shadows ? MPI_SUCCESS : exchange_fold_faces(exchange);
}

/* ---- Starting and finishing ---- */

/* A shift of zeros is none. */
OUT_OF_LINE static void exchange_shift(const struct exchange *exchange, const struct field *field,
                                       int list, struct view *view)
{
    const struct plan *plan = &exchange->halo->plan;
    const int k = list < plan->nsend_lists ? list : list - plan->nsend_lists;
    const int64_t size = field->layout->size;
    const char *element = field->shifts + k * size;
    int64_t zeros = 0;
    while (zeros < size && element[zeros] == 0)
        zeros++;
    if (zeros == size || view->count == 0)
        return;
    struct shift *shift = &exchange->shifts[view - exchange->views];
    *shift = (struct shift){element, field->add, float_mode_get()};
    *view = (struct view){field->sent, field->layout, view->count, &plan->lists[list], shift};
}

static void exchange_bind_source(const struct exchange *exchange, struct slice slice,
                                 struct source *source)
{
    const struct stretch *stretch = &exchange->schedule->stretches[slice.first];
    const struct field *fields = exchange->fields, *end = fields + exchange->nfields;
    struct view *views = &exchange->views[exchange_place(exchange, slice)], *view = views;
    for (int i = 0; i < slice.count; i++, stretch++) {
        for (const struct field *field = fields; field < end; field++, view++) {
            *view = view_of_list(field->sent, field->work_layout,
                                 &exchange->halo->plan.lists[stretch->list]);
            if (unlikely(field->shifts))
                exchange_shift(exchange, field, stretch->list, view);
        }
    }
    source_init(source, views, (int)(view - views));
}

static void exchange_bind_sink(const struct exchange *exchange, const struct step *step,
                               struct sink *sink)
{
    const struct stretch *stretch = &exchange->schedule->stretches[step->into.first];
    const struct field *fields = exchange->fields, *end = fields + exchange->nfields;
    struct sink_part *parts = &exchange->parts[exchange_place(exchange, step->into)], *part = parts;
    for (int i = 0; i < step->into.count; i++, stretch++)
        for (const struct field *field = fields; field < end; field++)
            *part++ = (struct sink_part){view_of_list(field->work, field->work_layout,
                                                      &exchange->halo->plan.lists[stretch->list]),
                                         &field->reducers[stretch->action]};
    sink_init(sink, parts, (int)(part - parts));
    sink->limit = 0;
}

static bool exchange_may_overlap(const struct exchange *exchange)
{
    const struct schedule *schedule = exchange->schedule;
    const struct field *field = exchange->fields;
    if (exchange_is_in_place(exchange))
        return schedule->reads_written;
    return !bounds_are_empty(schedule->read) && !bounds_are_empty(schedule->written) &&
           bounds_overlap(array_bounds(field->from, field->layout, schedule->read),
                          array_bounds(field->into, field->layout, schedule->written));
}

static void exchange_keep(struct exchange *exchange, struct source *source)
{
    if (source->offset < source->bytes && !source_snapshot(source))
        exchange->error = MPI_ERR_NO_MEM;
}

/* If `keep`, what they read may change as soon as this returns. */
static void exchange_start_sends(struct exchange *exchange, bool keep)
{
    for (int i = 0; i < exchange->schedule->nsends; i++) {
        const struct message *message = &exchange->schedule->sends[i];
        struct send *send = &exchange->sends[i];
        exchange_bind_source(exchange, message->from, &send->source);
        send->rank = message->rank;
        send->tag = exchange_tag(exchange);
        send->stable = !keep && !exchange->overlapping;
        send_start(send, exchange->halo->channel, &exchange->request);
        if (keep && !send->done)
            exchange_keep(exchange, &send->source);
    }
}

/* The same goes for `keep` here. */
static void exchange_bind_steps(struct exchange *exchange, bool keep)
{
    for (int i = 0; i < exchange->schedule->nsteps; i++) {
        const struct step *step = &exchange->schedule->steps[i];
        struct inflow *inflow = &exchange->inflows[i];
        exchange_bind_sink(exchange, step, &inflow->receive.sink);
        receive_init(&inflow->receive, step->rank, exchange_tag(exchange));
        inflow->receive.exact = inflow->receive.no_flow_control = true;
        if (step->rank != STEP_LOCAL)
            continue;
        exchange_bind_source(exchange, step->from, &inflow->source);
        if (keep || exchange->overlapping)
            exchange_keep(exchange, &inflow->source);
    }
}

static void exchange_bind_copy(struct exchange *exchange, bool keep)
{
    const struct field *field = exchange->fields;
    exchange->copied =
        view_of_list(field->from, field->layout, &exchange->halo->plan.lists[FOLD_ENTRIES]);
    source_init(&exchange->copy, &exchange->copied, 1);
    if (keep)
        exchange_keep(exchange, &exchange->copy);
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
    for (int i = 0; i < exchange->schedule->nsteps; i++)
        TRY(step_result(exchange, i));
    for (int i = 0; i < exchange->schedule->nsends; i++)
        TRY(send_result(&exchange->sends[i]));
    return MPI_SUCCESS;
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
    struct exchange *exchange = exchange_of(request);
    exchange_begin_writing(exchange);
    if (exchange->inside_due) {
        struct float_visit visit;
        float_mode_enter(&exchange->mode, &visit);
        exchange->error = exchange_work_inside(exchange);
        float_mode_leave(&visit);
    }
    exchange->running = true;
    request_advance(request);
}

struct exchange *exchange_create(Accrue_Halo halo, int nfields)
{
    const struct schedule *first = &halo->plan.schedules[0], *second = &halo->plan.schedules[1];
    const size_t nsends = (size_t)max64(first->nsends, second->nsends);
    const size_t nsteps = (size_t)max64(first->nsteps, second->nsteps);
    const size_t nviews = (size_t)max64(first->nstretches, second->nstretches) * (size_t)nfields;
    struct exchange *exchange = pool_get(
        &call_pool, (int64_t)(sizeof *exchange + (size_t)nfields * sizeof(struct field) +
                              nsends * sizeof(struct send) + nsteps * sizeof(struct inflow) +
                              nviews * (sizeof(struct view) + sizeof(struct sink_part) +
                                        sizeof(struct shift))));
    if (unlikely(!exchange))
        return NULL;
    exchange->halo = halo;
    exchange->nfields = 0;
    exchange->sends = (struct send *)(exchange->fields + nfields);
    exchange->inflows = (struct inflow *)(exchange->sends + nsends);
    exchange->views = (struct view *)(exchange->inflows + nsteps);
    exchange->parts = (struct sink_part *)(exchange->views + nviews);
    exchange->shifts = (struct shift *)(exchange->parts + nviews);
    exchange->shadows = NULL;
    exchange->is_writing = false;
    references_add(&halo->in_flight, 1);
    return exchange;
}

/* After this another thread may free the halo. */
void exchange_free(struct exchange *exchange)
{
    Accrue_Halo halo = exchange->halo;
    for (int f = 0; f < exchange->nfields; f++) {
        reducer_drop(&exchange->fields[f].reducers[ACTION_REDUCE]);
        layout_release(exchange->fields[f].layout);
    }
    if (exchange->shadows)
        pool_put(&call_pool, exchange->shadows);
    pool_put(&call_pool, exchange);
    references_add(&halo->in_flight, -1);
}

static int exchange_finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status)
{
    struct exchange *exchange = container_of(request, struct exchange, request);
    const int code = exchange_result(exchange);
    exchange_end_writing(exchange);
    status_set_empty(status);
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

/* Unless it blocks, nothing in the arrays changes until the request is committed. False if there
   is no memory, and then nothing has been sent. */
static bool exchange_begin(struct exchange *exchange, bool blocks)
{
    struct plan *plan = &exchange->halo->plan;
    struct schedule *schedule = &plan->schedules[exchange->which];
    const bool in_place = exchange_is_in_place(exchange), has_slots = plan_has_slots(plan);
    exchange->schedule = schedule;
    if (blocks && in_place)
        schedule_count_run(schedule, plan->lists);
    const bool overlap = blocks && exchange_may_overlap(exchange);
    /* Where one array lies askew in the other, indices say nothing about what collides. */
    const bool keep = !blocks || (overlap && !in_place);
    const bool shadowed = has_slots || (plan->periodic && !(blocks && in_place));
    if (shadowed &&
        !(exchange->shadows = shadows_reserve(plan, exchange->fields, exchange->nfields)))
        return false;

    if (blocks)
        exchange_begin_writing(exchange);
    request_init(&exchange->request, &EXCHANGE_KIND, blocks);
    exchange->error = shadowed || plan->periodic ? exchange_fold_boundary(exchange) : MPI_SUCCESS;
    exchange->overlapping = has_slots || (overlap && !keep);
    exchange->inside_due = plan->kind == PLAN_FOLD && (!in_place || plan->ninner > 0 || shadowed);
    steps_init(exchange);
    exchange_start_sends(exchange, keep && !shadowed);
    exchange_bind_steps(exchange, keep && !shadowed);
    if (exchange->inside_due && !in_place)
        exchange_bind_copy(exchange, keep);
    if (exchange->inside_due && blocks && !engine_must_flush())
        exchange->error = exchange_work_inside(exchange);
    else if (exchange->inside_due)
        exchange->mode = float_mode_get();
    steps_start(exchange, blocks && !exchange->inside_due);
    if (blocks && exchange->inside_due) { /* with its receives posted, another exchange may start */
        engine_leave();
        engine_enter();
    }
    return true;
}

int exchange_launch(struct exchange *exchange, const char *call, Accrue_Request *request)
{
    Accrue_Halo halo = exchange->halo;
    engine_enter();
    const bool began = exchange_begin(exchange, !request);
    if (began && !request && exchange->request.pending > 0)
        request_wait(&exchange->request);
    engine_leave();
    if (unlikely(!began)) {
        exchange_free(exchange);
        return halo_raise(halo, call, error_no_memory("an exchange"));
    }
    if (!request)
        return exchange_finish(&exchange->request, call, MPI_STATUS_IGNORE);
    *request = &exchange->request;
    return MPI_SUCCESS;
}
