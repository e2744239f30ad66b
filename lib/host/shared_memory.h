/* Memory that the processes of a node share.
 *
 * It is a file in /dev/shm that loses its name as soon as all have mapped it. An MPI shared window
 * would tie the processes together until all of them free it, vanish in MPI_Finalize, use up
 * contexts, and abort or hang the job when one rank runs short of something. */
#ifndef ACCRUE_HOST_SHARED_MEMORY_H
#define ACCRUE_HOST_SHARED_MEMORY_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

/* One process's part, as mapped here. It starts on a page, and as zeros. */
struct share {
    uint64_t process;
    int64_t bytes;
    char *base;
};

struct shared_memory {
    uint64_t id; /* the same in each member, and unique */
    int rank, size;
    struct share *shares;
    size_t length;
};

/* Collective, without the lock. `node` returns errors. Every rank gets the same error, which is
   MPI_ERR_NO_MEM if shared memory is short. */
int shared_memory_create(MPI_Comm node, uint64_t process, int64_t bytes,
                         struct shared_memory *memory);

/* Local, at any time. The other processes keep their mappings. */
void shared_memory_free(struct shared_memory *memory);

#endif
