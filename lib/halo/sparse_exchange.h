/* The sparse exchange from which plans are worked out, and the tuples that it carries. */
#ifndef ACCRUE_HALO_SPARSE_EXCHANGE_H
#define ACCRUE_HALO_SPARSE_EXCHANGE_H

#include "engine/comm.h"
#include "util/error.h"

#include <stddef.h>
#include <stdint.h>

/* ---- Tuples: small records, which sort in linear time ---- */

/* Each user says what `key` and `value` mean. */
struct tuple {
    int64_t key;
    int32_t rank;
    int32_t value;
};

/* All zeros is empty. */
struct tuples {
    struct tuple *items;
    int64_t count, capacity;
};

enum tuple_field { TUPLE_KEY, TUPLE_RANK };

int tuples_reserve(struct tuples *tuples, int64_t capacity);
void tuples_free(struct tuples *tuples);

/* Stable. The field must not be negative. */
int tuples_sort(struct tuples *tuples, enum tuple_field field);

/* Keeps the first of each run of tuples with one rank. */
void tuples_keep_distinct_ranks(struct tuples *tuples);

static inline int tuples_add(struct tuples *tuples, int64_t key, int rank, int value)
{
    if (tuples->count == tuples->capacity)
        TRY(tuples_reserve(tuples, 2 * tuples->capacity + 16));
    tuples->items[tuples->count++] = (struct tuple){key, rank, value};
    return MPI_SUCCESS;
}

static inline int64_t tuple_get(const struct tuple *tuple, enum tuple_field field)
{
    return field == TUPLE_KEY ? tuple->key : tuple->rank;
}

/* Where the run of tuples that agree with tuple `first` in `field` ends. */
static inline int64_t tuples_run_end(const struct tuples *tuples, int64_t first,
                                     enum tuple_field field)
{
    const int64_t wanted = tuple_get(&tuples->items[first], field);
    int64_t end = first + 1;
    while (end < tuples->count && tuple_get(&tuples->items[end], field) == wanted)
        end++;
    return end;
}

/* The sparse exchange, in which nobody knows beforehand who will write to them.
 *
 * The calls are collective and run without the lock. Each takes the caller's error so far, and
 * gives every rank the same error. Memory follows what a rank sends and receives, never the number
 * of ranks. */

/* Items of one size, in parcels. A parcel is a tuple: its `value` items start at item `key`, and go
   to or came from its rank. No rank has two parcels. */
struct parcels {
    struct tuples labels;
    void *items;
};

/* `in` must be all zeros. Its parcels come in rank order, with their items end to end; free it
   even after an error. */
int sparse_exchange(const struct team *team, int code, const struct tuples *labels,
                    const void *items, size_t item_size, struct parcels *in);

/* Sends each tuple to its rank. They are replaced by those that came, whose rank is then the
   sender's: in rank order, and from one rank in the order that it added them. */
int sparse_exchange_tuples(const struct team *team, int code, struct tuples *tuples);

/* Adds a label for each run of `tuples` with one rank. */
int tuples_label_runs(const struct tuples *tuples, struct tuples *labels);

/* The rank that collects whatever is said about `key`. */
int sparse_home(const struct team *team, uint64_t key);

static inline int64_t parcels_count(const struct parcels *parcels)
{
    int64_t count = 0;
    for (int64_t i = 0; i < parcels->labels.count; i++)
        count += parcels->labels.items[i].value;
    return count;
}

void parcels_free(struct parcels *parcels);

#endif
