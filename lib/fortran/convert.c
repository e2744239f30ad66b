/* Fortran's buffers, statuses, indices and handles, as C sees them. */
#include "fortran/convert.h"

#include "util/base.h"

#include <pthread.h>
#include <stdlib.h>

struct constants constants[2];

void accrue_f08_report_constants(void);
void accrue_f08_report_f08_constants(void);

/* The first call fills both, in case there is no mpi_f08. */
void accrue_f08_note_constants(const CFI_cdesc_t *bottom, const CFI_cdesc_t *in_place,
                               const CFI_cdesc_t *status_ignore, const CFI_cdesc_t *statuses_ignore)
{
    constants[1] = (struct constants){bottom->base_addr, in_place->base_addr,
                                      status_ignore->base_addr, statuses_ignore->base_addr};
    if (!constants[0].bottom)
        constants[0] = constants[1];
}

__attribute__((constructor)) static void constants_load(void)
{
    accrue_f08_report_constants();
#ifdef HAVE_MPI_F08
    accrue_f08_report_f08_constants();
#endif
}

/* Slots never move, so that finding one takes no lock. */
enum { PAGE_SLOTS = 4096, PAGES = 4096 };
static struct slot *_Atomic pages[PAGES];
static int first_free, slot_count = 1;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

struct slot *slot_of(int handle)
{
    static _Thread_local struct slot nothing;
    struct slot *page =
        handle > 0 && handle / PAGE_SLOTS < PAGES ? pages[handle / PAGE_SLOTS] : NULL;
    return likely(page) ? &page[handle % PAGE_SLOTS] : &nothing;
}

static bool slot_take(int *handle)
{
    pthread_mutex_lock(&mutex);
    const int page = slot_count / PAGE_SLOTS;
    if (!first_free && page < PAGES && !pages[page])
        pages[page] = calloc(PAGE_SLOTS, sizeof(struct slot));
    *handle = first_free ? first_free : page < PAGES && pages[page] ? slot_count++ : 0;
    if (*handle) {
        first_free = first_free ? slot_of(first_free)->next_free : 0;
        slot_of(*handle)->next_free = -1;
    }
    pthread_mutex_unlock(&mutex);
    return *handle;
}

Accrue_Request *request_new(int *handle)
{
    return slot_take(handle) ? &slot_of(*handle)->request : NULL;
}

Accrue_Halo *halo_new(int *handle)
{
    return slot_take(handle) ? &slot_of(*handle)->halo : NULL;
}

void slot_settle(int *handle)
{
    struct slot *slot = slot_of(*handle);
    if (slot->request || slot->halo)
        return;
    if (slot->next_free < 0) { /* and not a stale copy of a handle */
        pthread_mutex_lock(&mutex);
        slot->next_free = first_free;
        first_free = *handle;
        pthread_mutex_unlock(&mutex);
    }
    *handle = 0;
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
