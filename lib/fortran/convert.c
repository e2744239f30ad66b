/* Fortran's buffers, statuses and indices, as C sees them. */
#include "fortran/convert.h"

#include "util/base.h"

#include <stdlib.h>

struct constants constants;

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

/* A negative value is kept, so that none wraps round to a valid one. */
static void indices_shift(int *restrict to, const int *restrict from, MPI_Count count, int first)
{
    for (MPI_Count i = 0; i < count; i++)
        to[i] = from[i] - (from[i] < 0 ? 0 : first);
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
    indices_shift(result, values, count, first);
    return result;
}

void indices_free(struct indices *copy)
{
    free(copy->allocated);
}
