/* The serial model: scalar loops that share nothing with the library or the host MPI. */
#include "model.h"

#include <complex.h>
#include <string.h>

const struct pattern patterns[PATTERNS] = {
    {1, 1, {0}},    {3, 3, {0, 1, 2}}, {1, 2, {0}},
    {2, 2, {1, 0}}, {3, 5, {4, 0, 2}}, {12, 16, {0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13}},
};

struct reduction reductions[REDUCTIONS];
static MPI_Datatype datatypes[REDUCTIONS][PATTERNS];

struct located {
    int value, index;
};

#define SCALAR(name, type, formula)                                                                \
    static void name(const char *incoming, char *held)                                             \
    {                                                                                              \
        type a;                                                                                    \
        type b;                                                                                    \
        memcpy(&a, incoming, sizeof a);                                                            \
        memcpy(&b, held, sizeof b);                                                                \
        b = (formula);                                                                             \
        memcpy(held, &b, sizeof b);                                                                \
    }

SCALAR(sum_u8, uint8_t, (uint8_t)(a + b))
SCALAR(min_i16, int16_t, a < b ? a : b)
SCALAR(max_u32, uint32_t, a > b ? a : b)
SCALAR(prod_u32, uint32_t, (a * b))
SCALAR(land_i32, int32_t, (a && b))
SCALAR(sum_u64, uint64_t, a + b)
SCALAR(xor_u64, uint64_t, a ^ b)
SCALAR(sum_float, float, a + b)
SCALAR(sum_double, double, a + b)
SCALAR(max_double, double, a > b ? a : b)
SCALAR(sum_complex, double complex, a + b)
SCALAR(maxloc_int, struct located,
       a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b)
SCALAR(replace_u8, uint8_t, a)
SCALAR(replace_u64, uint64_t, a)
SCALAR(twist_u32, uint32_t, 3 * a - b)
SCALAR(blend_u64, uint64_t, a + b + a * b)

/* A user op is handed whole entries in the receiver's layout, and the receiver's own handle. */
/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void user_op(void *in, void *inout, int *entries, MPI_Datatype *type)
{
    for (int r = 0; r < REDUCTIONS; r++) {
        for (int p = 0; p < PATTERNS && reductions[r].user; p++) {
            if (datatypes[r][p] == *type) {
                const struct region region = {.entries = *entries, .pattern = p};
                model_deliver(r, (int64_t)*entries * patterns[p].elements, in, &region, inout,
                              &region);
                return;
            }
        }
    }
    FAIL("a user op was given a datatype that is not the user's");
}

static MPI_Datatype datatype_create(const struct reduction *reduction,
                                    const struct pattern *pattern)
{
    MPI_Datatype blocks = MPI_DATATYPE_NULL;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(pattern->elements, 1, pattern->offsets, reduction->element,
                                  &blocks);
    MPI_Type_create_resized(blocks, 0, (MPI_Aint)pattern->extent * reduction->element_bytes, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&blocks);
    return type;
}

void model_create(void)
{
    MPI_Op twist = MPI_OP_NULL;
    MPI_Op blend = MPI_OP_NULL;
    MPI_Op_create(user_op, 0, &twist);
    MPI_Op_create(user_op, 1, &blend);
#define ROW(apply, element, bytes, op, any_order)                                                  \
    {                                                                                              \
#apply, element, bytes, op, any_order, (op) == twist || (op) == blend, apply               \
    }
    const struct reduction rows[REDUCTIONS] = {
        ROW(sum_u8, MPI_UINT8_T, 1, MPI_SUM, true),
        ROW(min_i16, MPI_INT16_T, 2, MPI_MIN, true),
        ROW(max_u32, MPI_UINT32_T, 4, MPI_MAX, true),
        ROW(prod_u32, MPI_UINT32_T, 4, MPI_PROD, true),
        ROW(land_i32, MPI_INT32_T, 4, MPI_LAND, true),
        ROW(sum_u64, MPI_UINT64_T, 8, MPI_SUM, true),
        ROW(xor_u64, MPI_UINT64_T, 8, MPI_BXOR, true),
        ROW(sum_float, MPI_FLOAT, 4, MPI_SUM, false),
        ROW(sum_double, MPI_DOUBLE, 8, MPI_SUM, false),
        ROW(max_double, MPI_DOUBLE, 8, MPI_MAX, true),
        ROW(sum_complex, MPI_C_DOUBLE_COMPLEX, 16, MPI_SUM, false),
        ROW(maxloc_int, MPI_2INT, 8, MPI_MAXLOC, true),
        ROW(replace_u8, MPI_BYTE, 1, MPI_REPLACE, false),
        ROW(replace_u64, MPI_UINT64_T, 8, MPI_REPLACE, false),
        ROW(twist_u32, MPI_UINT32_T, 4, twist, false),
        ROW(blend_u64, MPI_UINT64_T, 8, blend, true),
    };
#undef ROW
    for (int r = 0; r < REDUCTIONS; r++) {
        reductions[r] = rows[r];
        for (int p = 0; p < PATTERNS; p++)
            datatypes[r][p] =
                p == PLAIN_PATTERN ? rows[r].element : datatype_create(&rows[r], &patterns[p]);
    }
}

void model_free(void)
{
    for (int r = 0; r < REDUCTIONS; r++) {
        for (int p = PLAIN_PATTERN + 1; p < PATTERNS; p++)
            MPI_Type_free(&datatypes[r][p]);
        if (reductions[r].user)
            MPI_Op_free(&reductions[r].op);
    }
}

MPI_Datatype model_datatype(int reduction, int pattern)
{
    return datatypes[reduction][pattern];
}

int64_t region_bytes(const struct region *region, int reduction)
{
    return region->entries * patterns[region->pattern].extent * reductions[reduction].element_bytes;
}

struct walk {
    const struct pattern *pattern;
    int64_t entry_start;
    int element;
};

/* The position of the next element. */
static int64_t walk_next(struct walk *walk)
{
    const int64_t position = walk->entry_start + walk->pattern->offsets[walk->element];
    if (++walk->element == walk->pattern->elements) {
        walk->element = 0;
        walk->entry_start += walk->pattern->extent;
    }
    return position;
}

void model_deliver(int reduction, int64_t count, const char *source, const struct region *from,
                   char *target, const struct region *into)
{
    const struct reduction *row = &reductions[reduction];
    struct walk reader = {.pattern = &patterns[from->pattern]};
    struct walk writer = {.pattern = &patterns[into->pattern]};
    for (int64_t i = 0; i < count; i++)
        row->apply(source + from->offset + walk_next(&reader) * row->element_bytes,
                   target + into->offset + walk_next(&writer) * row->element_bytes);
}

void model_fill(struct rng *rng, char *memory, int64_t bytes)
{
    const uint64_t top_exponent_bits = UINT64_C(0x4000000040000000);
    for (int64_t at = 0; at + 8 <= bytes; at += 8) {
        const uint64_t bits = rng_next(rng) & ~top_exponent_bits;
        memcpy(memory + at, &bits, sizeof bits);
    }
}
