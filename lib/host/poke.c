/* Pokes the host MPI by asking after a request that never completes. A probe on a private copy of
 * MPI_COMM_SELF would not do: MPICH answers that without making progress. */
#include "host/poke.h"

#include "util/error.h"

#include <stdatomic.h>
#include <stddef.h>

static _Atomic(MPI_Request) endless = MPI_REQUEST_NULL;

static int on_query(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    return MPI_SUCCESS;
}

static int on_free(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int on_cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

int poke_start(void)
{
    MPI_Request request;
    TRY_MPI(MPI_Grequest_start(on_query, on_free, on_cancel, NULL, &request));
    endless = request;
    return MPI_SUCCESS;
}

void poke_stop(void)
{
    MPI_Request request = atomic_exchange(&endless, MPI_REQUEST_NULL);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* MPI_Request_free would make progress */
}

void poke_host(void)
{
    int done;
    MPI_Request request = endless;
    if (request != MPI_REQUEST_NULL)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
}
