/* Takes a message of the host MPI's in pieces, by stepping between that MPI and UCX. */
#ifndef ACCRUE_P2P_UCX_HOOK_H
#define ACCRUE_P2P_UCX_HOOK_H

#include <stdbool.h>
#include <stdint.h>

struct tap {
    const char *area; /* the receive that names this buffer is the one to divert */

    /* Gets each piece instead of the area, whatever the message's length: on any thread, under
       MPI's lock, in any order, perhaps before the receive call returns. */
    void (*take)(struct tap *tap, int64_t offset, const char *data, int64_t bytes);

    bool diverted; /* UCX was given the receive */
};

/* Brackets the MPI call that posts the receive. If that MPI does not hand it to UCX on this thread,
   the tap gets nothing and the message lands in the area. */
#ifdef HAVE_UCX
void hook_set(struct tap *tap);
#else
static inline void hook_set(struct tap *tap)
{
    (void)tap;
}
#endif

#endif
