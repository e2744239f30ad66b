/* Accrue_Comm_dup: a duplicate communicator with a channel attached. */
#include "engine/channel.h"

#include <accrue.h>

static int attach(MPI_Comm comm, struct channel *channel, MPI_Comm *newcomm)
{
    MPI_Comm duplicate = MPI_COMM_NULL;
    struct communicator *communicator = NULL;
    TRY_MPI(MPI_Comm_dup(comm, &duplicate));
    if (duplicate == MPI_COMM_NULL) /* see host.forgets_errors */
        return error_set(MPI_ERR_OTHER, "MPI_Comm_dup failed");
    channel->is_communicator = true;
    const int code = team_agree(channel->team, newcomm ? communicator_get(duplicate, &communicator)
                                                       : error_set(MPI_ERR_ARG, "newcomm is NULL"));
    if (code != MPI_SUCCESS) {
        MPI_Comm_free(&duplicate);
        return code;
    }
    communicator->channel = channel;
    *newcomm = duplicate;
    return MPI_SUCCESS;
}

/* The channel is opened on the parent, so that all its duplicates share one team. */
int Accrue_Comm_dup(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
{
    struct channel *channel = NULL;
    int code = channel_open(comm, info, &channel);
    if (code == MPI_SUCCESS && (code = attach(comm, channel, newcomm)) != MPI_SUCCESS)
        channel_release(channel);
    return error_raise(comm, __func__, code);
}
