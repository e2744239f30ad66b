/* The three accumulate calls: checks their arguments, and makes each into an update. */
#include "data/reduce.h"
#include "rma/origin.h"

#include <accrue.h>
#include <stdio.h>

/* Where a call's data goes. The view has no base: its memory is another process's. */
struct destination {
    int target;
    MPI_Aint disp;
    struct view view;
    MPI_Datatype type;
    MPI_Op op;
    int counter;
};

static int signatures_check(const struct view *origin, const struct view *target)
{
    const int64_t bytes = view_bytes(origin);
    if (unlikely(origin->layout->basic != target->layout->basic) && bytes > 0)
        return error_set(MPI_ERR_TYPE, "origin_type and target_type are not made of the same "
                                       "predefined type");
    if (unlikely(bytes != view_bytes(target)))
        return error_set(MPI_ERR_COUNT,
                         "origin_count is %lld, or %lld bytes, but target_count is %lld, or %lld",
                         (long long)origin->count, (long long)bytes, (long long)target->count,
                         (long long)view_bytes(target));
    return MPI_SUCCESS;
}

/* Whether elements `first` to `last` lie in the target's window. */
static bool elements_fit(const struct window_share *share, const struct destination *to,
                         int64_t first, int64_t last)
{
    const struct layout *layout = to->view.layout;
    int64_t offset;
    return !__builtin_mul_overflow((int64_t)to->disp, share->unit, &offset) &&
           copies_fit(offset, layout->extent, first, last, layout->true_lb, layout->true_ub,
                      share->bytes);
}

/* By value, so that the caller's copy can stay in registers. */
OUT_OF_LINE static int range_error(const struct window_share *share, struct destination copy)
{
    const struct destination *to = &copy;
    const struct index_list *list = to->view.list;
    char culprit[64];
    if (list) {
        int64_t i = 0;
        while (i + 1 < list->count && elements_fit(share, to, list->indices[i], list->indices[i]))
            i++;
        (void)snprintf(culprit, sizeof culprit, "indices[%lld] is %d", (long long)i,
                       list->indices[i]);
    } else {
        (void)snprintf(culprit, sizeof culprit, "target_count is %lld", (long long)to->view.count);
    }
    return error_set(MPI_ERR_RMA_RANGE,
                     "disp is %lld and %s, which reaches outside the window of target %d: it has "
                     "%lld bytes and a displacement unit of %lld",
                     (long long)to->disp, culprit, to->target, (long long)share->bytes,
                     (long long)share->unit);
}

static int range_check(const struct window_share *share, const struct destination *to)
{
    const struct index_list *list = to->view.list;
    const bool fits =
        elements_fit(share, to, list ? list->min : 0, list ? list->max : to->view.count - 1);
    return likely(fits) ? MPI_SUCCESS : range_error(share, *to);
}

static int window_update_locked(struct window *window, int target, struct update *update)
{
    if (unlikely(target == window->rank)) {
        TRY(update_apply_here(*update, &window->memory));
        if (update->counter != NO_COUNTER)
            window->counters[update->counter]++;
        return MPI_SUCCESS;
    }
    struct link *link = NULL;
    TRY(link_get(window, target, &link));
    return link_put(link, update);
}

static int window_update(struct window *window, int target, struct update *update)
{
    engine_enter();
    const int code = window_update_locked(window, target, update);
    engine_leave();
    return code;
}

static int window_accumulate(struct window *window, const struct view *origin,
                             const struct destination *to)
{
    const struct layout *layout = to->view.layout;
    struct reducer reducer;
    TRY(window_check_target(window, to->target));
    TRY(reducer_init(&reducer, to->op, to->type, layout, false));
    if (unlikely(!reducer.kernel))
        return error_set(MPI_ERR_OP, "op is a user op, but one-sided calls take only predefined "
                                     "ops and MPI_REPLACE");
    TRY(signatures_check(origin, &to->view));

    struct shape levels[BOX_AXES];
    struct update update = {.origin = origin,
                            .bytes = view_bytes(origin),
                            .grain = update_grain(layout),
                            .code = reducer.code,
                            .counter = to->counter};
    if (unlikely(to->target == MPI_PROC_NULL || (update.bytes == 0 && to->counter == NO_COUNTER)))
        return MPI_SUCCESS;
    if (likely(update.bytes > 0)) {
        const struct window_share *share = window_share(window, to->target);
        TRY(range_check(share, to));
        update.offset = to->disp * share->unit;
        if (likely(layout->dense && !to->view.list))
            update.offset += layout->true_lb;
        else
            update_set_shape(&update,
                             view_shape(&to->view, reducer_shape(&reducer, layout), levels));
    }
    return window_update(window, to->target, &update);
}

static int win_accumulate(const void *buffer, MPI_Count count, MPI_Datatype type,
                          struct destination *to, MPI_Win win)
{
    static const char *const origin_names[] = {"origin", "origin_count", "origin_type"};
    static const char *const target_names[] = {"", "target_count", "target_type"};
    struct window *window = NULL;
    struct view origin;
    TRY(window_find(win, &window));
    TRY(view_from_arguments(buffer, count, type, origin_names, &origin));
    /* Any valid address does for the check of the target's count and type. */
    int code = view_from_arguments(window, to->view.count, to->type, target_names, &to->view);
    if (likely(code == MPI_SUCCESS)) {
        to->view.base = NULL;
        code = window_accumulate(window, &origin, to);
        layout_release(to->view.layout);
    }
    layout_release(origin.layout);
    return code;
}

static int window_accumulate_indexed(struct window *window, const struct view *origin,
                                     const int indices[], struct destination to)
{
    if (!indices && origin->count > 0)
        return error_set(MPI_ERR_ARG, "indices is NULL, but count is %lld",
                         (long long)origin->count);
    struct index_list list;
    index_list_borrow(&list, indices, origin->count);
    to.view = (struct view){.layout = origin->layout, .count = origin->count, .list = &list};
    return window_accumulate(window, origin, &to);
}

static int win_accumulate_indexed(const void *buffer, MPI_Count count, const int indices[],
                                  const struct destination *to, MPI_Win win)
{
    static const char *const names[] = {"origin", "count", "entry"};
    struct window *window = NULL;
    struct view origin;
    TRY(window_find(win, &window));
    TRY(view_from_arguments(buffer, count, to->type, names, &origin));
    const int code = window_accumulate_indexed(window, &origin, indices, *to);
    layout_release(origin.layout);
    return code;
}

FLATTEN int Accrue_Accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
                              int target, MPI_Aint disp, MPI_Count target_count,
                              MPI_Datatype target_type, MPI_Op op, MPI_Win win)
{
    struct destination to = {target, disp, {.count = target_count}, target_type, op, NO_COUNTER};
    const int code = win_accumulate(origin, origin_count, origin_type, &to, win);
    return likely(code == MPI_SUCCESS) ? code : error_raise_win(win, __func__, code);
}

FLATTEN int Accrue_Accumulate_notify(const void *origin, MPI_Count origin_count,
                                     MPI_Datatype origin_type, int target, MPI_Aint disp,
                                     MPI_Count target_count, MPI_Datatype target_type, MPI_Op op,
                                     int counter, MPI_Win win)
{
    struct destination to = {target, disp, {.count = target_count}, target_type, op, counter};
    int code = window_check_counter(counter);
    if (code == MPI_SUCCESS)
        code = win_accumulate(origin, origin_count, origin_type, &to, win);
    return likely(code == MPI_SUCCESS) ? code : error_raise_win(win, __func__, code);
}

int Accrue_Accumulate_indexed(const void *origin, MPI_Count count, MPI_Datatype entry, int target,
                              MPI_Aint disp, const int indices[], MPI_Op op, MPI_Win win)
{
    const struct destination to = {
        .target = target, .disp = disp, .type = entry, .op = op, .counter = NO_COUNTER};
    return error_raise_win(win, __func__, win_accumulate_indexed(origin, count, indices, &to, win));
}
