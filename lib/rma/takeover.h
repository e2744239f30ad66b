/* What libaccrue exports for libaccrue_pmpi, and for nobody else. The two are built together. */
#ifndef ACCRUE_RMA_TAKEOVER_H
#define ACCRUE_RMA_TAKEOVER_H

#include "rma/access.h"

/* One of MPI's calls. Those up to SYNC_UNLOCK have a target. */
struct synchronisation {
    enum {
        SYNC_FLUSH,
        SYNC_FLUSH_LOCAL,
        SYNC_LOCK,
        SYNC_UNLOCK,
        SYNC_FLUSH_ALL,
        SYNC_FLUSH_LOCAL_ALL,
        SYNC_LOCK_ALL,
        SYNC_UNLOCK_ALL,
        SYNC_POST,
        SYNC_START,
        SYNC_COMPLETE,
        SYNC_WAIT,
        SYNC_TEST,
        SYNC_FENCE,
        SYNC_MEMORY
    } kind;
    int target, assertions, lock_type;
    MPI_Group group;
    int *flag;
};

#pragma GCC visibility push(default)

/* After MPI_Init, so that Accrue outlasts the program's own clean-up in MPI_Finalize. */
void accrue_takeover_begin(void);

/* Both are collective, and all ranks do the same. The first is false if it has made no window. The
   second is for one that MPI has just made. */
bool accrue_takeover_allocate(MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm,
                              void *baseptr, MPI_Win *win);
void accrue_takeover_offer(MPI_Win win, MPI_Comm comm);

/* The rest give this, and do nothing, for a window that was not taken. They raise their errors. */
enum { NOT_TAKEN = -1 };

/* `request` is NULL unless the call has one. */
int accrue_takeover_access(MPI_Win win, const char *name, const struct access *access,
                           MPI_Request *request);
int accrue_takeover_synchronise(MPI_Win win, const char *name, const struct synchronisation *call);

/* These two are only for what MPI would answer wrongly: a window that Accrue allocated. */
int accrue_takeover_get_flavor(MPI_Win win, void *value, int *flag);
int accrue_takeover_shared_query(MPI_Win win, int rank, MPI_Aint *size, MPI_Aint *unit,
                                 void *baseptr);

#pragma GCC visibility pop

#endif
