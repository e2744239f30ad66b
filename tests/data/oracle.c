/* Scalar arithmetic for every predefined datatype, which shares nothing with the library's. */
#include "oracle.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression): types as arguments, and the
   test for a NaN. */

static void tidy_nothing(char *value)
{
    (void)value;
}

/* Sums and products wrap, so they are done in the widest unsigned type. */
#define INTEGER(name, type, wide)                                                                  \
    static void name##_pick(struct rng *rng, char *value)                                          \
    {                                                                                              \
        const wide top = (wide)1 << (CHAR_BIT * sizeof(type) - 1);                                 \
        const wide extremes[] = {0, 0, 1, 2, 100, top - 1, top, top + 1, ~(wide)0};                \
        const type extreme = (type)extremes[rng_between(rng, 0, LENGTH_OF(extremes) - 1)];         \
        memcpy(value, &extreme, sizeof extreme);                                                   \
        if (rng_one_in(rng, 2))                                                                    \
            rng_fill(rng, value, sizeof extreme);                                                  \
    }                                                                                              \
    static void name##_combine(enum operation operation, const char *in, char *buf)                \
    {                                                                                              \
        type a, b;                                                                                 \
        memcpy(&a, in, sizeof a);                                                                  \
        memcpy(&b, buf, sizeof b);                                                                 \
        const type results[OPERATIONS] = {[SUM] = (type)((wide)a + (wide)b),                       \
                                          [PROD] = (type)((wide)a * (wide)b),                      \
                                          [MAX] = a > b ? a : b,                                   \
                                          [MIN] = a < b ? a : b,                                   \
                                          [LAND] = a && b,                                         \
                                          [LOR] = a || b,                                          \
                                          [LXOR] = !a != !b,                                       \
                                          [BAND] = a & b,                                          \
                                          [BOR] = a | b,                                           \
                                          [BXOR] = a ^ b};                                         \
        memcpy(buf, &results[operation], sizeof b);                                                \
    }                                                                                              \
    static const struct scalar name = {sizeof(type), name##_pick, name##_combine, tidy_nothing};

/* x87 numbers fill only 10 of their bytes. */
enum { LONG_DOUBLE_BYTES = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double) };

#define REAL(name, type, complex_type, bytes, largest, smallest)                                   \
    static void name##_pick(struct rng *rng, char *value)                                          \
    {                                                                                              \
        const type extremes[] = {0, 1, largest, smallest, (type)(smallest) / 4, INFINITY, NAN};    \
        type x = (type)rng_between(rng, 1, 1000000) / 999;                                         \
        if (rng_one_in(rng, 3))                                                                    \
            x = extremes[rng_between(rng, 0, LENGTH_OF(extremes) - 1)];                            \
        x = rng_one_in(rng, 2) ? -x : x;                                                           \
        memset(value, 0, sizeof x);                                                                \
        memcpy(value, &x, bytes);                                                                  \
    }                                                                                              \
    static void name##_combine(enum operation operation, const char *in, char *buf)                \
    {                                                                                              \
        type a, b;                                                                                 \
        memcpy(&a, in, sizeof a);                                                                  \
        memcpy(&b, buf, sizeof b);                                                                 \
        b = operation == SUM                     ? a + b                                           \
            : operation == PROD                  ? a * b                                           \
            : (operation == MAX ? a > b : a < b) ? a                                               \
                                                 : b;                                              \
        memcpy(buf, &b, bytes);                                                                    \
    }                                                                                              \
    static void name##_tidy(char *value)                                                           \
    {                                                                                              \
        type x;                                                                                    \
        memcpy(&x, value, sizeof x);                                                               \
        x = x != x ? (type)NAN : x;                                                                \
        memset(value, 0, sizeof x);                                                                \
        memcpy(value, &x, bytes);                                                                  \
    }                                                                                              \
    static const struct scalar name = {sizeof(type), name##_pick, name##_combine, name##_tidy};    \
    COMPLEX(name##_complex, complex_type, name)

#define COMPLEX(name, type, real)                                                                  \
    static void name##_pick(struct rng *rng, char *value)                                          \
    {                                                                                              \
        real##_pick(rng, value);                                                                   \
        real##_pick(rng, value + real.size);                                                       \
    }                                                                                              \
    static void name##_combine(enum operation operation, const char *in, char *buf)                \
    {                                                                                              \
        type a, b;                                                                                 \
        memcpy(&a, in, sizeof a);                                                                  \
        memcpy(&b, buf, sizeof b);                                                                 \
        b = operation == SUM ? a + b : a * b;                                                      \
        memcpy(buf, &b, sizeof b);                                                                 \
    }                                                                                              \
    static void name##_tidy(char *value)                                                           \
    {                                                                                              \
        real##_tidy(value);                                                                        \
        real##_tidy(value + real.size);                                                            \
    }                                                                                              \
    static const struct scalar name = {sizeof(type), name##_pick, name##_combine, name##_tidy};

/* Values are few, so that ties are common. Padding is random, and must stay as it is. */
#define PAIR(name, value_type, index_type, bytes)                                                  \
    struct name {                                                                                  \
        value_type value;                                                                          \
        index_type index;                                                                          \
    };                                                                                             \
    static void name##_pick(struct rng *rng, char *pair)                                           \
    {                                                                                              \
        const value_type value = (value_type)rng_between(rng, -2, 2);                              \
        const index_type index = (index_type)rng_between(rng, -100000, 100000);                    \
        rng_fill(rng, pair, sizeof(struct name));                                                  \
        memset(pair, 0, sizeof value);                                                             \
        memcpy(pair, &value, bytes);                                                               \
        memcpy(pair + offsetof(struct name, index), &index, sizeof index);                         \
    }                                                                                              \
    static void name##_combine(enum operation operation, const char *in, char *buf)                \
    {                                                                                              \
        struct name a, b;                                                                          \
        memcpy(&a, in, sizeof a);                                                                  \
        memcpy(&b, buf, sizeof b);                                                                 \
        if (a.value == b.value ? a.index > b.index : (a.value > b.value) != (operation == MAXLOC)) \
            return;                                                                                \
        memcpy(buf, &a.value, bytes);                                                              \
        memcpy(buf + offsetof(struct name, index), &a.index, sizeof a.index);                      \
    }                                                                                              \
    static const struct scalar name = {sizeof(struct name), name##_pick, name##_combine,           \
                                       tidy_nothing};

INTEGER(i8, int8_t, uint64_t)
INTEGER(u8, uint8_t, uint64_t)
INTEGER(i16, int16_t, uint64_t)
INTEGER(u16, uint16_t, uint64_t)
INTEGER(i32, int32_t, uint64_t)
INTEGER(u32, uint32_t, uint64_t)
INTEGER(i64, int64_t, uint64_t)
INTEGER(u64, uint64_t, uint64_t)
REAL(f32, float, float _Complex, sizeof(float), FLT_MAX, FLT_MIN)
REAL(f64, double, double _Complex, sizeof(double), DBL_MAX, DBL_MIN)
REAL(extended, long double, long double _Complex, LONG_DOUBLE_BYTES, LDBL_MAX, LDBL_MIN)
PAIR(short_int, short, int, sizeof(short))
PAIR(int_int, int, int, sizeof(int))
PAIR(long_int, long, int, sizeof(long))
PAIR(float_int, float, int, sizeof(float))
PAIR(double_int, double, int, sizeof(double))
PAIR(extended_int, long double, int, LONG_DOUBLE_BYTES)
PAIR(float_float, float, float, sizeof(float))
PAIR(double_double, double, double, sizeof(double))

#if defined(__SIZEOF_FLOAT128__) && defined(__x86_64__) && defined(MPI_REAL16) &&                  \
    defined(MPI_COMPLEX32)
#define HAVE_QUAD
typedef _Complex float complex128 __attribute__((mode(TC)));
REAL(quad, __float128, complex128, sizeof(__float128), LDBL_MAX, LDBL_MIN)
#endif

/* NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression) */

enum {
    OF_COMPLEX = 1 << SUM | 1 << PROD,
    OF_REAL = OF_COMPLEX | 1 << MAX | 1 << MIN,
    OF_LOGICAL = 1 << LAND | 1 << LOR | 1 << LXOR,
    OF_BYTE = 1 << BAND | 1 << BOR | 1 << BXOR,
    OF_FORTRAN_INTEGER = OF_REAL | OF_BYTE,
    OF_INTEGER = OF_FORTRAN_INTEGER | OF_LOGICAL,
    OF_PAIR = 1 << MAXLOC | 1 << MINLOC,
    OF_NONE = 0,
};

#define ROW(type, group, scalar)                                                                   \
    {                                                                                              \
        type, OF_##group, #type, &(scalar)                                                         \
    }
#define SIGNED(type) *(sizeof(type) == sizeof(int64_t) ? &i64 : &i32)
#define UNSIGNED(type) *(sizeof(type) == sizeof(int64_t) ? &u64 : &u32)

static const struct predefined named[] = {
    ROW(MPI_SIGNED_CHAR, INTEGER, i8),
    ROW(MPI_UNSIGNED_CHAR, INTEGER, u8),
    ROW(MPI_SHORT, INTEGER, i16),
    ROW(MPI_UNSIGNED_SHORT, INTEGER, u16),
    ROW(MPI_INT, INTEGER, i32),
    ROW(MPI_UNSIGNED, INTEGER, u32),
    ROW(MPI_LONG, INTEGER, SIGNED(long)),
    ROW(MPI_UNSIGNED_LONG, INTEGER, UNSIGNED(long)),
    ROW(MPI_LONG_LONG, INTEGER, i64),
    ROW(MPI_UNSIGNED_LONG_LONG, INTEGER, u64),
    ROW(MPI_INT8_T, INTEGER, i8),
    ROW(MPI_UINT8_T, INTEGER, u8),
    ROW(MPI_INT16_T, INTEGER, i16),
    ROW(MPI_UINT16_T, INTEGER, u16),
    ROW(MPI_INT32_T, INTEGER, i32),
    ROW(MPI_UINT32_T, INTEGER, u32),
    ROW(MPI_INT64_T, INTEGER, i64),
    ROW(MPI_UINT64_T, INTEGER, u64),
    ROW(MPI_CHAR, INTEGER, *(CHAR_MIN < 0 ? &i8 : &u8)),
    ROW(MPI_AINT, FORTRAN_INTEGER, SIGNED(MPI_Aint)),
    ROW(MPI_OFFSET, FORTRAN_INTEGER, i64),
    ROW(MPI_COUNT, FORTRAN_INTEGER, i64),
    ROW(MPI_INTEGER, FORTRAN_INTEGER, i32),
    ROW(MPI_INTEGER1, FORTRAN_INTEGER, i8),
    ROW(MPI_INTEGER2, FORTRAN_INTEGER, i16),
    ROW(MPI_INTEGER4, FORTRAN_INTEGER, i32),
    ROW(MPI_INTEGER8, FORTRAN_INTEGER, i64),
    ROW(MPI_FLOAT, REAL, f32),
    ROW(MPI_DOUBLE, REAL, f64),
    ROW(MPI_LONG_DOUBLE, REAL, extended),
    ROW(MPI_REAL, REAL, f32),
    ROW(MPI_DOUBLE_PRECISION, REAL, f64),
    ROW(MPI_REAL4, REAL, f32),
    ROW(MPI_REAL8, REAL, f64),
    ROW(MPI_C_FLOAT_COMPLEX, COMPLEX, f32_complex),
    ROW(MPI_C_DOUBLE_COMPLEX, COMPLEX, f64_complex),
    ROW(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, extended_complex),
    ROW(MPI_CXX_FLOAT_COMPLEX, COMPLEX, f32_complex),
    ROW(MPI_CXX_DOUBLE_COMPLEX, COMPLEX, f64_complex),
    ROW(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX, extended_complex),
    ROW(MPI_COMPLEX, COMPLEX, f32_complex),
    ROW(MPI_DOUBLE_COMPLEX, COMPLEX, f64_complex),
    ROW(MPI_COMPLEX8, COMPLEX, f32_complex),
    ROW(MPI_COMPLEX16, COMPLEX, f64_complex),
    ROW(MPI_C_BOOL, LOGICAL, u8),
    ROW(MPI_CXX_BOOL, LOGICAL, u8),
    ROW(MPI_LOGICAL, LOGICAL, u32),
    ROW(MPI_BYTE, BYTE, u8),
    ROW(MPI_WCHAR, NONE, u32),
    ROW(MPI_CHARACTER, NONE, u8),
    ROW(MPI_PACKED, NONE, u8),
    ROW(MPI_SHORT_INT, PAIR, short_int),
    ROW(MPI_2INT, PAIR, int_int),
    ROW(MPI_LONG_INT, PAIR, long_int),
    ROW(MPI_FLOAT_INT, PAIR, float_int),
    ROW(MPI_DOUBLE_INT, PAIR, double_int),
    ROW(MPI_LONG_DOUBLE_INT, PAIR, extended_int),
    ROW(MPI_2INTEGER, PAIR, int_int),
    ROW(MPI_2REAL, PAIR, float_float),
    ROW(MPI_2DOUBLE_PRECISION, PAIR, double_double),
#ifdef HAVE_QUAD
    ROW(MPI_REAL16, REAL, quad),
    ROW(MPI_COMPLEX32, COMPLEX, quad_complex),
#endif
};

int predefined_list(struct predefined types[PREDEFINED_MAX])
{
    struct predefined kinds[] = {
        {MPI_DATATYPE_NULL, OF_FORTRAN_INTEGER, "integer of range 4", &i16},
        {MPI_DATATYPE_NULL, OF_REAL, "real of precision 6", &f32},
        {MPI_DATATYPE_NULL, OF_COMPLEX, "complex of precision 15", &f64_complex}};
    MPI_Type_create_f90_integer(4, &kinds[0].type);
    MPI_Type_create_f90_real(6, MPI_UNDEFINED, &kinds[1].type);
    MPI_Type_create_f90_complex(15, MPI_UNDEFINED, &kinds[2].type);
    memcpy(types, kinds, sizeof kinds);
    int count = LENGTH_OF(kinds);
    /* An MPI marks an optional type that it lacks by a null handle, or by a size of zero. */
    for (int i = 0; i < LENGTH_OF(named); i++) {
        int size = 0;
        if (named[i].type != MPI_DATATYPE_NULL)
            MPI_Type_size(named[i].type, &size);
        if (size > 0)
            types[count++] = named[i];
    }
    return count;
}

MPI_Op operation_handle(enum operation operation)
{
    const MPI_Op handles[] = {MPI_SUM,  MPI_PROD, MPI_MAX, MPI_MIN,  MPI_LAND,   MPI_LOR,
                              MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MAXLOC, MPI_MINLOC};
    return handles[operation];
}

const char *operation_name(enum operation operation)
{
    static const char *const names[] = {"MPI_SUM",  "MPI_PROD", "MPI_MAX",    "MPI_MIN",
                                        "MPI_LAND", "MPI_LOR",  "MPI_LXOR",   "MPI_BAND",
                                        "MPI_BOR",  "MPI_BXOR", "MPI_MAXLOC", "MPI_MINLOC"};
    return names[operation];
}
