/* Discovery: a sparse exchange in which nobody knows beforehand who will write to them.
 *
 * The calls are collective and run without the lock. Each takes the caller's error so far, and
 * gives every rank the same error. Memory follows what a rank sends and receives, never the number
 * of ranks. */
#ifndef ACCRUE_HALO_DISCOVERY_H
#define ACCRUE_HALO_DISCOVERY_H

#include "engine/team.h"
#include "halo/notes.h"

#include <stddef.h>

/* Items of one size, in parcels. A parcel is a note: its `value` items start at item `key`, and go
   to or came from its rank. No rank has two parcels. */
struct parcels {
    struct notes labels;
    void *items;
};

/* `in` must be all zeros. Its parcels come in rank order, with their items end to end; free it
   even after an error. */
int discovery_exchange(const struct team *team, int code, const struct notes *labels,
                       const void *items, size_t item_size, struct parcels *in);

/* Sends each note to its rank. They are replaced by those that came, whose rank is then the
   sender's: in rank order, and from one rank in the order that it added them. */
int discovery_exchange_notes(const struct team *team, int code, struct notes *notes);

/* Adds a label for each run of `notes` with one rank. */
int discovery_label_runs(const struct notes *notes, struct notes *labels);

/* The rank that collects whatever is said about `key`. */
int discovery_home(const struct team *team, uint64_t key);

void parcels_free(struct parcels *parcels);

#endif
