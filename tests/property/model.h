/* The types, layouts and ops that random programs use, and what a message does, serially. */
#ifndef ACCRUE_TESTS_PROPERTY_MODEL_H
#define ACCRUE_TESTS_PROPERTY_MODEL_H

#include "harness/harness.h"

enum { PATTERN_MAX = 12 };

/* One entry of a datatype: where its elements lie, in the order sent. Units are elements. */
struct pattern {
    int elements, extent;
    int offsets[PATTERN_MAX];
};

/* An op on one predefined type. */
struct reduction {
    const char *name;
    MPI_Datatype element;
    int element_bytes;
    MPI_Op op;
    bool any_order; /* overlapping receives have one result */
    bool user;
    void (*apply)(const char *incoming, char *held); /* on one element */
};

/* Entries of a pattern, at a byte offset in a rank's memory. */
struct region {
    int64_t offset, entries;
    int pattern;
};

enum { PATTERNS = 6, PLAIN_PATTERN = 0, REDUCTIONS = 16 };

extern const struct pattern patterns[PATTERNS];
extern struct reduction reductions[REDUCTIONS];

void model_create(void);
void model_free(void);

MPI_Datatype model_datatype(int reduction, int pattern);
int64_t region_bytes(const struct region *region, int reduction);

/* Reduces the first `count` elements of `from`, in `source`, into those of `into`, in `target`. */
void model_deliver(int reduction, int64_t count, const char *source, const struct region *from,
                   char *target, const struct region *into);

/* Random bytes that are finite when read as aligned floats or doubles. */
void model_fill(struct rng *rng, char *memory, int64_t bytes);

#endif
