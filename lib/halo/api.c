/* The public halo calls: those that make, change and free a halo, and those that exchange. */
#include "halo/exchange.h"
#include "halo/plan.h"
#include "host/host.h"

#include <stdlib.h>

/* ---- Making, changing and freeing ---- */

/* What the four constructors do before and after making the plan. */
struct creation {
    struct channel *channel; /* NULL if the ranks cannot go on together */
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
    return true;
}

static int creation_agree(struct creation *creation, Accrue_Halo *result)
{
    Accrue_Halo halo = malloc(sizeof *halo);
    if (!halo && creation->code == MPI_SUCCESS)
        creation->code = error_no_memory("a halo");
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
    const struct ghosts given = {nghosts, ghosts, owner_ranks, owner_indices};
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

int Accrue_Halo_create_grid(int ndims, const int start[], const int sizes[], const int periods[],
                            int order, MPI_Info info, MPI_Comm comm, Accrue_Halo *halo)
{
    const struct grid grid = {ndims, start, sizes, periods, order};
    struct creation made;
    if (creation_begin(&made, info, comm, halo))
        made.code = plan_from_grid(&made.plan, made.channel->team, made.code, grid);
    return creation_end(&made, __func__, comm, halo);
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

static int halo_set_lists(Accrue_Halo halo, const struct side sides[SIDES])
{
    TRY(halo_check_idle(halo));
    if (halo->plan.kind != PLAN_LISTS)
        return error_set(MPI_ERR_ARG, "halo worked out its own lists; only those of a halo from "
                                      "Accrue_Halo_create can be replaced");
    return plan_set_lists(&halo->plan, sides);
}

int Accrue_Halo_set_lists(const int send_offsets[], const int send_indices[],
                          const int recv_offsets[], const int recv_indices[], Accrue_Halo halo)
{
    const struct side sides[SIDES] = {{.offsets = send_offsets, .indices = send_indices},
                                      {.offsets = recv_offsets, .indices = recv_indices}};
    return halo_raise(halo, __func__, halo_set_lists(halo, sides));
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

/* ---- Exchanging: check the arguments, and choose a schedule ---- */

enum direction { ACCUMULATE, UPDATE };

static const char *const BUFFER_NAMES[][2] = {
    [ACCUMULATE] = {"sendbuf", "recvbuf"}, [UPDATE] = {"ownerbuf", "ghostbuf"}};

static int operands_choose_schedule(struct operands *operands, Accrue_Halo halo, MPI_Datatype entry,
                                    MPI_Op op, enum direction direction)
{
    const bool prefer_mpi = halo->channel->settings.kernels == KERNELS_MPI;
    struct reducer *reducer = &operands->reducers[ACTION_REDUCE];
    TRY(reducer_init(reducer, op, entry, operands->layout, prefer_mpi));
    if (halo->plan.kind != PLAN_FOLD) {
        operands->schedule = direction == UPDATE ? SCHEDULE_REVERSE : SCHEDULE_FORWARD;
        return MPI_SUCCESS;
    }
    if (direction == UPDATE)
        return error_set(MPI_ERR_ARG, "halo is a shared or grid halo, which has no owners to "
                                      "update from");
    /* What has been folded so far comes from lower ranks, and so goes on the left. Predefined ops
       commute. */
    reducer->swapped = !reducer->kernel;
    operands->schedule = SCHEDULE_ANY_OP;
    if (reducer->kernel && !reducer->needs_mpi && reducer->kernel->mirror) {
        operands->schedule = SCHEDULE_MIRRORED;
        operands->reducers[ACTION_MIRROR] = *reducer;
        operands->reducers[ACTION_MIRROR].kernel = reducer->kernel->mirror;
    }
    return reducer_init(&operands->reducers[ACTION_STORE], MPI_REPLACE, entry, operands->layout,
                        prefer_mpi);
}

static int operands_check_buffers(const struct operands *operands, const struct schedule *schedule,
                                  enum direction direction)
{
    const char *const *names = BUFFER_NAMES[direction];
    const bool in_place = operands->from == operands->into;
    TRY(buffer_check(operands->into[0], names[1], operands->layout,
                     !bounds_are_empty(schedule->written)));
    return buffer_check(operands->from[0], names[in_place], operands->layout,
                        !bounds_are_empty(schedule->read));
}

static int operands_check_fields(const struct operands *operands, const struct schedule *schedule)
{
    const struct bounds used = bounds_join(schedule->read, schedule->written);
    void *const *fields = operands->into;
    if (operands->nfields < 0)
        return error_set(MPI_ERR_COUNT, "nfields is %d, which is negative", operands->nfields);
    if (operands->nfields > 0 && !fields)
        return error_set(MPI_ERR_ARG, "fields is NULL, but nfields is %d", operands->nfields);
    for (int f = 0; f < operands->nfields; f++) {
        if (buffer_check(fields[f], "", operands->layout, !bounds_are_empty(used)) != MPI_SUCCESS)
            return error_set(MPI_ERR_BUFFER, "fields[%d]%s", f, Accrue_Last_error());
        for (int other = 0; other < f && !bounds_are_empty(used); other++)
            if (fields[other] == fields[f])
                return error_set(MPI_ERR_BUFFER, "fields[%d] and fields[%d] are both %p", other, f,
                                 fields[f]);
    }
    return MPI_SUCCESS;
}

/* What tells the six calls apart, besides their arrays. */
struct call {
    const char *name;
    enum direction direction;
    bool has_fields, blocks;
    Accrue_Request *request;
};

static int call_check(const struct call *call, struct operands *operands, MPI_Datatype entry,
                      MPI_Op op, Accrue_Halo halo)
{
    TRY(operands_choose_schedule(operands, halo, entry, op, call->direction));
    const struct schedule *schedule = &halo->plan.schedules[operands->schedule];
    TRY(call->has_fields ? operands_check_fields(operands, schedule)
                         : operands_check_buffers(operands, schedule, call->direction));
    if (!call->blocks && !call->request)
        return error_set(MPI_ERR_ARG, "request is NULL");
    return call->blocks && !host.is_threaded ? MPI_SUCCESS
                                             : reducer_keep(&operands->reducers[ACTION_REDUCE]);
}

static int call_run(const struct call *call, int nfields, void *const from[], void *const into[],
                    MPI_Datatype entry, MPI_Op op, Accrue_Halo halo)
{
    struct operands operands;
    operands.nfields = nfields;
    operands.from = from;
    operands.into = into;
    int code = unlikely(lifetime_has_ended()) ? lifetime_begin() : halo_check(halo);
    if (code == MPI_SUCCESS)
        code = layout_get(entry, "entry", &operands.layout);
    if (unlikely(code != MPI_SUCCESS))
        return halo_raise(halo, call->name, code);
    code = call_check(call, &operands, entry, op, halo);
    if (unlikely(code != MPI_SUCCESS)) {
        layout_release(operands.layout);
        return halo_raise(halo, call->name, code);
    }
    return call->blocks ? exchange_run(halo, &operands, call->name)
                        : exchange_start(halo, &operands, call->name, call->request);
}

static int call_run_buffers(const struct call *call, const void *from, void *into,
                            MPI_Datatype entry, MPI_Op op, Accrue_Halo halo)
{
    void *const source = address_add(from, 0);
    return call_run(call, 1, from == MPI_IN_PLACE ? &into : &source, &into, entry, op, halo);
}

int Accrue_Halo_accumulate(const void *sendbuf, void *recvbuf, MPI_Datatype entry, MPI_Op op,
                           Accrue_Halo halo)
{
    const struct call call = {__func__, ACCUMULATE, .blocks = true};
    return call_run_buffers(&call, sendbuf, recvbuf, entry, op, halo);
}

int Accrue_Halo_update(const void *ownerbuf, void *ghostbuf, MPI_Datatype entry, Accrue_Halo halo)
{
    const struct call call = {__func__, UPDATE, .blocks = true};
    return call_run_buffers(&call, ownerbuf, ghostbuf, entry, MPI_REPLACE, halo);
}

int Accrue_Halo_accumulate_fields(int nfields, void *const fields[], MPI_Datatype entry, MPI_Op op,
                                  Accrue_Halo halo)
{
    const struct call call = {__func__, ACCUMULATE, .has_fields = true, .blocks = true};
    return call_run(&call, nfields, fields, fields, entry, op, halo);
}

int Accrue_Halo_iaccumulate(const void *sendbuf, void *recvbuf, MPI_Datatype entry, MPI_Op op,
                            Accrue_Halo halo, Accrue_Request *request)
{
    const struct call call = {__func__, ACCUMULATE, .request = request};
    return call_run_buffers(&call, sendbuf, recvbuf, entry, op, halo);
}

int Accrue_Halo_iupdate(const void *ownerbuf, void *ghostbuf, MPI_Datatype entry, Accrue_Halo halo,
                        Accrue_Request *request)
{
    const struct call call = {__func__, UPDATE, .request = request};
    return call_run_buffers(&call, ownerbuf, ghostbuf, entry, MPI_REPLACE, halo);
}

int Accrue_Halo_iaccumulate_fields(int nfields, void *const fields[], MPI_Datatype entry, MPI_Op op,
                                   Accrue_Halo halo, Accrue_Request *request)
{
    const struct call call = {__func__, ACCUMULATE, .has_fields = true, .request = request};
    return call_run(&call, nfields, fields, fields, entry, op, halo);
}
