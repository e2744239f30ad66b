/* The transport inside a node: an inbox for each process, in shared memory. */
#ifndef ACCRUE_TRANSPORT_SHM_H
#define ACCRUE_TRANSPORT_SHM_H

#include "transport/transport.h"

#include <mpi.h>

/* Links every pair in `node`. Collective, without the lock. */
int shm_link(MPI_Comm node);
void shm_stop(void);

/* NULL if the process is not linked. This process always is, memory permitting. */
struct peer *shm_peer(uint64_t process);

/* A packet where it lies. Its header is unchecked, and any process on the node could change it. */
struct sighting {
    const struct header *header;
    const char *payload;
    int64_t bytes;
};

/* Whether the next packet in the inbox that `peer` writes to is from `peer`, after waiting up to
   `spins` turns for there to be one. It stays there unless it is popped. `expected` is a guess at
   its length. */
bool shm_peek(const struct peer *peer, int spins, int64_t expected, struct sighting *next);
void shm_pop(const struct peer *peer, int64_t bytes);

bool shm_poll(void);
bool shm_listen(void);
void shm_stop_listening(void);

#endif
