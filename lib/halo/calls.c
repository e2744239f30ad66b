/* The public calls that exchange: they check their arguments and choose a schedule. */
#include "halo/exchange.h"

#include "host/lifetime.h"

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
