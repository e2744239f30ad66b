/* The public halo calls: those that make, change and free a halo, and those that exchange. */
#include "halo/exchange.h"
#include "halo/plan.h"
#include "host/host.h"
#include "util/lock.h"

#include <stdlib.h>

/* ---- Making, changing and freeing ---- */

/* What the constructors do before and after making the plan. */
struct creation {
    struct channel *channel; /* NULL if the ranks cannot go on together */
    Accrue_Halo halo;        /* made first, as a plan may change its arguments once it is agreed */
    struct plan plan;
    int code;
};

int halo_raise(Accrue_Halo halo, const char *call, int code)
{
    return halo ? channel_raise(halo->channel, call, code) : error_raise(MPI_COMM_NULL, call, code);
}

static int creation_open_channel(MPI_Info info, MPI_Comm comm, struct channel **channel)
{
    TRY(lifetime_begin());
    if (comm == MPI_COMM_NULL)
        return error_set(MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    int is_inter;
    TRY_MPI(MPI_Comm_test_inter(comm, &is_inter));
    if (is_inter)
        return error_set(MPI_ERR_COMM, "comm is an intercommunicator, which a halo cannot span");
    return channel_open(comm, info, false, channel);
}

static bool creation_begin(struct creation *creation, MPI_Info info, MPI_Comm comm,
                           const Accrue_Halo *halo)
{
    *creation = (struct creation){0};
    creation->code = creation_open_channel(info, comm, &creation->channel);
    if (creation->code != MPI_SUCCESS) {
        creation->channel = NULL;
        return false;
    }
    if (!halo)
        creation->code = error_set(MPI_ERR_ARG, "halo is NULL");
    else if (!(creation->halo = malloc(sizeof *creation->halo)))
        creation->code = error_no_memory("a halo");
    return true;
}

static int creation_agree(struct creation *creation, Accrue_Halo *result)
{
    Accrue_Halo halo = creation->halo;
    const int code = team_agree(creation->channel->team, creation->code);
    if (code == MPI_SUCCESS && halo) {
        *halo = (struct Accrue_Halo_s){.channel = creation->channel, .plan = creation->plan};
        *result = halo;
        return MPI_SUCCESS;
    }
    free(halo);
    plan_free(&creation->plan);
    channel_release(creation->channel);
    return code;
}

static int creation_end(struct creation *creation, const char *call, MPI_Comm comm,
                        Accrue_Halo *halo)
{
    return error_raise(comm, call,
                       creation->channel ? creation_agree(creation, halo) : creation->code);
}

int Accrue_Halo_create(int nsends, const int dests[], const int send_offsets[],
                       const int send_indices[], int nrecvs, const int sources[],
                       const int recv_offsets[], const int recv_indices[], MPI_Info info,
                       MPI_Comm comm, Accrue_Halo *halo)
{
    const struct side sides[SIDES] = {{nsends, dests, send_offsets, send_indices},
                                      {nrecvs, sources, recv_offsets, recv_indices}};
    struct creation made;
    if (creation_begin(&made, info, comm, halo))
        made.code = plan_from_lists(&made.plan, made.channel->team, made.code, sides);
    return creation_end(&made, __func__, comm, halo);
}

int Accrue_Halo_create_ghosts(int nghosts, const int ghosts[], const int owner_ranks[],
                              const int owner_indices[], MPI_Info info, MPI_Comm comm,
                              Accrue_Halo *halo)
{
    const struct ghosts given = {nghosts, ghosts, owner_ranks, owner_indices, false};
    struct creation made;
    if (creation_begin(&made, info, comm, halo))
        made.code = plan_from_ghosts(&made.plan, made.channel->team, made.code, given);
    return creation_end(&made, __func__, comm, halo);
}

int Accrue_Halo_create_shared(int nentries, const int64_t ids[], MPI_Info info, MPI_Comm comm,
                              Accrue_Halo *halo)
{
    struct creation made;
    if (creation_begin(&made, info, comm, halo))
        made.code = plan_from_ids(&made.plan, made.channel->team, made.code, nentries, ids);
    return creation_end(&made, __func__, comm, halo);
}

int Accrue_Halo_create_owned(int nentries, const int64_t ids[], int owned[], MPI_Info info,
                             MPI_Comm comm, Accrue_Halo *halo)
{
    struct creation made;
    if (creation_begin(&made, info, comm, halo))
        made.code =
            plan_from_owned_ids(&made.plan, made.channel->team, made.code, nentries, ids, owned);
    return creation_end(&made, __func__, comm, halo);
}

static int create_grid(const char *call, struct grid grid, MPI_Info info, MPI_Comm comm,
                       Accrue_Halo *halo)
{
    struct creation made;
    if (creation_begin(&made, info, comm, halo))
        made.code = plan_from_grid(&made.plan, made.channel->team, made.code, grid);
    return creation_end(&made, call, comm, halo);
}

int Accrue_Halo_create_grid(int ndims, const int start[], const int sizes[], const int periods[],
                            int order, MPI_Info info, MPI_Comm comm, Accrue_Halo *halo)
{
    const struct grid grid = {ndims, start, sizes, periods, order, false, NULL, NULL};
    return create_grid(__func__, grid, info, comm, halo);
}

int Accrue_Halo_create_grid_owned(int ndims, const int start[], const int sizes[],
                                  const int owned_start[], const int owned_sizes[],
                                  const int periods[], int order, MPI_Info info, MPI_Comm comm,
                                  Accrue_Halo *halo)
{
    const struct grid grid = {ndims, start, sizes, periods, order, true, owned_start, owned_sizes};
    return create_grid(__func__, grid, info, comm, halo);
}

static int halo_check_idle(Accrue_Halo halo)
{
    TRY(halo_check(halo));
    const int count = halo->in_flight;
    if (count > 0)
        return error_set(MPI_ERR_ARG, "halo has %d exchange%s in flight; complete %s first", count,
                         count == 1 ? "" : "s", count == 1 ? "it" : "them");
    return MPI_SUCCESS;
}

static int halo_check_changeable(Accrue_Halo halo)
{
    TRY(halo_check_idle(halo));
    if (halo->plan.kind != PLAN_LISTS)
        return error_set(MPI_ERR_ARG, "halo worked out its own lists; only those of a halo from "
                                      "Accrue_Halo_create can be replaced");
    return MPI_SUCCESS;
}

int Accrue_Halo_set_lists(const int send_offsets[], const int send_indices[],
                          const int recv_offsets[], const int recv_indices[], Accrue_Halo halo)
{
    const struct side sides[SIDES] = {{.offsets = send_offsets, .indices = send_indices},
                                      {.offsets = recv_offsets, .indices = recv_indices}};
    const int code = halo_check_changeable(halo);
    return halo_raise(halo, __func__,
                      code != MPI_SUCCESS ? code : plan_set_lists(&halo->plan, sides));
}

static int halo_set_list(Accrue_Halo halo, int side, int k, int count, int first,
                         const int indices[])
{
    TRY(halo_check_changeable(halo));
    return plan_set_list(&halo->plan, side, k, count, first, indices);
}

int Accrue_Halo_set_send_list(int k, int count, int first, const int indices[], Accrue_Halo halo)
{
    return halo_raise(halo, __func__, halo_set_list(halo, SIDE_SEND, k, count, first, indices));
}

int Accrue_Halo_set_recv_list(int k, int count, int first, const int indices[], Accrue_Halo halo)
{
    return halo_raise(halo, __func__, halo_set_list(halo, SIDE_RECEIVE, k, count, first, indices));
}

static void halo_refresh(Accrue_Halo halo)
{
    if (likely(!atomic_load_explicit(&halo->plan.has_new_lists, memory_order_acquire)))
        return;
    lock_acquire(); /* another thread may be making a query */
    if (halo->plan.has_new_lists)
        plan_bound_overlap(&halo->plan);
    atomic_store_explicit(&halo->plan.has_new_lists, false, memory_order_release);
    lock_release();
}

static int halo_get_extent(Accrue_Halo halo, MPI_Count *send_entries, MPI_Count *recv_entries)
{
    TRY(halo_check(halo));
    if (!send_entries || !recv_entries)
        return error_set(MPI_ERR_ARG, "%s is NULL", send_entries ? "recv_entries" : "send_entries");
    halo_refresh(halo);
    *send_entries = halo->plan.schedules[SCHEDULE_FORWARD].read.max + 1;
    *recv_entries = halo->plan.schedules[SCHEDULE_FORWARD].written.max + 1;
    return MPI_SUCCESS;
}

int Accrue_Halo_get_extent(Accrue_Halo halo, MPI_Count *send_entries, MPI_Count *recv_entries)
{
    return halo_raise(halo, __func__, halo_get_extent(halo, send_entries, recv_entries));
}

static int halo_get_boundary(Accrue_Halo halo, int nentries, int boundary[])
{
    TRY(halo_check(halo));
    if (nentries < 0)
        return error_set(MPI_ERR_COUNT, "nentries is %d, which is negative", nentries);
    if (nentries > 0 && !boundary)
        return error_set(MPI_ERR_ARG, "boundary is NULL, but nentries is %d", nentries);
    for (int i = 0; i < nentries; i++)
        boundary[i] = 0;
    plan_mark_boundary(&halo->plan, nentries, boundary);
    return MPI_SUCCESS;
}

int Accrue_Halo_get_boundary(Accrue_Halo halo, int nentries, int boundary[])
{
    return halo_raise(halo, __func__, halo_get_boundary(halo, nentries, boundary));
}

int Accrue_Halo_free(Accrue_Halo *halo)
{
    if (!halo)
        return halo_raise(NULL, __func__, error_set(MPI_ERR_ARG, "halo is NULL"));
    Accrue_Halo old = *halo;
    const int code = halo_check_idle(old);
    if (code != MPI_SUCCESS)
        return halo_raise(old, __func__, code);
    plan_free(&old->plan);
    channel_release(old->channel);
    free(old);
    *halo = ACCRUE_HALO_NULL;
    return MPI_SUCCESS;
}

/* ---- Exchanging: every call is a case of Accrue_Halo_exchange ---- */

struct call {
    const char *name;
    int direction;
    int nfields;
    const Accrue_Field *fields; /* with `arrays` or `source`, the one that stands for all */
    enum { WHOLE_FIELDS, ONLY_ARRAYS, TWO_BUFFERS } form;
    void *const *arrays;
    const void *source;
    bool blocks;
    Accrue_Request *request;
};

static int field_check_buffers(const struct field *field, const struct call *call,
                               const struct schedule *schedule)
{
    static const char *const names[][2] = {
        [ACCRUE_TO_OWNERS] = {"sendbuf", "recvbuf"}, [ACCRUE_TO_GHOSTS] = {"ownerbuf", "ghostbuf"}};
    const bool reads = !bounds_are_empty(schedule->read),
               writes = !bounds_are_empty(schedule->written);
    if (call->form != TWO_BUFFERS)
        return buffer_check(field->into, call->form == ONLY_ARRAYS ? "" : "buf", field->layout,
                            reads || writes);
    TRY(buffer_check(field->into, names[call->direction][1], field->layout, writes));
    return buffer_check(field->from, names[call->direction][call->source == MPI_IN_PLACE],
                        field->layout, reads);
}

OUT_OF_LINE static int field_take_shifts(struct field *field, const Accrue_Field *given,
                                         Accrue_Halo halo)
{
    struct reducer sum;
    if (halo->plan.kind != PLAN_LISTS)
        return error_set(
            MPI_ERR_ARG,
            "shifts is not NULL, but only a halo from Accrue_Halo_create has lists to shift");
    const int code = reducer_init(&sum, MPI_SUM, given->entry, field->layout, false);
    if (code != MPI_SUCCESS)
        return error_set(code, "shifts cannot be added to entry: %s", Accrue_Last_error());
    field->add = sum.kernel;
    return MPI_SUCCESS;
}

/* What has been folded so far comes from lower ranks, and so goes on the left. Predefined ops
   commute. */
static int field_prepare_fold(struct exchange *exchange, struct field *field, MPI_Datatype entry)
{
    struct reducer *reducer = &field->reducers[ACTION_REDUCE];
    reducer->swapped = !reducer->kernel;
    if (reducer_has_mirror(reducer)) {
        field->reducers[ACTION_MIRROR] = *reducer;
        field->reducers[ACTION_MIRROR].kernel = reducer->kernel->mirror;
    } else {
        exchange->which = SCHEDULE_ANY_OP;
    }
    return reducer_init(&field->reducers[ACTION_STORE], MPI_REPLACE, entry, field->layout, false);
}

static int exchange_add_field(struct exchange *exchange, const struct call *call)
{
    Accrue_Halo halo = exchange->halo;
    const int f = exchange->nfields;
    const Accrue_Field *given = &call->fields[call->form == WHOLE_FIELDS ? f : 0];
    struct field *field = &exchange->fields[f];
    struct reducer *reducer = &field->reducers[ACTION_REDUCE];
    TRY(layout_get(given->entry, "entry", &field->layout));
    field->work_layout = field->layout;
    reducer->is_kept = false;
    exchange->nfields++;
    field->work = field->into = call->form == ONLY_ARRAYS ? call->arrays[f] : given->buf;
    field->sent = field->from = call->form == TWO_BUFFERS && call->source != MPI_IN_PLACE
                                    ? address_add(call->source, 0)
                                    : field->into;
    field->shifts = given->shifts;
    TRY(reducer_init(reducer, given->op, given->entry, field->layout,
                     halo->channel->settings.kernels == KERNELS_MPI));
    if (halo->plan.kind == PLAN_FOLD)
        TRY(field_prepare_fold(exchange, field, given->entry));
    if (unlikely(field->shifts))
        TRY(field_take_shifts(field, given, halo));
    TRY(field_check_buffers(field, call, &halo->plan.schedules[exchange->which]));
    return call->blocks && !host.is_threaded ? MPI_SUCCESS : reducer_keep(reducer);
}

/* Members of one array of structs may share an address, and differ in their types. */
static int fields_check_apart(const struct exchange *exchange)
{
    const struct schedule *schedule = &exchange->halo->plan.schedules[exchange->which];
    const struct field *fields = exchange->fields;
    for (int f = 1; f < exchange->nfields; f++)
        for (int other = 0; other < f; other++)
            if (fields[other].into == fields[f].into && fields[other].layout->size > 0 &&
                fields[f].layout->size > 0 &&
                fields[other].layout->true_lb == fields[f].layout->true_lb &&
                !bounds_are_empty(bounds_join(schedule->read, schedule->written)))
                return error_set(MPI_ERR_BUFFER, "fields[%d] and fields[%d] are both %p", other, f,
                                 (void *)fields[f].into);
    return MPI_SUCCESS;
}

static int exchange_fill(struct exchange *exchange, const struct call *call)
{
    exchange->which = call->direction == ACCRUE_TO_GHOSTS ? SCHEDULE_REVERSE : SCHEDULE_FORWARD;
    for (int f = 0; f < call->nfields; f++) {
        const int code = exchange_add_field(exchange, call);
        if (likely(code == MPI_SUCCESS))
            continue;
        if (call->form == WHOLE_FIELDS || (call->form == ONLY_ARRAYS && code == MPI_ERR_BUFFER))
            error_describe("fields[%d]%s%s", f, call->form == WHOLE_FIELDS ? "." : "",
                           Accrue_Last_error());
        return code;
    }
    return fields_check_apart(exchange);
}

static int call_check(const struct call *call, Accrue_Halo halo)
{
    TRY(unlikely(lifetime_has_ended()) ? lifetime_begin() : halo_check(halo));
    if (unlikely(call->direction != ACCRUE_TO_OWNERS && call->direction != ACCRUE_TO_GHOSTS))
        return error_set(MPI_ERR_ARG,
                         "direction is %d, but must be ACCRUE_TO_OWNERS or ACCRUE_TO_GHOSTS",
                         call->direction);
    if (unlikely(call->direction == ACCRUE_TO_GHOSTS && halo->plan.kind == PLAN_FOLD))
        return error_set(MPI_ERR_ARG,
                         "halo is a shared or grid halo, which has no owners to update from");
    if (unlikely(call->nfields < 0))
        return error_set(MPI_ERR_COUNT, "nfields is %d, which is negative", call->nfields);
    if (unlikely(call->nfields > 0 && (call->form == ONLY_ARRAYS ? !call->arrays : !call->fields)))
        return error_set(MPI_ERR_ARG, "fields is NULL, but nfields is %d", call->nfields);
    return call->blocks || call->request ? MPI_SUCCESS : error_set(MPI_ERR_ARG, "request is NULL");
}

static int call_run(const struct call *call, Accrue_Halo halo)
{
    int code = call_check(call, halo);
    if (unlikely(code != MPI_SUCCESS))
        return halo_raise(halo, call->name, code);
    halo_refresh(halo);
    struct exchange *exchange = exchange_create(halo, call->nfields);
    if (unlikely(!exchange))
        return halo_raise(halo, call->name, error_no_memory("an exchange"));
    if (likely((code = exchange_fill(exchange, call)) == MPI_SUCCESS))
        return exchange_launch(exchange, call->name, call->request);
    exchange_free(exchange);
    return halo_raise(halo, call->name, code);
}

int Accrue_Halo_exchange(int nfields, const Accrue_Field fields[], int direction, Accrue_Halo halo)
{
    return call_run(
        &(struct call){__func__, direction, nfields, fields, WHOLE_FIELDS, .blocks = true}, halo);
}

int Accrue_Halo_iexchange(int nfields, const Accrue_Field fields[], int direction, Accrue_Halo halo,
                          Accrue_Request *request)
{
    return call_run(
        &(struct call){__func__, direction, nfields, fields, WHOLE_FIELDS, .request = request},
        halo);
}

int Accrue_Halo_accumulate(const void *sendbuf, void *recvbuf, MPI_Datatype entry, MPI_Op op,
                           Accrue_Halo halo)
{
    const Accrue_Field field = {recvbuf, entry, op, NULL};
    return call_run(&(struct call){__func__, ACCRUE_TO_OWNERS, 1, &field, TWO_BUFFERS,
                                   .source = sendbuf, .blocks = true},
                    halo);
}

int Accrue_Halo_iaccumulate(const void *sendbuf, void *recvbuf, MPI_Datatype entry, MPI_Op op,
                            Accrue_Halo halo, Accrue_Request *request)
{
    const Accrue_Field field = {recvbuf, entry, op, NULL};
    return call_run(&(struct call){__func__, ACCRUE_TO_OWNERS, 1, &field, TWO_BUFFERS,
                                   .source = sendbuf, .request = request},
                    halo);
}

int Accrue_Halo_update(const void *ownerbuf, void *ghostbuf, MPI_Datatype entry, Accrue_Halo halo)
{
    const Accrue_Field field = {ghostbuf, entry, MPI_REPLACE, NULL};
    return call_run(&(struct call){__func__, ACCRUE_TO_GHOSTS, 1, &field, TWO_BUFFERS,
                                   .source = ownerbuf, .blocks = true},
                    halo);
}

int Accrue_Halo_iupdate(const void *ownerbuf, void *ghostbuf, MPI_Datatype entry, Accrue_Halo halo,
                        Accrue_Request *request)
{
    const Accrue_Field field = {ghostbuf, entry, MPI_REPLACE, NULL};
    return call_run(&(struct call){__func__, ACCRUE_TO_GHOSTS, 1, &field, TWO_BUFFERS,
                                   .source = ownerbuf, .request = request},
                    halo);
}

int Accrue_Halo_accumulate_fields(int nfields, void *const fields[], MPI_Datatype entry, MPI_Op op,
                                  Accrue_Halo halo)
{
    const Accrue_Field field = {NULL, entry, op, NULL};
    return call_run(&(struct call){__func__, ACCRUE_TO_OWNERS, nfields, &field, ONLY_ARRAYS, fields,
                                   .blocks = true},
                    halo);
}

int Accrue_Halo_iaccumulate_fields(int nfields, void *const fields[], MPI_Datatype entry, MPI_Op op,
                                   Accrue_Halo halo, Accrue_Request *request)
{
    const Accrue_Field field = {NULL, entry, op, NULL};
    return call_run(&(struct call){__func__, ACCRUE_TO_OWNERS, nfields, &field, ONLY_ARRAYS, fields,
                                   .request = request},
                    halo);
}
