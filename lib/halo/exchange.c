/* Starting and finishing an exchange: binding a schedule to arrays, and reporting what went wrong.
 */
#include "halo/exchange.h"

#include "halo/steps.h"
#include "halo/survey.h"

#include "util/pool.h"

#include <inttypes.h>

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
        send->stable = !keep && !exchange->tangled;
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
        inflow->receive.exact = inflow->receive.greedy = true;
        if (step->rank != STEP_LOCAL)
            continue;
        exchange_bind_source(exchange, step->from, step->late ? exchange->operands->into : arrays,
                             &inflow->source);
        if (!step->late && (keep || exchange->tangled))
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

/* Folds the wraps in what is to be sent, and gives the arrays that then hold it. */
OUT_OF_LINE static void *const *exchange_wrap(struct exchange *exchange, const struct wraps *wraps)
{
    struct operands *operands = exchange->operands;
    if (!exchange->wraps_due) {
        exchange->error = wraps_fold(wraps, operands);
        return operands->into;
    }
    exchange->mode = float_mode_get();
    exchange->error = shadow_fill(&exchange->shadow, wraps, operands);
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
        schedule_note_run(schedule, plan->lists);
    const bool overlap = blocks && operands_may_overlap(operands, schedule);
    /* Where one array lies askew in the other, indices say nothing about what collides. */
    const bool keep = !blocks || (overlap && !in_place);
    const bool shadowed = plan->wraps && !(blocks && in_place);
    if (shadowed && !shadow_reserve(&exchange->shadow, plan->wraps, operands))
        return false;

    if (blocks)
        exchange_begin_writing(exchange);
    request_init(&exchange->request, &EXCHANGE_KIND);
    exchange->schedule = schedule;
    exchange->error = MPI_SUCCESS;
    exchange->tangled = overlap && !keep;
    exchange->wraps_due = shadowed;
    exchange->first_step = in_place ? schedule->copy_steps : 0;
    steps_init(exchange);
    void *const *sent = plan->wraps ? exchange_wrap(exchange, plan->wraps) : operands->from;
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
