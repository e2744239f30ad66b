/* A directory turns a team's ranks into peers, for one choice of transport. */
#ifndef ACCRUE_ENGINE_DIRECTORY_H
#define ACCRUE_ENGINE_DIRECTORY_H

#include "engine/team.h"
#include "transport/transport.h"

struct directory {
    struct peer **peers; /* by rank; filled on first use, so most of its pages stay untouched */
    uint64_t *processes; /* by rank */
    enum transport_choice choice;

    /* UCX addresses are long and nearly alike, so only the bytes that differ are kept by rank. */
    size_t address_length, varying_count;
    char *address; /* the last one rebuilt */
    char *varies;  /* for each of its bytes, non-zero if ranks differ there */
    char *varying; /* varying_count bytes a rank */
};

/* Collective, without the lock. Links the ranks of each node, and starts UCX if it is needed. */
int directory_create(const struct team *team, enum transport_choice choice,
                     struct directory **directory);
void directory_free(struct directory *directory);

/* Finds and remembers a rank's peer. Never NULL. Under the lock. */
struct peer *directory_connect(struct directory *directory, int rank);

#endif
