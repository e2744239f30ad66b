/* The property test's model: element types with scalar loops for their ops, and random layouts. */
#include "elements.h"

#include <stdlib.h>
#include <string.h>

static uint64_t unsigned_combine(uint64_t in, uint64_t old, MPI_Op op)
{
    if (op == MPI_SUM)
        return in + old;
    if (op == MPI_PROD)
        return in * old;
    if (op == MPI_BXOR)
        return in ^ old;
    if (op == MPI_LXOR)
        return !in != !old;
    return op == MPI_MAX && old > in ? old : in;
}

#define DEFINE_UNSIGNED(name, type)                                                                \
    static void name(char *memory, uint64_t bits, MPI_Op op)                                       \
    {                                                                                              \
        type value;                                                                                \
        memcpy(&value, memory, sizeof value);                                                      \
        value = (type)unsigned_combine((type)bits, value, op);                                     \
        memcpy(memory, &value, sizeof value);                                                      \
    }

DEFINE_UNSIGNED(u8_apply, uint8_t)
DEFINE_UNSIGNED(u32_apply, uint32_t)
DEFINE_UNSIGNED(u64_apply, uint64_t)

/* Small whole numbers, whose sums are exact. */
static void double_apply(char *memory, uint64_t bits, MPI_Op op)
{
    double value = (double)(bits % 2001) - 1000, old;
    memcpy(&old, memory, sizeof old);
    if (op == MPI_SUM)
        value += old;
    else if (op == MPI_MIN && old < value)
        value = old;
    memcpy(memory, &value, sizeof value);
}

#define DEFINE_PAIR(name, type)                                                                    \
    static void name(char *memory, uint64_t bits, MPI_Op op)                                       \
    {                                                                                              \
        struct pair {                                                                              \
            type value;                                                                            \
            int index;                                                                             \
        } old, in = {(type)(bits % 5), (int)(bits >> 40)};                                         \
        memcpy(&old, memory, sizeof old);                                                          \
        if (op != MPI_REPLACE &&                                                                   \
            (in.value == old.value ? in.index > old.index                                          \
                                   : (in.value < old.value) == (op == MPI_MAXLOC)))                \
            return;                                                                                \
        memcpy(memory, &in.value, sizeof in.value);                                                \
        memcpy(memory + offsetof(struct pair, index), &in.index, sizeof in.index);                 \
    }

DEFINE_PAIR(short_int_apply, short)
DEFINE_PAIR(double_int_apply, double)

struct element element_draw(struct rng *rng)
{
    const struct element elements[] = {
        {"uint8", MPI_UINT8_T, 1, 4, {MPI_SUM, MPI_REPLACE, MPI_MAX, MPI_LXOR}, u8_apply},
        {"uint32", MPI_UINT32_T, 4, 4, {MPI_BXOR, MPI_REPLACE, MPI_MAX, MPI_SUM}, u32_apply},
        {"uint64", MPI_UINT64_T, 8, 4, {MPI_SUM, MPI_REPLACE, MPI_PROD, MPI_BXOR}, u64_apply},
        {"double", MPI_DOUBLE, 8, 3, {MPI_SUM, MPI_REPLACE, MPI_MIN}, double_apply},
        {"short, int", MPI_SHORT_INT, 8, 3, {MPI_MAXLOC, MPI_REPLACE, MPI_MINLOC}, short_int_apply},
        {"double, int", MPI_DOUBLE_INT, 16, 2, {MPI_MINLOC, MPI_REPLACE}, double_int_apply},
    };
    return elements[rng_between(rng, 0, LENGTH_OF(elements) - 1)];
}

static void blocks_shuffle(struct rng *rng, const struct pattern *pattern)
{
    for (int64_t i = pattern->blocks - 1; i > 0; i--) {
        int *a = &pattern->places[i * pattern->length];
        int *b = &pattern->places[rng_between(rng, 0, i) * pattern->length];
        for (int k = 0; k < pattern->length; k++) {
            const int place = a[k];
            a[k] = b[k];
            b[k] = place;
        }
    }
}

struct pattern pattern_draw(struct rng *rng, int blocks, int length)
{
    struct pattern pattern = {.blocks = blocks, .length = length, .size = blocks * length};
    pattern.kind = rng_one_in(rng, 3) ? PLAIN : (int)rng_between(rng, 0, PATTERN_KINDS - 1);
    pattern.gap = pattern.kind == PLAIN ? 0 : (int)rng_between(rng, 0, 2);
    pattern.extent = blocks * (length + pattern.gap);
    pattern.places = harness_alloc((size_t)pattern.size * sizeof(int));
    int gaps = 0;
    for (int i = 0; i < pattern.size; i++) {
        const int block = pattern.kind == REVERSED ? blocks - 1 - i / length : i / length;
        if (pattern.kind == RAGGED) {
            gaps += gaps < blocks * pattern.gap && rng_one_in(rng, length + 1);
            pattern.places[i] = i + gaps;
        } else {
            pattern.places[i] = block * (length + pattern.gap) + i % length;
        }
    }
    if (pattern.kind == SCATTERED)
        blocks_shuffle(rng, &pattern);
    return pattern;
}

static MPI_Datatype pattern_build(const struct pattern *pattern, MPI_Datatype basic)
{
    const int stride = pattern->length + pattern->gap;
    MPI_Datatype type;
    if (pattern->kind == PLAIN) {
        MPI_Type_contiguous(pattern->size, basic, &type);
    } else if (pattern->kind == STRIDED) {
        MPI_Type_vector(pattern->blocks, pattern->length, stride, basic, &type);
    } else if (pattern->kind == REVERSED) {
        MPI_Datatype backwards;
        MPI_Aint lb, extent;
        MPI_Type_get_extent(basic, &lb, &extent);
        const MPI_Aint start = pattern->places[0] * extent;
        MPI_Type_vector(pattern->blocks, pattern->length, -stride, basic, &backwards);
        MPI_Type_create_hindexed_block(1, 1, &start, backwards, &type);
        MPI_Type_free(&backwards);
    } else {
        MPI_Type_create_indexed_block(pattern->size, 1, pattern->places, basic, &type);
    }
    return type;
}

MPI_Datatype pattern_commit(const struct pattern *pattern, const struct element *element)
{
    MPI_Datatype built = pattern_build(pattern, element->type), type;
    MPI_Type_create_resized(built, 0, (MPI_Aint)pattern->extent * element->extent, &type);
    MPI_Type_free(&built);
    MPI_Type_commit(&type);
    return type;
}

void pattern_free(struct pattern *pattern)
{
    free(pattern->places);
}
