/* Fortran array sections with gaps. The binding passes a marker in place of such a buffer, so that
 * the call refuses it like any other bad argument. */
#ifndef ACCRUE_UTIL_SECTION_H
#define ACCRUE_UTIL_SECTION_H

#include "util/error.h"

/* No object's address, and neither MPI_BOTTOM nor MPI_IN_PLACE in any MPI. */
#define SECTION_WITH_GAPS ((void *)8)

static inline int section_check(const void *buffer, const char *name)
{
    if (buffer == SECTION_WITH_GAPS)
        return error_set(MPI_ERR_BUFFER,
                         "%s is an array section that is not contiguous; pass its first element "
                         "and a datatype with the same strides",
                         name);
    return MPI_SUCCESS;
}

#endif
