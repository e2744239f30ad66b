/* The property test's model: element types with scalar loops for their ops, and random layouts. */
#ifndef ACCRUE_TESTS_RMA_ELEMENTS_H
#define ACCRUE_TESTS_RMA_ELEMENTS_H

#include "harness/harness.h"

enum { ELEMENT_MAX = 16 };

struct element {
    const char *name;
    MPI_Datatype type;
    int extent, op_count;
    MPI_Op ops[6]; /* the first gives the same result in any order */

    /* Combines the value that `bits` stands for with memory, and leaves any padding alone. */
    void (*apply)(char *memory, uint64_t bits, MPI_Op op);
};

struct element element_draw(struct rng *rng);

/* A datatype of `blocks * length` elements, and where they lie, counted in elements. */
struct pattern {
    enum { PLAIN, STRIDED, REVERSED, SCATTERED, RAGGED, PATTERN_KINDS } kind;
    int blocks, length, gap;
    int size, extent; /* all places are below the extent */
    int *places;
};

/* The extent is at most three times the size. */
struct pattern pattern_draw(struct rng *rng, int blocks, int length);
MPI_Datatype pattern_commit(const struct pattern *pattern, const struct element *element);
void pattern_free(struct pattern *pattern);

#endif
