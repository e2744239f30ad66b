/* The one table of value types and the ops that apply to them. It generates every kernel.
 *
 * A row is X(form, C type, op, formula, value, twin). The form is VECTOR for integers, REAL for
 * floating point in vectors, MAIN for its sum, SCALAR or PAIR. `twin` is a second value type that
 * the same loop serves: signed integers wrap as unsigned ones do, and a complex sum is two real
 * ones. */
#ifndef ACCRUE_DATA_KERNEL_TABLE_H
#define ACCRUE_DATA_KERNEL_TABLE_H

#include <stdint.h>

/* Formulas on the type `vector`, where a comparison gives all ones or all zeros in each lane. */
#define MASKED(mask, v) ((__typeof__(mask))(v) & (mask))
#define SELECT(mask, a, b)                                                                         \
    ((__typeof__(b))((__typeof__(mask))(b) ^                                                       \
                     MASKED(mask, (__typeof__(mask))(a) ^ (__typeof__(mask))(b))))
#define TRUTH(mask, like) ((__typeof__(like))(-(mask)))

#define VECTOR_MAX(in, buf) SELECT((in) > (buf), in, buf)
#define VECTOR_MIN(in, buf) SELECT((in) < (buf), in, buf)
#define VECTOR_LAND(in, buf) TRUTH(((in) != 0) & ((buf) != 0), in)
#define VECTOR_LOR(in, buf) TRUTH(((in) | (buf)) != 0, in)
#define VECTOR_LXOR(in, buf) TRUTH(((in) != 0) ^ ((buf) != 0), in)

/* Of two NaNs the processor keeps the one in a certain register, which the compiler may choose
   differently for each loop. The one that comes in must always win. On x86 naming the instruction
   fixes the order at no cost; elsewhere that NaN meets zero instead. */
#ifdef __x86_64__
#ifdef __AVX__
#define SSE_BYTES 0
#else
#define SSE_BYTES 16
#endif
#define X86_FORM(instruction, result, buf)                                                         \
    if (sizeof(result) == SSE_BYTES)                                                               \
        __asm__(instruction " %1, %0" : "+x"(result) : "x"(buf));                                  \
    else                                                                                           \
        __asm__("v" instruction " %2, %1, %0" : "=x"(result) : "x"(result), "x"(buf))
#define X86(instruction, in, buf)                                                                  \
    __extension__({                                                                                \
        vector result = (in);                                                                      \
        if (sizeof(result[0]) == sizeof(float)) {                                                  \
            X86_FORM(instruction "ps", result, buf);                                               \
        } else {                                                                                   \
            X86_FORM(instruction "pd", result, buf);                                               \
        }                                                                                          \
        result;                                                                                    \
    })
#define REAL_SUM(in, buf) X86("add", in, buf)
#define REAL_PROD(in, buf) X86("mul", in, buf)
#define REAL_MAX(in, buf) X86("max", in, buf)
#define REAL_MIN(in, buf) X86("min", in, buf)
#else
#define UNLESS_NAN(in, buf) ((__typeof__(buf))MASKED((in) == (in), buf))
#define REAL_SUM(in, buf) ((in) + UNLESS_NAN(in, buf))
#define REAL_PROD(in, buf) (UNLESS_NAN(in, buf) * (in))
#define REAL_MAX(in, buf) VECTOR_MAX(in, buf)
#define REAL_MIN(in, buf) VECTOR_MIN(in, buf)
#endif

#define REAL_SUM_MIRROR(in, buf) REAL_SUM(buf, in)
#define REAL_PROD_MIRROR(in, buf) REAL_PROD(buf, in)
#define REAL_MAX_MIRROR(in, buf) REAL_MAX(buf, in)
#define REAL_MIN_MIRROR(in, buf) REAL_MIN(buf, in)

/* Formulas on scalars; the first five serve vectors too. */
#define PLUS(in, buf) ((in) + (buf))
#define TIMES(in, buf) ((in) * (buf))
#define AND(in, buf) ((in) & (buf))
#define OR(in, buf) ((in) | (buf))
#define XOR(in, buf) ((in) ^ (buf))
#define LARGER(in, buf) ((in) > (buf) ? (in) : (buf))
#define SMALLER(in, buf) ((in) < (buf) ? (in) : (buf))

/* For pairs: whether the incoming value wins outright. */
#define ABOVE(in, buf) ((in) > (buf))
#define BELOW(in, buf) ((in) < (buf))

#define RING_ROWS(X, form, type, value, twin)                                                      \
    X(form, type, SUM, PLUS, value, twin)                                                          \
    X(form, type, PROD, TIMES, value, twin)                                                        \
    X(form, type, BAND, AND, value, twin)                                                          \
    X(form, type, BOR, OR, value, twin)                                                            \
    X(form, type, BXOR, XOR, value, twin)

#define VECTOR_ORDER_ROWS(X, type, value)                                                          \
    X(VECTOR, type, MAX, VECTOR_MAX, value, value)                                                 \
    X(VECTOR, type, MIN, VECTOR_MIN, value, value)

#define SCALAR_ORDER_ROWS(X, type, value)                                                          \
    X(SCALAR, type, MAX, LARGER, value, value)                                                     \
    X(SCALAR, type, MIN, SMALLER, value, value)

#define INTEGER_ROWS(X, bits)                                                                      \
    RING_ROWS(X, VECTOR, uint##bits##_t, U##bits, I##bits)                                         \
    X(VECTOR, uint##bits##_t, LAND, VECTOR_LAND, U##bits, I##bits)                                 \
    X(VECTOR, uint##bits##_t, LOR, VECTOR_LOR, U##bits, I##bits)                                   \
    X(VECTOR, uint##bits##_t, LXOR, VECTOR_LXOR, U##bits, I##bits)                                 \
    VECTOR_ORDER_ROWS(X, uint##bits##_t, U##bits)                                                  \
    VECTOR_ORDER_ROWS(X, int##bits##_t, I##bits)

#define REAL_ROWS(X, type, complex_type, value)                                                    \
    X(MAIN, type, SUM, REAL_SUM, value, value##_COMPLEX)                                           \
    X(REAL, type, PROD, REAL_PROD, value, value)                                                   \
    X(SCALAR, complex_type, PROD, TIMES, value##_COMPLEX, value##_COMPLEX)                         \
    X(REAL, type, MAX, REAL_MAX, value, value)                                                     \
    X(REAL, type, MIN, REAL_MIN, value, value)

#define WIDE_REAL_ROWS(X, type, complex_type, value)                                               \
    X(SCALAR, type, SUM, PLUS, value, value##_COMPLEX)                                             \
    X(SCALAR, type, PROD, TIMES, value, value)                                                     \
    X(SCALAR, complex_type, PROD, TIMES, value##_COMPLEX, value##_COMPLEX)                         \
    SCALAR_ORDER_ROWS(X, type, value)

#define PAIR_ROWS(X, type, index_type, value)                                                      \
    X(PAIR, PAIR_OF(type, index_type), MAXLOC, ABOVE, value, value)                                \
    X(PAIR, PAIR_OF(type, index_type), MINLOC, BELOW, value, value)

#define PAIR_OF(type, index_type)                                                                  \
    struct {                                                                                       \
        type value;                                                                                \
        index_type index;                                                                          \
    }

#ifdef __SIZEOF_INT128__
#define INT128_ROWS(X)                                                                             \
    RING_ROWS(X, SCALAR, __uint128_t, I128, I128) SCALAR_ORDER_ROWS(X, __int128_t, I128)
#else
#define INT128_ROWS(X)
#endif

#if defined(__SIZEOF_FLOAT128__) && defined(__x86_64__)
typedef _Complex float quad_complex __attribute__((mode(TC)));
#define QUAD_ROWS(X) WIDE_REAL_ROWS(X, __float128, quad_complex, QUAD)
#else
#define QUAD_ROWS(X)
#endif

#define KERNEL_ROWS(X)                                                                             \
    INTEGER_ROWS(X, 8)                                                                             \
    INTEGER_ROWS(X, 16)                                                                            \
    INTEGER_ROWS(X, 32)                                                                            \
    INTEGER_ROWS(X, 64)                                                                            \
    INT128_ROWS(X)                                                                                 \
    REAL_ROWS(X, float, float _Complex, FLOAT)                                                     \
    REAL_ROWS(X, double, double _Complex, DOUBLE)                                                  \
    WIDE_REAL_ROWS(X, long double, long double _Complex, LONG_DOUBLE)                              \
    QUAD_ROWS(X)                                                                                   \
    PAIR_ROWS(X, short, int, SHORT_INT)                                                            \
    PAIR_ROWS(X, int, int, INT_INT)                                                                \
    PAIR_ROWS(X, long, int, LONG_INT)                                                              \
    PAIR_ROWS(X, float, int, FLOAT_INT)                                                            \
    PAIR_ROWS(X, double, int, DOUBLE_INT)                                                          \
    PAIR_ROWS(X, long double, int, LONG_DOUBLE_INT)                                                \
    PAIR_ROWS(X, int64_t, int64_t, I64_I64)                                                        \
    PAIR_ROWS(X, float, float, FLOAT_FLOAT)                                                        \
    PAIR_ROWS(X, double, double, DOUBLE_DOUBLE)

#endif
