/* Fortran's buffers, statuses and indices, as C sees them. */
#include "fortran/convert.h"

#include "util/base.h"
#include "util/section.h"

#include <stdlib.h>

static struct {
    const void *bottom, *in_place, *status_ignore, *statuses_ignore;
} constants;

void accrue_f08_report_constants(void);

void accrue_f08_note_constants(const CFI_cdesc_t *bottom, const CFI_cdesc_t *in_place,
                               const CFI_cdesc_t *status_ignore, const CFI_cdesc_t *statuses_ignore)
{
    constants.bottom = bottom->base_addr;
    constants.in_place = in_place->base_addr;
    constants.status_ignore = status_ignore->base_addr;
    constants.statuses_ignore = statuses_ignore->base_addr;
}

__attribute__((constructor)) static void constants_load(void)
{
    accrue_f08_report_constants();
}

/* Unlike CFI_is_contiguous, takes scalars, empty arrays and axes of one element with any stride. */
static bool buffer_has_gaps(const CFI_cdesc_t *buffer)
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

void *buffer_f2c(const CFI_cdesc_t *buffer)
{
    if (buffer->base_addr == constants.in_place)
        return MPI_IN_PLACE;
    if (buffer->base_addr == constants.bottom)
        return MPI_BOTTOM;
    return buffer_has_gaps(buffer) ? SECTION_WITH_GAPS : buffer->base_addr;
}

MPI_Status *status_f2c(MPI_Status *status)
{
    if (status == constants.status_ignore)
        return MPI_STATUS_IGNORE;
    return status == constants.statuses_ignore ? MPI_STATUSES_IGNORE : status;
}

const int *indices_f2c(struct indices *copy, const int values[], MPI_Count count, int first)
{
    copy->allocated = NULL;
    if (!values || count <= 0)
        return NULL;
    int *result = copy->room;
    if (count > COUNT_OF(copy->room))
        result = copy->allocated = reallocarray(NULL, (size_t)count, sizeof(int));
    if (!result)
        return NULL;
    for (MPI_Count i = 0; i < count; i++)
        result[i] = values[i] < 0 ? values[i] : values[i] - first;
    return result;
}

void indices_free(struct indices *copy)
{
    free(copy->allocated);
}
