/* The layouts of predefined datatypes: what each holds, and which ops MPI defines for it. */
#include "data/datatype.h"
#include "util/error.h"
#include "util/list.h"

#include <float.h>
#include <limits.h>
#include <pthread.h>

/* ---- The named types, each with its family; the most used first ---- */

#define ROW(type, family)                                                                          \
    {                                                                                              \
        type, FAMILY_##family, #type                                                               \
    }

const struct basic_row basic_rows[] = {
    ROW(MPI_DOUBLE, REAL),
    ROW(MPI_FLOAT, REAL),
    ROW(MPI_INT, SIGNED),
    ROW(MPI_LONG, SIGNED),
    ROW(MPI_DOUBLE_PRECISION, FORTRAN_REAL),
    ROW(MPI_REAL, FORTRAN_REAL),
    ROW(MPI_INTEGER, FORTRAN_INTEGER),
    ROW(MPI_BYTE, BYTE),
    ROW(MPI_LONG_LONG, SIGNED),
    ROW(MPI_INT64_T, SIGNED),
    ROW(MPI_INT32_T, SIGNED),
    ROW(MPI_INT16_T, SIGNED),
    ROW(MPI_INT8_T, SIGNED),
    ROW(MPI_SHORT, SIGNED),
    ROW(MPI_SIGNED_CHAR, SIGNED),
    ROW(MPI_UINT64_T, UNSIGNED),
    ROW(MPI_UINT32_T, UNSIGNED),
    ROW(MPI_UINT16_T, UNSIGNED),
    ROW(MPI_UINT8_T, UNSIGNED),
    ROW(MPI_UNSIGNED_LONG_LONG, UNSIGNED),
    ROW(MPI_UNSIGNED_LONG, UNSIGNED),
    ROW(MPI_UNSIGNED, UNSIGNED),
    ROW(MPI_UNSIGNED_SHORT, UNSIGNED),
    ROW(MPI_UNSIGNED_CHAR, UNSIGNED),
    ROW(MPI_AINT, FORTRAN_INTEGER),
    ROW(MPI_OFFSET, FORTRAN_INTEGER),
    ROW(MPI_COUNT, FORTRAN_INTEGER),
    ROW(MPI_LONG_DOUBLE, REAL),
    ROW(MPI_C_DOUBLE_COMPLEX, COMPLEX),
    ROW(MPI_C_FLOAT_COMPLEX, COMPLEX),
    ROW(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX),
    ROW(MPI_CXX_DOUBLE_COMPLEX, COMPLEX),
    ROW(MPI_CXX_FLOAT_COMPLEX, COMPLEX),
    ROW(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX),
    ROW(MPI_DOUBLE_COMPLEX, FORTRAN_COMPLEX),
    ROW(MPI_COMPLEX, FORTRAN_COMPLEX),
    ROW(MPI_C_BOOL, LOGICAL),
    ROW(MPI_CXX_BOOL, LOGICAL),
    ROW(MPI_LOGICAL, LOGICAL),
    ROW(MPI_FLOAT_INT, REAL_AND_INT),
    ROW(MPI_DOUBLE_INT, REAL_AND_INT),
    ROW(MPI_LONG_DOUBLE_INT, REAL_AND_INT),
    ROW(MPI_SHORT_INT, INTEGER_AND_INT),
    ROW(MPI_2INT, INTEGER_AND_INT),
    ROW(MPI_LONG_INT, INTEGER_AND_INT),
    ROW(MPI_2REAL, TWO_REALS),
    ROW(MPI_2DOUBLE_PRECISION, TWO_REALS),
    ROW(MPI_2INTEGER, TWO_INTEGERS),
    ROW(MPI_WCHAR, OPAQUE),
    ROW(MPI_CHARACTER, OPAQUE),
    ROW(MPI_PACKED, OPAQUE),
    {MPI_CHAR, CHAR_MIN < 0 ? FAMILY_SIGNED : FAMILY_UNSIGNED, "MPI_CHAR"},
/* Optional: an MPI leaves them out, or makes them MPI_DATATYPE_NULL. */
#ifdef MPI_REAL4
    ROW(MPI_REAL4, FORTRAN_REAL),
#endif
#ifdef MPI_REAL8
    ROW(MPI_REAL8, FORTRAN_REAL),
#endif
#ifdef MPI_REAL16
    ROW(MPI_REAL16, FORTRAN_REAL),
#endif
#ifdef MPI_COMPLEX8
    ROW(MPI_COMPLEX8, FORTRAN_COMPLEX),
#endif
#ifdef MPI_COMPLEX16
    ROW(MPI_COMPLEX16, FORTRAN_COMPLEX),
#endif
#ifdef MPI_COMPLEX32
    ROW(MPI_COMPLEX32, FORTRAN_COMPLEX),
#endif
#ifdef MPI_INTEGER1
    ROW(MPI_INTEGER1, FORTRAN_INTEGER),
#endif
#ifdef MPI_INTEGER2
    ROW(MPI_INTEGER2, FORTRAN_INTEGER),
#endif
#ifdef MPI_INTEGER4
    ROW(MPI_INTEGER4, FORTRAN_INTEGER),
#endif
#ifdef MPI_INTEGER8
    ROW(MPI_INTEGER8, FORTRAN_INTEGER),
#endif
#ifdef MPI_INTEGER16
    ROW(MPI_INTEGER16, FORTRAN_INTEGER),
#endif
#ifdef MPI_LOGICAL1
    ROW(MPI_LOGICAL1, LOGICAL),
#endif
#ifdef MPI_LOGICAL2
    ROW(MPI_LOGICAL2, LOGICAL),
#endif
#ifdef MPI_LOGICAL4
    ROW(MPI_LOGICAL4, LOGICAL),
#endif
#ifdef MPI_LOGICAL8
    ROW(MPI_LOGICAL8, LOGICAL),
#endif
};

const int basic_row_count = COUNT_OF(basic_rows);

/* ---- Their layouts ---- */

struct basic {
    struct layout layout;
    const char *name;
    struct shape shape, block, halves[2];
    MPI_Aint starts[3];
};

enum { BASICS_MAX = 256 };

/* Entries never change once they are counted. */
static struct basic basics[BASICS_MAX];
static atomic_int basic_count;
static pthread_mutex_t basics_mutex = PTHREAD_MUTEX_INITIALIZER;

enum {
    FIELD_OPS = 1 << OP_SUM | 1 << OP_PROD,
    REAL_OPS = FIELD_OPS | 1 << OP_MAX | 1 << OP_MIN,
    LOGICAL_OPS = 1 << OP_LAND | 1 << OP_LOR | 1 << OP_LXOR,
    BIT_OPS = 1 << OP_BAND | 1 << OP_BOR | 1 << OP_BXOR,
    PAIR_OPS = 1 << OP_MAXLOC | 1 << OP_MINLOC,
};

static const unsigned family_ops[FAMILY_COUNT] = {
    [FAMILY_SIGNED] = REAL_OPS | LOGICAL_OPS | BIT_OPS,
    [FAMILY_UNSIGNED] = REAL_OPS | LOGICAL_OPS | BIT_OPS,
    [FAMILY_FORTRAN_INTEGER] = REAL_OPS | BIT_OPS,
    [FAMILY_LOGICAL] = LOGICAL_OPS,
    [FAMILY_BYTE] = BIT_OPS,
    [FAMILY_REAL] = REAL_OPS,
    [FAMILY_COMPLEX] = FIELD_OPS,
    [FAMILY_FORTRAN_REAL] = REAL_OPS,
    [FAMILY_FORTRAN_COMPLEX] = FIELD_OPS,
    [FAMILY_REAL_AND_INT] = PAIR_OPS,
    [FAMILY_INTEGER_AND_INT] = PAIR_OPS,
    [FAMILY_TWO_REALS] = PAIR_OPS,
    [FAMILY_TWO_INTEGERS] = PAIR_OPS,
};

/* `values` are for 1, 2, 4, 8 and 16 bytes. Sizes come from MPI, as Fortran's vary. */
static enum value value_by_size(int64_t size, const enum value values[5])
{
    for (int i = 0; i < 5; i++)
        if (size == 1 << i)
            return values[i];
    return VALUE_OPAQUE;
}

static enum value real_value(int64_t size, bool is_fortran)
{
    if (size == sizeof(float))
        return VALUE_FLOAT;
    if (size == sizeof(double))
        return VALUE_DOUBLE;
    if (is_fortran && size == 16 && LDBL_MANT_DIG != 113)
        return VALUE_QUAD;
    return size == sizeof(long double) ? VALUE_LONG_DOUBLE : VALUE_OPAQUE;
}

static enum value family_value(enum family family, int64_t size)
{
    static const enum value signs[] = {VALUE_I8, VALUE_I16, VALUE_I32, VALUE_I64, VALUE_I128};
    static const enum value unsigns[5] = {VALUE_U8, VALUE_U16, VALUE_U32, VALUE_U64};
    static const enum value complexes[VALUE_COUNT] = {[VALUE_FLOAT] = VALUE_FLOAT_COMPLEX,
                                                      [VALUE_DOUBLE] = VALUE_DOUBLE_COMPLEX,
                                                      [VALUE_LONG_DOUBLE] =
                                                          VALUE_LONG_DOUBLE_COMPLEX,
                                                      [VALUE_QUAD] = VALUE_QUAD_COMPLEX};
    static const enum value with_int[VALUE_COUNT] = {
        [VALUE_I16] = VALUE_SHORT_INT,     [VALUE_I32] = VALUE_INT_INT,
        [VALUE_I64] = VALUE_LONG_INT,      [VALUE_FLOAT] = VALUE_FLOAT_INT,
        [VALUE_DOUBLE] = VALUE_DOUBLE_INT, [VALUE_LONG_DOUBLE] = VALUE_LONG_DOUBLE_INT};
    static const enum value twice[VALUE_COUNT] = {[VALUE_I32] = VALUE_INT_INT,
                                                  [VALUE_I64] = VALUE_I64_I64,
                                                  [VALUE_FLOAT] = VALUE_FLOAT_FLOAT,
                                                  [VALUE_DOUBLE] = VALUE_DOUBLE_DOUBLE};
    switch (family) {
    case FAMILY_SIGNED:
    case FAMILY_FORTRAN_INTEGER:
        return value_by_size(size, signs);
    case FAMILY_UNSIGNED:
    case FAMILY_LOGICAL:
    case FAMILY_BYTE:
        return value_by_size(size, unsigns);
    case FAMILY_REAL:
    case FAMILY_FORTRAN_REAL:
        return real_value(size, family == FAMILY_FORTRAN_REAL);
    case FAMILY_COMPLEX:
    case FAMILY_FORTRAN_COMPLEX:
        return complexes[real_value(size / 2, family == FAMILY_FORTRAN_COMPLEX)];
    case FAMILY_REAL_AND_INT:
        return with_int[real_value(size - (int64_t)sizeof(int), false)];
    case FAMILY_INTEGER_AND_INT:
        return with_int[value_by_size(size - (int64_t)sizeof(int), signs)];
    case FAMILY_TWO_REALS:
        return twice[real_value(size / 2, true)];
    case FAMILY_TWO_INTEGERS:
        return twice[value_by_size(size / 2, signs)];
    default:
        return VALUE_OPAQUE;
    }
}

/* A pair's int may lie `hole` bytes past the end of its value. */
static void basic_make_shapes(struct basic *basic, int64_t size, int64_t hole)
{
    basic->shape = basic->block = shape_block(size);
    if (hole == 0)
        return;
    const int64_t value_size = size - (int64_t)sizeof(int);
    basic->halves[0] = shape_block(value_size);
    basic->halves[1] = shape_block(sizeof(int));
    shape_move(&basic->halves[1], value_size + hole);
    basic->starts[1] = value_size;
    basic->starts[2] = size;
    basic->shape = (struct shape){.kind = SHAPE_SEQUENCE,
                                  .size = size,
                                  .high = size + hole,
                                  .blocks = 2,
                                  .count = 2,
                                  .inner = basic->halves,
                                  .places = basic->starts};
}

static void basic_make(struct basic *basic, MPI_Datatype type, enum family family, int64_t size,
                       int64_t extent)
{
    const enum value value = family_value(family, size);
    const struct kernel *pair_kernel = kernel_table[kernel_code(value, OP_MAXLOC)];
    const int64_t hole = pair_kernel ? pair_kernel->overhang : 0;
    unsigned ops = 1U << OP_REPLACE;
    for (int op = 0; op < OP_COUNT; op++)
        if (kernel_table[kernel_code(value, (enum op)op)])
            ops |= family_ops[family] & 1U << op;
    basic_make_shapes(basic, size, hole);
    basic->layout = (struct layout){.size = size,
                                    .extent = extent,
                                    .true_ub = size + hole,
                                    .dense = size == extent,
                                    .predefined = true,
                                    .ops = ops,
                                    .value = value,
                                    .type = type,
                                    .basic = &basic->layout,
                                    .shape = &basic->shape,
                                    .value_shape = hole ? &basic->block : &basic->shape};
}

const struct layout *basic_find(MPI_Datatype type)
{
    for (int i = 0, count = basic_count; i < count; i++)
        if (basics[i].layout.type == type)
            return &basics[i].layout;
    return NULL;
}

static int basic_enter(MPI_Datatype type, enum family family, const char *name,
                       const struct layout **layout)
{
    MPI_Count size = 0, lb = 0, extent = 0;
    TRY_MPI(MPI_Type_size_x(type, &size));
    TRY_MPI(MPI_Type_get_extent_x(type, &lb, &extent));
    pthread_mutex_lock(&basics_mutex);
    *layout = basic_find(type);
    if (!*layout && basic_count < BASICS_MAX) {
        struct basic *basic = &basics[basic_count];
        basic_make(basic, type, family, size, extent);
        basic->name = name;
        *layout = &basic->layout;
        basic_count++;
    }
    pthread_mutex_unlock(&basics_mutex);
    if (!*layout)
        return error_set(MPI_ERR_TYPE, "more than %d predefined datatypes are in use", BASICS_MAX);
    return MPI_SUCCESS;
}

int basic_get(MPI_Datatype type, enum family family, const struct layout **layout)
{
    return basic_enter(type, family,
                       family == FAMILY_OPAQUE ? "this predefined type" : "this Fortran kind",
                       layout);
}

const char *basic_name(const struct layout *layout)
{
    return container_of(layout, const struct basic, layout)->name;
}

int basics_load(void)
{
    kernels_load();
    for (const struct basic_row *row = basic_rows; row < basic_rows + basic_row_count; row++) {
        const struct layout *layout = NULL;
        if (row->type != MPI_DATATYPE_NULL)
            TRY(basic_enter(row->type, row->family, row->name, &layout));
    }
    return MPI_SUCCESS;
}
