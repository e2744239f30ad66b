/* Kernels: the loops that combine packed values with memory, one for each value type and op. */
#ifndef ACCRUE_DATA_KERNEL_H
#define ACCRUE_DATA_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

/* The predefined ops, named as MPI does. */
#define OPS(X)                                                                                     \
    X(SUM)                                                                                         \
    X(REPLACE)                                                                                     \
    X(MAX) X(MIN) X(PROD) X(LAND) X(LOR) X(LXOR) X(BAND) X(BOR) X(BXOR) X(MAXLOC) X(MINLOC)

enum op {
#define OP_ENUMERATOR(name) OP_##name,
    OPS(OP_ENUMERATOR)
#undef OP_ENUMERATOR
        OP_COUNT
};

/* What a value is to the processor. Many of MPI's types share one. */
enum value {
    VALUE_OPAQUE, /* can only be copied */
    VALUE_I8,
    VALUE_I16,
    VALUE_I32,
    VALUE_I64,
    VALUE_I128,
    VALUE_U8,
    VALUE_U16,
    VALUE_U32,
    VALUE_U64,
    VALUE_FLOAT,
    VALUE_DOUBLE,
    VALUE_LONG_DOUBLE,
    VALUE_QUAD,
    VALUE_FLOAT_COMPLEX,
    VALUE_DOUBLE_COMPLEX,
    VALUE_LONG_DOUBLE_COMPLEX,
    VALUE_QUAD_COMPLEX,
    VALUE_SHORT_INT,
    VALUE_INT_INT,
    VALUE_LONG_INT,
    VALUE_FLOAT_INT,
    VALUE_DOUBLE_INT,
    VALUE_LONG_DOUBLE_INT,
    VALUE_I64_I64,
    VALUE_FLOAT_FLOAT,
    VALUE_DOUBLE_DOUBLE,
    VALUE_COUNT
};

/* `count` blocks of `bytes` each. Block i lies `stride * (indices ? indices[i] : i)` bytes into
   memory, and `step * i` bytes into the packed data. */
struct run {
    int64_t count, bytes;
    int64_t stride, step;
    const int *indices;
};

static inline int64_t run_place(const struct run *run, int64_t block)
{
    return run->stride * (run->indices ? run->indices[block] : block);
}

/* `count` groups of `copies` blocks. Copy j of group i lies `stride * indices[j * count + i]` bytes
   into memory. */
struct groups {
    int count, copies;
    const int *indices;
};

/* memory = packed op memory, block by block in order. Neither side need be aligned, and a block
   holds whole values. */
struct kernel {
    void (*block)(char *memory, const char *packed, int64_t bytes);
    void (*run)(char *memory, const char *packed, const struct run *run);

    /* These two are optional. The first is `run` for one with indices, but block i of the data lies
       `step * from[i]` bytes into it. The second leaves each copy in a group with the total, or is
       false if it has no loop for such blocks. */
    void (*gather)(char *memory, const char *data, const struct run *run, const int *from);
    bool (*total)(char *memory, const struct groups *groups, int64_t stride, int64_t bytes);

    uint8_t width;    /* the packed bytes of one value */
    uint8_t overhang; /* memory touched past a block's end: MPI_SHORT_INT has a hole */

    /* Gives memory = memory op packed, bit for bit: the kernel itself where the order of the
       operands cannot show, or NULL if there is none. */
    const struct kernel *mirror;
};

/* A code names a kernel, and is the same in every process. */
enum { KERNEL_CODES = VALUE_COUNT * OP_COUNT };

static inline int kernel_code(enum value value, enum op op)
{
    return (int)value * OP_COUNT + (int)op;
}

/* Whether its results can depend on the floating-point mode. */
static inline bool kernel_code_is_floating(int code)
{
    return code >= kernel_code(VALUE_FLOAT, OP_SUM) && code % OP_COUNT != OP_REPLACE;
}

extern const struct kernel *kernel_table[KERNEL_CODES];

/* Fills the table for the best instruction set that the processor and the settings allow. Any
   thread may call it, any number of times; layout_get does. */
void kernels_load(void);

/* NULL unless `code`, which may come from a packet, names a kernel. */
static inline const struct kernel *kernel_from_code(uint64_t code)
{
    return code < KERNEL_CODES ? kernel_table[code] : 0;
}

/* MPI_REPLACE, for every type. */
extern const struct kernel copy_kernel;

/* packed = memory. */
void run_pack(const char *memory, char *packed, const struct run *run);

/* ---- The loop over a run's blocks that every kernel is made from ---- */

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define PRAGMA(text) _Pragma(#text)

/* Does STEP(memory, packed, BYTES) for each block of `run`. The run is copied first, since a store
   to memory could otherwise change it, as far as the compiler knows. A list of single values is
   worth a loop that need not multiply. */
#define EACH_BLOCK(STEP, BYTES, UNROLL)                                                            \
    do {                                                                                           \
        const struct run each = *run;                                                              \
        if (__builtin_constant_p(BYTES) && (BYTES) <= 8 && each.indices &&                         \
            each.stride == (BYTES) && each.step == (BYTES)) {                                      \
            PRAGMA(GCC unroll UNROLL)                                                              \
            for (int64_t i = 0; i < each.count; i++)                                               \
                STEP(memory + (int64_t)(BYTES)*each.indices[i], packed + (int64_t)(BYTES)*i,       \
                     BYTES);                                                                       \
        } else if (each.indices) {                                                                 \
            PRAGMA(GCC unroll UNROLL)                                                              \
            for (int64_t i = 0; i < each.count; i++)                                               \
                STEP(memory + each.stride * each.indices[i], packed + each.step * i, BYTES);       \
        } else {                                                                                   \
            PRAGMA(GCC unroll UNROLL)                                                              \
            for (int64_t i = 0; i < each.count; i++)                                               \
                STEP(memory + each.stride * i, packed + each.step * i, BYTES);                     \
        }                                                                                          \
    } while (0)

/* The same for a kernel's `gather`. */
#define EACH_GATHERED_BLOCK(STEP, BYTES, UNROLL)                                                   \
    do {                                                                                           \
        const struct run each = *run;                                                              \
        PRAGMA(GCC unroll UNROLL)                                                                  \
        for (int64_t i = 0; i < each.count; i++)                                                   \
            STEP(memory + each.stride * each.indices[i], data + each.step * from[i], BYTES);       \
    } while (0)

/* A case of `switch (run->bytes)`, in which the block's size is a constant. */
#define BLOCKS_OF(STEP, BYTES, UNROLL)                                                             \
    case BYTES:                                                                                    \
        EACH_BLOCK(STEP, BYTES, UNROLL);                                                           \
        break;
#define GATHERED_BLOCKS_OF(STEP, BYTES, UNROLL)                                                    \
    case BYTES:                                                                                    \
        EACH_GATHERED_BLOCK(STEP, BYTES, UNROLL);                                                  \
        break;

#endif
