/* A staging area holds a whole message for the host MPI. Called without the lock. */
#ifndef ACCRUE_P2P_STAGING_H
#define ACCRUE_P2P_STAGING_H

#include "p2p/host_mpi.h"
#include "util/error.h"

#include <stdint.h>

/* It must stay in place while open, since a small area lies inside it. */
struct staging {
    char *area;
    int64_t bytes;
    bool is_guarded; /* the host cannot write far past it */
    char small[256];
};

/* Every area has this much room past its length. */
enum { STAGING_SLACK = 8 };

int staging_reserve(struct staging *staging);
void staging_give_back(const struct staging *staging);

/* The length that a reserved area really has. */
int64_t staging_room(const struct staging *staging);

/* Closing is harmless after this. */
static inline void staging_init(struct staging *staging)
{
    staging->area = staging->small;
    staging->is_guarded = false;
}

/* A large area is reserved, but not touched. */
static inline int staging_open(struct staging *staging, int64_t bytes)
{
    staging->bytes = bytes;
    return bytes + STAGING_SLACK <= (int64_t)sizeof staging->small ? MPI_SUCCESS
                                                                   : staging_reserve(staging);
}

/* The same, for an area that the host MPI receives into. */
static inline int staging_open_guarded(struct staging *staging, int64_t bytes)
{
    return staging_open(staging, host.overruns ? max64(bytes, sizeof staging->small) : bytes);
}

static inline void staging_close(const struct staging *staging)
{
    if (staging->area != staging->small)
        staging_give_back(staging);
}

/* A guarded area that is always there, for a blocking call. NULL if threads could contend for it.
 */
enum { STANDING_BYTES = 8 * KIB };
char *staging_standing(void);

#endif
