/* The public calls that make, change and free a halo. */
#include "halo/halo.h"

#include "halo/constructors.h"
#include "host/lifetime.h"

#include <stdlib.h>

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
    return channel_open(comm, info, channel);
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
