/* Fortran's buffers, statuses and indices, as C sees them. */
#ifndef ACCRUE_FORTRAN_CONVERT_H
#define ACCRUE_FORTRAN_CONVERT_H

#include "data/view.h"

#include FORTRAN_BINDING_HEADER
#include <mpi.h>

#pragma GCC visibility push(hidden)

/* The addresses of mpi_f08's special constants. */
extern struct constants {
    const void *bottom, *in_place, *status_ignore, *statuses_ignore;
} constants;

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
    if (buffer->base_addr == constants.in_place)
        return MPI_IN_PLACE;
    if (buffer->base_addr == constants.bottom)
        return MPI_BOTTOM;
    return buffer_has_gaps(buffer) ? BUFFER_WITH_GAPS : buffer->base_addr;
}

/* type(MPI_Status) is laid out as C's in MPICH, Open MPI and the standard ABI, so only the two
   IGNORE constants need translating. */
static inline MPI_Status *status_f2c(MPI_Status *status)
{
    if (status == constants.status_ignore)
        return MPI_STATUS_IGNORE;
    return status == constants.statuses_ignore ? MPI_STATUSES_IGNORE : status;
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

static inline void ierror_set(int *ierror, int code)
{
    if (ierror)
        *ierror = code;
}

#pragma GCC visibility pop

#endif
