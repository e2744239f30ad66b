/* Fortran's buffers, statuses, indices and handles, as C sees them. */
#ifndef ACCRUE_FORTRAN_CONVERT_H
#define ACCRUE_FORTRAN_CONVERT_H

#include "data/view.h"

#include FORTRAN_BINDING_HEADER
#include <accrue.h>

#pragma GCC visibility push(hidden)

/* The addresses of the special constants, in mpif.h and in mpi_f08. */
extern struct constants {
    const void *bottom, *in_place, *status_ignore, *statuses_ignore;
} constants[2];

/* Unlike CFI_is_contiguous, takes scalars, empty arrays and axes of one element with any stride. */
static inline bool buffer_has_gaps(const CFI_cdesc_t *buffer)
{
    CFI_index_t dense_stride = (CFI_index_t)buffer->elem_len;
    bool gaps = false;
    for (int axis = 0; axis < buffer->rank; axis++) {
        const CFI_dim_t *dim = &buffer->dim[axis];
        if (dim->extent == 0)
            return false;
        gaps |= dim->extent > 1 && dim->sm != dense_stride;
        dense_stride *= dim->extent;
    }
    return gaps;
}

/* A buffer's address, MPI_BOTTOM, MPI_IN_PLACE or BUFFER_WITH_GAPS. */
static inline void *buffer_f2c(const CFI_cdesc_t *buffer)
{
    if (buffer->base_addr == constants[0].in_place || buffer->base_addr == constants[1].in_place)
        return MPI_IN_PLACE;
    if (buffer->base_addr == constants[0].bottom || buffer->base_addr == constants[1].bottom)
        return MPI_BOTTOM;
    return buffer_has_gaps(buffer) ? BUFFER_WITH_GAPS : buffer->base_addr;
}

/* Both kinds of status are laid out as C's in MPICH, Open MPI and the standard ABI, so only the two
   IGNORE constants need translating. */
static inline MPI_Status *status_f2c(MPI_Status *status)
{
    if (status == constants[0].status_ignore || status == constants[1].status_ignore)
        return MPI_STATUS_IGNORE;
    return status == constants[0].statuses_ignore || status == constants[1].statuses_ignore
               ? MPI_STATUSES_IGNORE
               : status;
}

/* A copy of some indices, counted from 0. Short ones take no allocation. */
struct indices {
    int *allocated;
    int room[512];
};

/* Subtracts `first` from each value. Gives NULL, which every call refuses where it needs the
   values, if there are none or there is no memory. */
const int *indices_f2c(struct indices *copy, const int values[], MPI_Count count, int first);
void indices_free(struct indices *copy);

/* Accrue's own handles are numbers of slots, and 0 is null. Any thread may use these. */
struct slot {
    Accrue_Request request;
    Accrue_Halo halo;
    int nsends, nrecvs; /* which say how long the offsets given to set_lists are */
    int next_free;
};

/* For a call that makes a handle. Without memory they give NULL, which the call refuses. */
Accrue_Request *request_new(int *handle);
Accrue_Halo *halo_new(int *handle);

/* One that holds nothing stands for any number that is not in use. */
struct slot *slot_of(int handle);

/* After a call that may have left the slot empty. */
void slot_settle(int *handle);

static inline Accrue_Halo halo_f2c(const int *handle)
{
    return slot_of(*handle)->halo;
}

static inline void ierror_set(int *ierror, int code)
{
    if (ierror)
        *ierror = code;
}

static inline void handle_set(int *handle, int *ierror, int code)
{
    slot_settle(handle);
    ierror_set(ierror, code);
}

#pragma GCC visibility pop

#endif
