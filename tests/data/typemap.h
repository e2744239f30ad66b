/* Datatypes together with their type maps, written out value by value as the standard defines. */
#ifndef ACCRUE_TESTS_DATA_TYPEMAP_H
#define ACCRUE_TESTS_DATA_TYPEMAP_H

#include "harness/harness.h"

struct typemap {
    MPI_Datatype type; /* committed */
    int64_t extent;
    int64_t count;
    int64_t *places; /* of each 32-bit value */
};

enum constructor {
    CONTIGUOUS,
    VECTOR,
    HVECTOR,
    INDEXED,
    HINDEXED,
    INDEXED_BLOCK,
    HINDEXED_BLOCK,
    STRUCT,
    SUBARRAY,
    DARRAY,
    RESIZED,
    DUP,
    CONSTRUCTORS
};

/* A random type made by `outermost`, with up to `depth` more constructors inside it. Its values
   are MPI_INT32_T, and no two of any number of elements overlap. */
struct typemap typemap_random(struct rng *rng, enum constructor outermost, int depth);
void typemap_free(struct typemap *map);

/* Where value `index` of an array of the type lies. */
static inline int64_t typemap_place(const struct typemap *map, int64_t index)
{
    return index / map->count * map->extent + map->places[index % map->count];
}

/* Random bytes that hold `elements` of a type, with a margin, and a copy to keep a model in. */
struct array {
    char *memory, *model;
    int64_t bytes;
    int64_t origin; /* the buffer is memory + origin, which may lie outside */
};

struct array array_random(struct rng *rng, const struct typemap *map, int64_t elements);
char *array_buffer(const struct array *array);
uint32_t *array_model(const struct array *array, int64_t place);
void array_free(struct array *array);

#endif
