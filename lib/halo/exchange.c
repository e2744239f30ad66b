/* Starting and finishing an exchange: binding a schedule to arrays, and reporting what went wrong.
 */
#include "halo/exchange.h"

#include "halo/pool.h"
#include "halo/steps.h"
#include "halo/survey.h"

#include <inttypes.h>

static struct view view_of_list(void *array, const struct layout *layout,
                                const struct index_list *list)
{
    if (list->count == 0 || index_list_is_range(list)) {
        const int64_t first = list->count > 0 ? list->min : 0;
        return (struct view){address_add(array, first * layout->extent), layout, list->count, NULL};
    }
    return (struct view){array, layout, list->count, list};
}

static void exchange_bind_source(const struct exchange *exchange, struct slice slice,
                                 void *const arrays[], struct source *source)
{
    const struct operands *operands = &exchange->operands;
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
    const struct operands *operands = &exchange->operands;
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

/* The addresses that the entries within `indices` lie between. */
static struct bounds array_bounds(const void *array, const struct layout *layout,
                                  struct bounds indices)
{
    const int64_t base = (int64_t)(intptr_t)array;
    const int64_t first = indices.min * layout->extent, last = indices.max * layout->extent;
    return (struct bounds){base + min64(first, last) + layout->true_lb,
                           base + max64(first, last) + layout->true_ub - 1};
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

/* Messages pair by their order alone. The tag keeps an update from ever being summed. */
static int exchange_tag(const struct exchange *exchange)
{
    return exchange->halo->plan.kind == PLAN_FOLD ? 0 : exchange->operands.schedule;
}

static void exchange_start_sends(struct exchange *exchange, bool keep)
{
    for (int i = 0; i < exchange->schedule->nsends; i++) {
        const struct message *message = &exchange->schedule->sends[i];
        struct send *send = &exchange->sends[i];
        exchange_bind_source(exchange, message->from, exchange->operands.from, &send->source);
        send->rank = message->rank;
        send->tag = exchange_tag(exchange);
        send->stable = !keep && !exchange->tangled;
        send_start(send, exchange->halo->channel, &exchange->request);
        if (keep && !send->done)
            exchange_keep(exchange, &send->source);
    }
}

static void exchange_prepare_local(struct exchange *exchange, const struct step *step,
                                   struct intake *intake, bool keep)
{
    const struct operands *operands = &exchange->operands;
    exchange_bind_source(exchange, step->from, step->late ? operands->into : operands->from,
                         &intake->source);
    intake->receive.done = false;
    intake->kept = !step->late && (keep || exchange->tangled);
    if (intake->kept)
        exchange_keep(exchange, &intake->source);
}

static void exchange_start_steps(struct exchange *exchange, bool keep)
{
    for (int i = exchange->first_step; i < exchange->schedule->nsteps; i++) {
        const struct step *step = &exchange->schedule->steps[i];
        struct receive *receive = &exchange->intakes[i].receive;
        exchange_bind_sink(exchange, step->into, &receive->sink);
        if (step->rank == STEP_LOCAL) {
            exchange_prepare_local(exchange, step, &exchange->intakes[i], keep);
            continue;
        }
        receive->rank = step->rank;
        receive->tag = exchange_tag(exchange);
        receive->exact = receive->greedy = true;
        receive_start(receive, exchange->halo->channel, &exchange->request);
    }
}

static int step_result(const struct exchange *exchange, int index)
{
    const struct step *step = &exchange->schedule->steps[index];
    const struct receive *receive = &exchange->intakes[index].receive;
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
        return error_no_memory("a copy of what the exchange sends");
    for (int i = exchange->first_step; i < exchange->schedule->nsteps; i++)
        TRY(step_result(exchange, i));
    for (int i = 0; i < exchange->schedule->nsends; i++)
        TRY(send_result(&exchange->sends[i]));
    return MPI_SUCCESS;
}

static void operands_release(struct operands *operands)
{
    if (operands->reducers[ACTION_REDUCE].needs_mpi)
        reducer_drop_type(&operands->reducers[ACTION_REDUCE]);
    layout_release(operands->layout);
}

static int exchange_finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status)
{
    struct exchange *exchange = container_of(request, struct exchange, request);
    const int code = exchange_result(exchange);
    status_set_empty(status);
    operands_release(&exchange->operands);
    if (likely(code == MPI_SUCCESS)) {
        pool_return(exchange);
        return MPI_SUCCESS;
    }
    /* The error handler may free the halo. */
    struct channel *channel = exchange->halo->channel;
    channel_retain(channel);
    pool_return(exchange);
    const int raised = channel_raise(channel, call, code);
    channel_release(channel);
    return raised;
}

static const struct request_kind EXCHANGE_KIND = {.advance = steps_advance,
                                                  .is_ready = steps_are_ready,
                                                  .commit = steps_commit,
                                                  .finish = exchange_finish};

/* Nothing in the arrays changes until the request is committed. */
static void exchange_begin(struct exchange *exchange, const struct operands *operands, bool blocks)
{
    struct plan *plan = &exchange->halo->plan;
    struct schedule *schedule = &plan->schedules[operands->schedule];
    const bool in_place = operands_are_in_place(operands);
    if (blocks && in_place)
        schedule_note_run(schedule, plan->lists);
    const bool overlap = blocks && operands_may_overlap(operands, schedule);
    /* Where one array lies askew in the other, indices say nothing about what collides. */
    const bool keep = !blocks || (overlap && !in_place);
    request_init(&exchange->request, &EXCHANGE_KIND);
    exchange->schedule = schedule;
    exchange->operands = *operands;
    exchange->error = MPI_SUCCESS;
    exchange->tangled = overlap && !keep;
    exchange->first_step = in_place ? schedule->copy_steps : 0;
    steps_init(exchange);
    exchange_start_sends(exchange, keep);
    exchange_start_steps(exchange, keep);
}

static struct exchange *exchange_launch(Accrue_Halo halo, const struct operands *operands,
                                        bool blocks)
{
    engine_enter();
    struct exchange *exchange = pool_take(halo, operands->nfields);
    if (likely(exchange)) {
        exchange_begin(exchange, operands, blocks);
        if (blocks)
            request_wait(&exchange->request);
    }
    engine_leave();
    return exchange;
}

static int exchange_refuse(Accrue_Halo halo, struct operands *operands, const char *call)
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
