/* A halo is a plan and a channel. */
#ifndef ACCRUE_HALO_HALO_H
#define ACCRUE_HALO_HALO_H

#include "engine/channel.h"
#include "halo/plan.h"
#include "util/error.h"

#include <accrue.h>

struct Accrue_Halo_s {
    struct channel *channel;
    struct plan plan;
    atomic_int in_flight; /* exchanges */
};

/* Raises `code` on the halo's communicator, or on MPI_COMM_WORLD if there is no halo. */
int halo_raise(Accrue_Halo halo, const char *call, int code);

static inline int halo_check(Accrue_Halo halo)
{
    return halo ? MPI_SUCCESS : error_set(MPI_ERR_ARG, "halo is ACCRUE_HALO_NULL");
}

#endif
