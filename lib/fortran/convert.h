/* Fortran's buffers, statuses and indices, as C sees them. */
#ifndef ACCRUE_FORTRAN_CONVERT_H
#define ACCRUE_FORTRAN_CONVERT_H

#include FORTRAN_BINDING_HEADER
#include <mpi.h>

#pragma GCC visibility push(hidden)

/* A buffer's address, MPI_BOTTOM, MPI_IN_PLACE or SECTION_WITH_GAPS. */
void *buffer_f2c(const CFI_cdesc_t *buffer);

/* type(MPI_Status) is laid out as C's in MPICH, Open MPI and the standard ABI, so only the two
   IGNORE constants need translating. */
MPI_Status *status_f2c(MPI_Status *status);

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
