/* The calls that read or change a window: checks their arguments, and makes each into an update. */
#include "data/reduce.h"
#include "host/host.h"
#include "rma/access.h"
#include "rma/link.h"
#include "util/stats.h"

#include <accrue.h>
#include <stdio.h>

/* An access, as far as it has been checked. A view with no layout is one that it does not have. */
struct call {
    const struct access *given;
    struct view origin, result, target; /* the last has no base: its memory is another process's */
    int counter;
    bool is_mpis;
};

/* `names` are those of the buffer, count and type. It is what is read if it `is_source`. */
static int signature_check(const struct call *call, const struct view *view,
                           const char *const names[3], bool is_source)
{
    const struct layout *own = view->layout, *target = call->target.layout;
    const int64_t bytes = view_bytes(view), spare = bytes - view_bytes(&call->target);
    const MPI_Op op = call->given->op;
    if (unlikely(own->basic != target->basic) && bytes > 0 &&
        !(call->is_mpis &&
          (op == MPI_REPLACE || op == MPI_NO_OP || (own->basic && own->value == target->value))))
        return error_set(MPI_ERR_TYPE,
                         "%s and target_type are not made of the same predefined type", names[2]);
    if (unlikely(spare != 0) && !(call->is_mpis && (spare < 0) == is_source))
        return error_set(MPI_ERR_COUNT,
                         "%s is %lld, or %lld bytes, but target_count is %lld, or %lld", names[1],
                         (long long)view->count, (long long)bytes, (long long)call->target.count,
                         (long long)view_bytes(&call->target));
    return MPI_SUCCESS;
}

/* Whether elements `first` to `last` lie in the target's window. */
static bool elements_fit(const struct window_share *share, MPI_Aint disp,
                         const struct layout *layout, int64_t first, int64_t last)
{
    int64_t offset;
    return !__builtin_mul_overflow((int64_t)disp, share->unit, &offset) &&
           copies_fit(offset, layout->extent, first, last, layout->true_lb, layout->true_ub,
                      share->bytes);
}

/* By value, so that the caller's copy can stay in registers. */
OUT_OF_LINE static int range_error(const struct window_share *share, int target, MPI_Aint disp,
                                   struct view view)
{
    const struct index_list *list = view.list;
    char culprit[64];
    if (list) {
        int64_t i = 0;
        while (i + 1 < list->count &&
               elements_fit(share, disp, view.layout, list->indices[i], list->indices[i]))
            i++;
        (void)snprintf(culprit, sizeof culprit, "indices[%lld] is %d", (long long)i,
                       list->indices[i]);
    } else {
        (void)snprintf(culprit, sizeof culprit, "target_count is %lld", (long long)view.count);
    }
    return error_set(MPI_ERR_RMA_RANGE,
                     "disp is %lld and %s, which reaches outside the window of target %d: it has "
                     "%lld bytes and a displacement unit of %lld",
                     (long long)disp, culprit, target, (long long)share->bytes,
                     (long long)share->unit);
}

static int range_check(const struct window_share *share, const struct call *call)
{
    const struct view *view = &call->target;
    const struct index_list *list = view->list;
    const bool fits = elements_fit(share, call->given->disp, view->layout, list ? list->min : 0,
                                   list ? list->max : view->count - 1);
    return likely(fits) ? MPI_SUCCESS
                        : range_error(share, call->given->target, call->given->disp, *view);
}

/* ---- Sending it on its way ---- */

/* A glance is no barrier, so it could overtake a direct update that a flush has declared complete.
   One that follows such an update takes the lock. Only a lone thread keeps track. */
static bool may_glance;

static bool part_glance(const struct part *part, const struct update *update)
{
    char *result =
        update->origin || !update->result || update->shape ? NULL : view_block(update->result);
    if (host.is_threaded)
        return false;
    const bool was_allowed = may_glance;
    may_glance = !update->origin;
    return result && was_allowed && block_is_in_one_stripe(update->offset, update->bytes) &&
           memory_glance(&part->memory, update->offset, update->bytes, result);
}

static int part_update(const struct part *part, const struct update *update)
{
    if (likely(update->bytes > 0))
        TRY(update_apply(update, &part->memory));
    if (update->counter != NO_COUNTER)
        part->control->words[WORD_COUNTERS + update->counter]++;
    return MPI_SUCCESS;
}

/* Asking for this thread's floating-point mode is dear, so it is asked only where it can matter. */
static int window_update_directly(const struct window *window, const struct part *part,
                                  const struct update *update)
{
    const femode_t mode = control_mode(part->control);
    struct float_visit visit;
    float_mode_enter(
        part != window->near[window->rank] && kernel_code_is_floating(update->code) ? &mode : NULL,
        &visit);
    const int code = part_glance(part, update) ? MPI_SUCCESS : part_update(part, update);
    float_mode_leave(&visit);
    stats_count_unlocked(STAT_rma_direct_messages, update->bytes, host.is_threaded);
    return code;
}

OUT_OF_LINE static int window_update_own(const struct window *window, struct update update)
{
    stats_count(STAT_rma_messages, update.bytes);
    return part_update(&window->part, &update);
}

static int window_update(struct window *window, int target, struct update *update)
{
    if (window->near[target])
        return window_update_directly(window, window->near[target], update);
    struct link *link = NULL;
    engine_enter();
    int code = unlikely(target == window->rank) ? window_update_own(window, *update)
                                                : link_get(window, target, &link);
    if (likely(link))
        code = link_put(link, update);
    engine_leave();
    return code;
}

/* ---- Checking ---- */

static const char *const ORIGIN_NAMES[] = {"origin", "origin_count", "origin_type"};
static const char *const RESULT_NAMES[] = {"result", "result_count", "result_type"};

static const char *const *result_names(const struct access *access)
{
    return access->kind == ACCESS_GET ? ORIGIN_NAMES : RESULT_NAMES;
}

static int call_find_kernel(const struct call *call, struct reducer *reducer)
{
    const struct access *given = call->given;
    const bool only_fetches = given->op == MPI_NO_OP && call->result.layout;
    TRY(reducer_init(reducer, only_fetches ? MPI_REPLACE : given->op, given->type,
                     call->target.layout, false));
    if (unlikely(!reducer->kernel))
        return error_set(MPI_ERR_OP, "op is a user op, but one-sided calls take only predefined "
                                     "ops and MPI_REPLACE");
    return MPI_SUCCESS;
}

static int call_run(struct window *window, const struct call *call)
{
    const struct access *given = call->given;
    const struct layout *layout = call->target.layout;
    const bool sends = !call->result.layout || call->origin.layout;
    struct reducer reducer;
    TRY(window_check_target(window, given->target));
    TRY(call_find_kernel(call, &reducer));
    if (sends)
        TRY(signature_check(call, &call->origin, ORIGIN_NAMES, true));
    if (call->result.layout)
        TRY(signature_check(call, &call->result, result_names(given), false));

    struct shape levels[BOX_AXES];
    struct update update = {.origin = sends ? &call->origin : NULL,
                            .result = call->result.layout ? &call->result : NULL,
                            .bytes = view_bytes(sends ? &call->origin : &call->target),
                            .grain = update_grain(layout),
                            .code = reducer.code,
                            .counter = call->counter,
                            .form = given->kind == ACCESS_SWAP ? RECORD_SWAP : RECORD_BLOCK,
                            .is_mixed = !layout->basic};
    if (unlikely(given->target == MPI_PROC_NULL ||
                 (update.bytes == 0 && call->counter == NO_COUNTER)))
        return MPI_SUCCESS;
    if (call->is_mpis && unlikely(update.bytes < view_bytes(&call->target)) && reducer.replaces)
        update.grain = 1, update.is_mixed = true; /* it may end inside an element */
    if (likely(update.bytes > 0)) {
        const struct window_share *share = window_share(window, given->target);
        TRY(range_check(share, call));
        update.offset = given->disp * share->unit;
        if (likely(layout->dense && !call->target.list))
            update.offset += layout->true_lb;
        else
            update_set_shape(&update,
                             view_shape(&call->target, reducer_shape(&reducer, layout), levels));
    }
    return window_update(window, given->target, &update);
}

static int operand_check(const struct operand *operand, const char *const names[3],
                         struct view *view)
{
    return view_from_arguments(operand->buffer, operand->count, operand->type, names, view);
}

/* Any valid address does for the check of its count and type. */
static int call_check_target(struct call *call, const char *type_name)
{
    const char *const names[] = {"", "target_count", type_name};
    TRY(view_from_arguments(names, call->given->count, call->given->type, names, &call->target));
    call->target.base = NULL;
    return MPI_SUCCESS;
}

/* Its operands are copied, so that any of them may also be its result. */
static int call_run_on_one(struct window *window, struct call *call)
{
    TRY(call_check_target(call, "datatype"));
    const struct access *given = call->given;
    const struct layout *layout = call->target.layout;
    const bool swaps = given->kind == ACCESS_SWAP;
    const bool is_integer = layout->value >= VALUE_I8 && layout->value <= VALUE_U64;
    char operands[2 * SWAP_BYTES_MAX];
    if (unlikely(!layout->predefined || layout->size == 0 ||
                 layout->true_ub > (int64_t)sizeof operands ||
                 (swaps && !is_integer &&
                  !(call->is_mpis && layout->dense && layout->size <= SWAP_BYTES_MAX))))
        return error_set(MPI_ERR_TYPE, "datatype is not a predefined %stype",
                         swaps ? "integer, logical or byte " : "");
    TRY(buffer_check(given->result.buffer, "result", layout, true));
    call->result = (struct view){address_add(given->result.buffer, 0), layout, 1, NULL, NULL};
    if (given->op != MPI_NO_OP) {
        TRY(buffer_check(given->origin.buffer, "origin", layout, true));
        if (likely(layout->true_ub == sizeof(uint64_t)))
            memcpy(operands, given->origin.buffer, sizeof(uint64_t));
        else
            memcpy(operands, given->origin.buffer, (size_t)layout->true_ub);
        call->origin = (struct view){operands, layout, 1, NULL, NULL};
    }
    if (swaps) {
        TRY(buffer_check(given->compare, "compare", layout, true));
        memcpy(operands + layout->size, given->compare, (size_t)layout->size);
    }
    return call_run(window, call);
}

static int call_run_on_many(struct window *window, struct call *call)
{
    const struct access *given = call->given;
    const bool fetches = given->kind >= ACCESS_GET;
    int code = fetches && given->op == MPI_NO_OP
                   ? MPI_SUCCESS
                   : operand_check(&given->origin, ORIGIN_NAMES, &call->origin);
    if (fetches && likely(code == MPI_SUCCESS))
        code = operand_check(&given->result, result_names(given), &call->result);
    if (likely(code == MPI_SUCCESS))
        code = call_check_target(call, "target_type");
    /* MPI fetches all of the target, also where a shorter origin changes only its start. */
    if (code == MPI_SUCCESS && call->is_mpis && fetches && call->origin.layout &&
        view_bytes(&call->origin) < view_bytes(&call->target))
        code =
            call_run(window, &(struct call){given, .result = call->result, .target = call->target,
                                            .counter = NO_COUNTER, .is_mpis = true});
    if (likely(code == MPI_SUCCESS))
        code = call_run(window, call);
    if (call->origin.layout)
        layout_release(call->origin.layout);
    if (call->result.layout)
        layout_release(call->result.layout);
    return code;
}

/* By value, so that the caller's copy can stay in registers. */
OUT_OF_LINE static int window_access_any(struct window *window, struct access access, int counter,
                                         bool is_mpis)
{
    if (is_mpis && access.target == MPI_PROC_NULL) /* whose buffers may be anything */
        return MPI_SUCCESS;
    struct call call;
    call.given = &access;
    call.origin.layout = call.result.layout = call.target.layout = NULL;
    call.counter = counter;
    call.is_mpis = is_mpis;
    const int code = access.kind >= ACCESS_FETCH_AND_OP ? call_run_on_one(window, &call)
                                                        : call_run_on_many(window, &call);
    if (call.target.layout)
        layout_release(call.target.layout);
    return code;
}

/* ---- The commonest calls: arrays of one predefined type ---- */

static bool operand_is_plain(const struct operand *operand, const struct access *access)
{
    return operand->type == access->type && operand->count == access->count &&
           (uintptr_t)operand->buffer + 1 > FIRST_ADDRESS;
}

/* False, with nothing done, for any other call or any doubt. */
static bool window_access_plain(struct window *window, const struct access *access, int counter,
                                int *code)
{
    const bool fetches = access->kind >= ACCESS_GET, sends = !fetches || access->op != MPI_NO_OP;
    const struct layout *layout = layout_if_predefined(access->type);
    if (!layout || !layout->dense || access->kind == ACCESS_SWAP ||
        (unsigned)access->target >= (unsigned)window->size ||
        (uint64_t)access->count - 1 >= INT32_MAX ||
        (sends && !operand_is_plain(&access->origin, access)) ||
        (fetches && (!operand_is_plain(&access->result, access) ||
                     (sends && access->origin.buffer == access->result.buffer))))
        return false;
    const enum op op = sends ? op_from_handle(access->op) : OP_REPLACE;
    const struct window_share *share = window_share(window, access->target);
    const int64_t bytes = access->count * layout->size;
    int64_t offset;
    if (!(layout->ops >> op & 1) ||
        __builtin_mul_overflow((int64_t)access->disp, share->unit, &offset) || offset < 0 ||
        offset > share->bytes - bytes)
        return false;
    const struct view origin = {address_add(access->origin.buffer, 0), layout, access->count, NULL,
                                NULL};
    const struct view result = {address_add(access->result.buffer, 0), layout, access->count, NULL,
                                NULL};
    struct update update = {
        sends ? &origin : NULL, fetches ? &result : NULL,       NULL,    offset,       bytes, 0,
        layout->size,           kernel_code(layout->value, op), counter, RECORD_BLOCK, false};
    *code = window_update(window, access->target, &update);
    return true;
}

static int window_access_quickly(struct window *window, const struct access *access, int counter,
                                 bool is_mpis)
{
    int code;
    return likely(window_access_plain(window, access, counter, &code))
               ? code
               : window_access_any(window, *access, counter, is_mpis);
}

FLATTEN int window_access_as_mpi(struct window *window, const struct access *access)
{
    return window_access_quickly(window, access, NO_COUNTER, true);
}

static int win_access(const char *name, const struct access *access, int counter, MPI_Win win)
{
    struct window *window = NULL;
    int code = window_find(win, &window);
    if (likely(code == MPI_SUCCESS))
        code = window_access_quickly(window, access, counter, false);
    return likely(code == MPI_SUCCESS) ? code : error_raise_win(win, name, code);
}

/* ---- The calls ---- */

FLATTEN int Accrue_Accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
                              int target, MPI_Aint disp, MPI_Count target_count,
                              MPI_Datatype target_type, MPI_Op op, MPI_Win win)
{
    const struct access access = {ACCESS_ACCUMULATE,
                                  {origin, origin_count, origin_type},
                                  NO_OPERAND,
                                  target,
                                  disp,
                                  target_count,
                                  target_type,
                                  op,
                                  NULL};
    return win_access(__func__, &access, NO_COUNTER, win);
}

FLATTEN int Accrue_Accumulate_notify(const void *origin, MPI_Count origin_count,
                                     MPI_Datatype origin_type, int target, MPI_Aint disp,
                                     MPI_Count target_count, MPI_Datatype target_type, MPI_Op op,
                                     int counter, MPI_Win win)
{
    const struct access access = {ACCESS_ACCUMULATE,
                                  {origin, origin_count, origin_type},
                                  NO_OPERAND,
                                  target,
                                  disp,
                                  target_count,
                                  target_type,
                                  op,
                                  NULL};
    const int code = window_check_counter(counter);
    return likely(code == MPI_SUCCESS) ? win_access(__func__, &access, counter, win)
                                       : error_raise_win(win, __func__, code);
}

FLATTEN int Accrue_Get(void *origin, MPI_Count origin_count, MPI_Datatype origin_type, int target,
                       MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win)
{
    const struct access access = {ACCESS_GET,  NO_OPERAND, {origin, origin_count, origin_type},
                                  target,      disp,       target_count,
                                  target_type, MPI_NO_OP,  NULL};
    return win_access(__func__, &access, NO_COUNTER, win);
}

int Accrue_Get_accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
                          void *result, MPI_Count result_count, MPI_Datatype result_type,
                          int target, MPI_Aint disp, MPI_Count target_count,
                          MPI_Datatype target_type, MPI_Op op, MPI_Win win)
{
    const struct access access = {ACCESS_GET_ACCUMULATE,
                                  {origin, origin_count, origin_type},
                                  {result, result_count, result_type},
                                  target,
                                  disp,
                                  target_count,
                                  target_type,
                                  op,
                                  NULL};
    return win_access(__func__, &access, NO_COUNTER, win);
}

FLATTEN int Accrue_Fetch_and_op(const void *origin, void *result, MPI_Datatype datatype, int target,
                                MPI_Aint disp, MPI_Op op, MPI_Win win)
{
    const struct access access = {ACCESS_FETCH_AND_OP,
                                  {origin, 1, datatype},
                                  {result, 1, datatype},
                                  target,
                                  disp,
                                  1,
                                  datatype,
                                  op,
                                  NULL};
    return win_access(__func__, &access, NO_COUNTER, win);
}

int Accrue_Compare_and_swap(const void *origin, const void *compare, void *result,
                            MPI_Datatype datatype, int target, MPI_Aint disp, MPI_Win win)
{
    const struct access access = {ACCESS_SWAP,
                                  {origin, 1, datatype},
                                  {result, 1, datatype},
                                  target,
                                  disp,
                                  1,
                                  datatype,
                                  MPI_REPLACE,
                                  compare};
    return win_access(__func__, &access, NO_COUNTER, win);
}

static int window_accumulate_indexed(struct window *window, const struct call *call,
                                     const int indices[])
{
    const struct view *origin = &call->origin;
    if (!indices && origin->count > 0)
        return error_set(MPI_ERR_ARG, "indices is NULL, but count is %lld",
                         (long long)origin->count);
    struct index_list list;
    index_list_borrow(&list, indices, origin->count);
    const struct call indexed = {call->given, *origin,
                                 .target = {NULL, origin->layout, origin->count, &list, NULL},
                                 .counter = NO_COUNTER};
    return call_run(window, &indexed);
}

static int win_accumulate_indexed(const struct access *access, const int indices[], MPI_Win win)
{
    static const char *const names[] = {"origin", "count", "entry"};
    struct window *window = NULL;
    struct call call = {.given = access};
    TRY(window_find(win, &window));
    TRY(operand_check(&access->origin, names, &call.origin));
    const int code = window_accumulate_indexed(window, &call, indices);
    layout_release(call.origin.layout);
    return code;
}

int Accrue_Accumulate_indexed(const void *origin, MPI_Count count, MPI_Datatype entry, int target,
                              MPI_Aint disp, const int indices[], MPI_Op op, MPI_Win win)
{
    const struct access access = {ACCESS_ACCUMULATE,
                                  {origin, count, entry},
                                  NO_OPERAND,
                                  target,
                                  disp,
                                  count,
                                  entry,
                                  op,
                                  NULL};
    return error_raise_win(win, __func__, win_accumulate_indexed(&access, indices, win));
}
