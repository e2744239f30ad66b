/* An MPI-3 shared window whose pages are known to exist. Collective, without the lock. */
#ifndef ACCRUE_TRANSPORT_WINDOW_H
#define ACCRUE_TRANSPORT_WINDOW_H

#include <mpi.h>
#include <stdint.h>

enum { SHARE_ALIGNMENT = 128 };

/* One process's part, as mapped here. */
struct share {
    uint64_t process;
    int64_t bytes;
    char *base;
};

struct shared_window {
    MPI_Win win;
    uint64_t id; /* the same in each member, and unique */
    int rank, size;
    struct share *shares;
};

/* `node` returns errors. Every rank gets MPI_ERR_NO_MEM if shared memory is short. */
int shared_window_create(MPI_Comm node, int64_t bytes, struct shared_window *window);
int shared_window_free(struct shared_window *window);

#endif
