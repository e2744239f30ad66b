/* MPI's epochs, on a window whose every call Accrue has taken. Without the lock. */
#ifndef ACCRUE_RMA_EPOCHS_H
#define ACCRUE_RMA_EPOCHS_H

#include "rma/takeover.h"
#include "rma/window.h"

#include <pthread.h>

struct epochs {
    int flavor; /* as the program asked for it */
    MPI_Group group;

    atomic_bool is_open;   /* to every target: after a fence, or under locks that need no taking */
    atomic_bool locks_all; /* MPI_Win_lock_all */
    atomic_int lock_count; /* MPI_Win_lock */
    atomic_int null_locks; /* the same, on MPI_PROC_NULL */
    pthread_mutex_t mutex; /* for taking one of lock_all's locks */

    int *started, started_count; /* the targets of MPI_Win_start; -1 without one */
    int posted_count;            /* the origins of MPI_Win_post; -1 without one */
    atomic_uchar targets[];      /* what gives access to each rank */
};

/* The first is NULL if there is no memory. */
struct epochs *epochs_create(const struct window *window, int flavor);
void epochs_free(struct epochs *epochs);

int epochs_admit_slowly(struct window *window, int target);

/* Before an access. */
static inline int epochs_admit(struct window *window, int target)
{
    return likely(atomic_load_explicit(&window->epochs->is_open, memory_order_relaxed))
               ? MPI_SUCCESS
               : epochs_admit_slowly(window, target);
}

int epochs_synchronise(struct window *window, const struct synchronisation *call);

#endif
