/* A team is a communicator's processes and the ways to reach them. */
#include "engine/team.h"

#include "engine/directory.h"
#include "engine/engine.h"
#include "host/lifetime.h"

#include <accrue.h>
#include <stdlib.h>

/* Not MPI_Comm_dup, which would run the user's attribute callbacks. */
static int make_private(const struct communicator *communicator, MPI_Comm *private)
{
    *private = MPI_COMM_NULL;
    if (communicator->is_inter) {
        TRY_MPI(MPI_Intercomm_merge(communicator->handle, 0, private));
    } else {
        MPI_Group group;
        TRY_MPI(MPI_Comm_group(communicator->handle, &group));
        const int code = CHECK_MPI(MPI_Comm_create(communicator->handle, group, private));
        MPI_Group_free(&group);
        TRY(code);
    }
    if (*private == MPI_COMM_NULL) /* see host.forgets_errors */
        return error_set(MPI_ERR_OTHER, "MPI could not make a private communicator");
    return CHECK_MPI(MPI_Comm_set_errhandler(*private, MPI_ERRORS_RETURN));
}

/* The first thing that ranks say to each other, so that it can mean the same in every version. */
static int check_versions(MPI_Comm comm)
{
    enum { RADIX = 1000 };
    const int mine =
        (ACCRUE_VERSION_MAJOR * RADIX + ACCRUE_VERSION_MINOR) * RADIX + ACCRUE_VERSION_PATCH;
    int extremes[] = {mine, -mine};
    TRY(collective_allreduce(extremes, 2, MPI_INT, MPI_MAX, comm));
    const int high = extremes[0];
    const int low = -extremes[1];
    if (high == low)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_OTHER, "ranks run different versions of Accrue: %d.%d.%d and %d.%d.%d",
                     low / RADIX / RADIX, low / RADIX % RADIX, low % RADIX, high / RADIX / RADIX,
                     high / RADIX % RADIX, high % RADIX);
}

static int team_fill(const struct communicator *communicator, struct team *team)
{
    static atomic_uint_least64_t teams_made;
    int local_rank;
    TRY_MPI(MPI_Comm_rank(team->comm, &team->rank));
    TRY_MPI(MPI_Comm_size(team->comm, &team->size));
    TRY_MPI(MPI_Comm_rank(communicator->handle, &local_rank));
    if (team->rank == local_rank) /* a merge keeps each group in order, and this one came first */
        team->first_peer = team->size - communicator->peer_count;
    team->references = 1;
    team->next_channel = this_process + (++teams_made << 32);
    return collective_broadcast(&team->next_channel, sizeof team->next_channel, 0, team->comm);
}

int team_get(struct communicator *communicator, struct team **team)
{
    if (!communicator->team) {
        MPI_Comm comm;
        TRY(make_private(communicator, &comm));
        struct team *made = calloc(1, sizeof *made);
        int code = check_versions(comm);
        if (code == MPI_SUCCESS)
            code = collective_agree(made ? engine_start() : error_no_memory("a team"), comm);
        if (code == MPI_SUCCESS) {
            made->comm = comm;
            code = team_fill(communicator, made);
        }
        if (code != MPI_SUCCESS) {
            free(made);
            MPI_Comm_free(&comm);
            return code;
        }
        communicator->team = made;
    }
    *team = communicator->team;
    return MPI_SUCCESS;
}

void team_retain(struct team *team)
{
    atomic_fetch_add(&team->references, 1);
}

void team_release(struct team *team)
{
    if (atomic_fetch_sub(&team->references, 1) != 1)
        return;
    for (int i = 0; i < TRANSPORT_CHOICES; i++)
        directory_free(team->directories[i]);
    if (host_is_running())
        MPI_Comm_free(&team->comm);
    free(team);
}
