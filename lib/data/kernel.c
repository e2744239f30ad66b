/* The kernels, and the choice of an instruction set. */
#include "data/kernel.h"

#include "data/kernel_table.h"
#include "data/reduce.h"
#include "util/settings.h"

#include <pthread.h>
#include <string.h>

/* ---- Copying: into memory for MPI_REPLACE, and out of it to pack ---- */

/* Entries of 1 to 16 values of `size` bytes. Unrolling pays for the narrowest. */
#define NARROW_SIZES(X, STEP, size, UNROLL)                                                        \
    X(STEP, 1 * (size), UNROLL)                                                                    \
    X(STEP, 2 * (size), UNROLL) X(STEP, 3 * (size), 1) X(STEP, 4 * (size), 1)
#define WIDE_SIZES(X, STEP, size)                                                                  \
    X(STEP, 9 * (size), 1)                                                                         \
    X(STEP, 10 * (size), 1)                                                                        \
    X(STEP, 11 * (size), 1)                                                                        \
    X(STEP, 12 * (size), 1)                                                                        \
    X(STEP, 13 * (size), 1) X(STEP, 14 * (size), 1) X(STEP, 15 * (size), 1) X(STEP, 16 * (size), 1)
#define ALL_SIZES(X, STEP, size, UNROLL)                                                           \
    NARROW_SIZES(X, STEP, size, UNROLL)                                                            \
    X(STEP, 5 * (size), 1)                                                                         \
    X(STEP, 6 * (size), 1) X(STEP, 7 * (size), 1) X(STEP, 8 * (size), 1) WIDE_SIZES(X, STEP, size)

#define USUAL_SIZES(X, STEP)                                                                       \
    X(STEP, 1, 4)                                                                                  \
    X(STEP, 2, 4) X(STEP, 3, 1) X(STEP, 6, 1) ALL_SIZES(X, STEP, 4, 4) WIDE_SIZES(X, STEP, 8)

/* Up to SHORT_BLOCK bytes, a few moves in line beat a call. */
enum { MOVE = 16, SHORT_BLOCK = 128 };

ALWAYS_INLINE void copy_bytes(char *to, const char *from, int64_t bytes)
{
    if (__builtin_constant_p(bytes) || bytes < MOVE || bytes > SHORT_BLOCK) {
        memcpy(to, from, (size_t)bytes);
        return;
    }
    for (int64_t i = 0; i < bytes - MOVE; i += MOVE)
        memcpy(to + i, from + i, MOVE);
    memcpy(to + bytes - MOVE, from + bytes - MOVE, MOVE);
}

ALWAYS_INLINE void pack_bytes(const char *memory, char *packed, int64_t bytes)
{
    copy_bytes(packed, memory, bytes);
}

static void copy_block(char *memory, const char *packed, int64_t bytes)
{
    memmove(memory, packed, (size_t)bytes);
}

static void copy_run(char *memory, const char *packed, const struct run *run)
{
    switch (run->bytes) {
        USUAL_SIZES(BLOCKS_OF, copy_bytes)
    default:
        EACH_BLOCK(copy_bytes, each.bytes, 1);
    }
}

void run_pack(const char *memory, char *packed, const struct run *run)
{
    switch (run->bytes) {
        USUAL_SIZES(BLOCKS_OF, pack_bytes)
    default:
        EACH_BLOCK(pack_bytes, each.bytes, 1);
    }
}

static void copy_gather(char *memory, const char *data, const struct run *run, const int *from)
{
    switch (run->bytes) {
        USUAL_SIZES(GATHERED_BLOCKS_OF, copy_bytes)
    default:
        EACH_GATHERED_BLOCK(copy_bytes, each.bytes, 1);
    }
}

const struct kernel copy_kernel = {
    .block = copy_block, .run = copy_run, .gather = copy_gather, .width = 1};

/* ---- A kernel for each row of the table ----
 *
 * A row's formula is written once. A vector kernel applies it to whole registers, padded with zeros
 * where a block ends; the others have one copy of it in all. So no result depends on position. */

/* NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression): types as arguments, and the
   test for a NaN. */

#define UNALIGNED __attribute__((aligned(1), may_alias))

/* A register that every processor has, or can imitate. */
enum { LANES = 16 };
typedef uint64_t lanes __attribute__((vector_size(LANES)));
typedef uint32_t half_lanes __attribute__((vector_size(LANES)));

/* Through an integer: a short copy into a vector would go by way of the stack. */
ALWAYS_INLINE lanes lanes_load(const char *from, size_t bytes)
{
    lanes all;
    uint64_t word = 0;
    uint32_t half = 0;
    if (bytes == sizeof all) {
        memcpy(&all, from, sizeof all);
        return all;
    }
    if (bytes == sizeof word) {
        memcpy(&word, from, sizeof word);
        return (lanes){word, 0};
    }
    memcpy(&half, from, bytes < sizeof half ? bytes : sizeof half);
    return (lanes)(half_lanes){half, 0, 0, 0};
}

ALWAYS_INLINE void lanes_store(char *to, lanes all, size_t bytes)
{
    const uint64_t word = all[0];
    const uint32_t half = ((half_lanes)all)[0];
    if (bytes == sizeof all)
        memcpy(to, &all, sizeof all);
    else if (bytes == sizeof word)
        memcpy(to, &word, sizeof word);
    else
        memcpy(to, &half, bytes < sizeof half ? bytes : sizeof half);
}

#define COMBINE_LANES(type, FORMULA, at, size)                                                     \
    do {                                                                                           \
        typedef type vector __attribute__((vector_size(LANES)));                                   \
        const vector in = (vector)lanes_load(packed + (at), size);                                 \
        const vector buf = (vector)lanes_load(memory + (at), size);                                \
        lanes_store(memory + (at), (lanes)FORMULA(in, buf), size);                                 \
    } while (0)

#define COMBINE_REST(type, FORMULA, size)                                                          \
    if (sizeof(type) <= (size) && (bytes & (size)))                                                \
    COMBINE_LANES(type, FORMULA, bytes & -2 * (int64_t)(size), size)

#define COMBINE_BLOCK(type, FORMULA)                                                               \
    const int64_t unrolled = __builtin_constant_p(bytes) ? bytes & -LANES : 0;                     \
    PRAGMA(GCC unroll 8)                                                                           \
    for (int64_t at = 0; at < unrolled; at += LANES)                                               \
        COMBINE_LANES(type, FORMULA, at, LANES);                                                   \
    for (int64_t at = unrolled; at <= bytes - LANES; at += LANES)                                  \
        COMBINE_LANES(type, FORMULA, at, LANES);                                                   \
    COMBINE_REST(type, FORMULA, 8);                                                                \
    COMBINE_REST(type, FORMULA, 4);                                                                \
    COMBINE_REST(type, FORMULA, 2);                                                                \
    COMBINE_REST(type, FORMULA, 1)

/* Below this, lining stores up with cache lines costs more than it saves. */
enum { ALIGN_MIN = 1024 };

#define WIDE_BLOCK(name, type, FORMULA, set, features, SIZE)                                       \
    __attribute__((target(features))) static void name##_##set(char *memory, const char *packed,   \
                                                               int64_t bytes)                      \
    {                                                                                              \
        typedef type vector __attribute__((vector_size(SIZE))) UNALIGNED;                          \
        int64_t at = 0;                                                                            \
        if (unlikely(bytes >= ALIGN_MIN)) {                                                        \
            at = (int64_t)(-(uintptr_t)memory % (SIZE) / sizeof(type) * sizeof(type));             \
            name##_base(memory, packed, at);                                                       \
        }                                                                                          \
        for (; at <= bytes - (SIZE); at += (SIZE)) {                                               \
            const vector in = *(const vector *)(packed + at);                                      \
            const vector buf = *(const vector *)(memory + at);                                     \
            *(vector *)(memory + at) = FORMULA(in, buf);                                           \
        }                                                                                          \
        __builtin_ia32_vzeroupper(); /* GCC 12 omits it before a tail call, and SSE code crawls */ \
        if (at < bytes)                                                                            \
            name##_base(memory + at, packed + at, bytes - at);                                     \
    }

#ifdef __x86_64__
#define WIDE_BLOCKS(name, type, FORMULA)                                                           \
    WIDE_BLOCK(name, type, FORMULA, avx2, "avx2", 32)                                              \
    WIDE_BLOCK(name, type, FORMULA, avx512, "avx512f,avx512bw,avx512dq", 64)
#define VECTOR_BLOCK(name, set)                                                                    \
    ((set) == KERNELS_AVX512 ? name##_avx512 : (set) == KERNELS_AVX2 ? name##_avx2 : name##_base)
#else
#define WIDE_BLOCKS(name, type, FORMULA)
#define VECTOR_BLOCK(name, set) name##_base
#endif

/* UNROLL is for the loops over the narrowest blocks. It takes time to compile, so only floating
   point gets it. */
#define KERNEL_BY_VECTORS(name, type, FORMULA, SIZES, UNROLL)                                      \
    static struct kernel name;                                                                     \
    ALWAYS_INLINE void name##_step(char *memory, const char *packed, int64_t bytes)                \
    {                                                                                              \
        COMBINE_BLOCK(type, FORMULA);                                                              \
    }                                                                                              \
    OUT_OF_LINE static void name##_base(char *memory, const char *packed, int64_t bytes)           \
    {                                                                                              \
        name##_step(memory, packed, bytes);                                                        \
    }                                                                                              \
    WIDE_BLOCKS(name, type, FORMULA)                                                               \
    static void name##_run(char *memory, const char *packed, const struct run *run)                \
    {                                                                                              \
        switch (run->bytes) {                                                                      \
            SIZES(BLOCKS_OF, name##_step, sizeof(type), UNROLL)                                    \
        default:                                                                                   \
            if (run->bytes <= SHORT_BLOCK)                                                         \
                EACH_BLOCK(name##_step, each.bytes, 1);                                            \
            else                                                                                   \
                run_by_blocks(memory, packed, run, &name);                                         \
        }                                                                                          \
    }                                                                                              \
    static struct kernel name = {.run = name##_run, .width = sizeof(type)};

#define VECTOR_KERNEL(name, type, FORMULA) KERNEL_BY_VECTORS(name, type, FORMULA, NARROW_SIZES, 1)
#define MIRRORED_KERNELS(name, type, FORMULA, SIZES)                                               \
    KERNEL_BY_VECTORS(name, type, FORMULA, SIZES, 4)                                               \
    KERNEL_BY_VECTORS(name##_mirror, type, FORMULA##_MIRROR, SIZES, 4)
#define REAL_KERNEL(name, type, FORMULA) MIRRORED_KERNELS(name, type, FORMULA, NARROW_SIZES)

/* A total stays in registers, if it is moved in the same pieces as it is combined. */
#define INCOMING(in, buf) ((void)(buf), (in))
ALWAYS_INLINE void lanes_copy(char *memory, const char *packed, int64_t bytes)
{
    COMBINE_BLOCK(uint32_t, INCOMING);
}

#define EACH_GROUP(STEP, BYTES, COPIES, UNROLL)                                                    \
    do {                                                                                           \
        PRAGMA(GCC unroll UNROLL)                                                                  \
        for (int64_t i = 0; i < all.count; i++) {                                                  \
            char total[BYTES] = {0};                                                               \
            char *first = memory + stride * all.indices[i];                                        \
            char *second = memory + stride * all.indices[all.count + i];                           \
            lanes_copy(total, first, BYTES);                                                       \
            STEP(total, second, BYTES);                                                            \
            for (int64_t j = 2; j < (COPIES); j++)                                                 \
                STEP(total, memory + stride * all.indices[j * all.count + i], BYTES);              \
            for (int64_t j = 2; j < (COPIES); j++)                                                 \
                lanes_copy(memory + stride * all.indices[j * all.count + i], total, BYTES);        \
            lanes_copy(first, total, BYTES);                                                       \
            lanes_copy(second, total, BYTES);                                                      \
        }                                                                                          \
    } while (0)

/* On a mesh most points have two copies, and most of the rest four. */
#define GROUPS_OF(STEP, BYTES, UNROLL)                                                             \
    case BYTES:                                                                                    \
        if (all.copies == 2)                                                                       \
            EACH_GROUP(STEP, BYTES, 2, UNROLL);                                                    \
        else if (all.copies == 4 && (BYTES) <= 2 * LANES)                                          \
            EACH_GROUP(STEP, BYTES, 4, 1);                                                         \
        else                                                                                       \
            EACH_GROUP(STEP, BYTES, all.copies, 1);                                                \
        return true;

/* The sums that programs spend their time in get a loop for every width and purpose. */
#define MAIN_KERNEL(name, type, FORMULA)                                                           \
    MIRRORED_KERNELS(name, type, FORMULA, ALL_SIZES)                                               \
    static void name##_gather(char *memory, const char *data, const struct run *run,               \
                              const int *from)                                                     \
    {                                                                                              \
        switch (run->bytes) {                                                                      \
            ALL_SIZES(GATHERED_BLOCKS_OF, name##_step, sizeof(type), 4)                            \
        default:                                                                                   \
            EACH_GATHERED_BLOCK(name.block, each.bytes, 1);                                        \
        }                                                                                          \
    }                                                                                              \
    static bool name##_total(char *memory, const struct groups *groups, int64_t stride,            \
                             int64_t bytes)                                                        \
    {                                                                                              \
        const struct groups all = *groups;                                                         \
        switch (bytes) {                                                                           \
            ALL_SIZES(GROUPS_OF, name##_step, sizeof(type), 2)                                     \
        default:                                                                                   \
            return false;                                                                          \
        }                                                                                          \
    }

/* Makes a kernel of name##_one, which combines one value. */
#define KERNEL_BY_VALUES(name, WIDTH, OVERHANG)                                                    \
    OUT_OF_LINE static void name##_run(char *memory, const char *packed, const struct run *run)    \
    {                                                                                              \
        const struct run each = *run;                                                              \
        for (int64_t i = 0; i < each.count; i++) {                                                 \
            char *block = memory + run_place(&each, i);                                            \
            for (int64_t at = 0; at < each.bytes; at += (WIDTH))                                   \
                name##_one(block + at, packed + each.step * i + at);                               \
        }                                                                                          \
    }                                                                                              \
    static void name##_base(char *memory, const char *packed, int64_t bytes)                       \
    {                                                                                              \
        name##_run(memory, packed, &(struct run){.count = 1, .bytes = bytes});                     \
    }                                                                                              \
    static struct kernel name = {                                                                  \
        .block = name##_base, .run = name##_run, .width = (WIDTH), .overhang = (OVERHANG)};

#define SCALAR_KERNEL(name, type, FORMULA)                                                         \
    ALWAYS_INLINE void name##_one(char *memory, const char *packed)                                \
    {                                                                                              \
        typedef type scalar UNALIGNED;                                                             \
        const type in = *(const scalar *)packed;                                                   \
        const type buf = *(const scalar *)memory;                                                  \
        *(scalar *)memory = FORMULA(in, buf);                                                      \
    }                                                                                              \
    KERNEL_BY_VALUES(name, sizeof(type), 0)

/* In memory a pair is a struct; packed, its index follows its value directly. */
#define PAIR_KERNEL(name, type, WINS)                                                              \
    typedef type name##_pair;                                                                      \
    typedef __typeof__(((name##_pair *)0)->value) name##_value UNALIGNED;                          \
    typedef __typeof__(((name##_pair *)0)->index) name##_index UNALIGNED;                          \
    ALWAYS_INLINE void name##_one(char *memory, const char *packed)                                \
    {                                                                                              \
        const name##_value in = *(const name##_value *)packed;                                     \
        const name##_index in_index = *(const name##_index *)(packed + sizeof in);                 \
        name##_value *value = (name##_value *)memory;                                              \
        name##_index *index = (name##_index *)(memory + offsetof(name##_pair, index));             \
        if (WINS(in, *value)) {                                                                    \
            *value = in;                                                                           \
            *index = in_index;                                                                     \
        } else if (in == *value && in_index < *index) {                                            \
            *index = in_index;                                                                     \
        }                                                                                          \
    }                                                                                              \
    KERNEL_BY_VALUES(name, sizeof(name##_value) + sizeof(name##_index),                            \
                     offsetof(name##_pair, index) - sizeof(name##_value))

OUT_OF_LINE static void run_by_blocks(char *memory, const char *packed, const struct run *run,
                                      const struct kernel *kernel)
{
    void (*const block)(char *, const char *, int64_t) = kernel->block;
    EACH_BLOCK(block, each.bytes, 1);
}

#define DEFINE_KERNEL(form, type, op, FORMULA, value, twin)                                        \
    form##_KERNEL(kernel_##op##_##value, type, FORMULA)
// NOLINTNEXTLINE(readability-function-size): a loop for each width
KERNEL_ROWS(DEFINE_KERNEL)

/* NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression) */

const struct kernel *kernel_table[KERNEL_CODES];
static enum kernels_choice instruction_set;

static enum kernels_choice instruction_set_choose(void)
{
    enum kernels_choice best = KERNELS_BASE;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        best = KERNELS_AVX2;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        best = KERNELS_AVX512;
#endif
    if (settings_load() == MPI_SUCCESS && settings.kernels >= KERNELS_BASE)
        return (enum kernels_choice)min64(settings.kernels, best);
    return best;
}

/* What each form leaves to be set at run time. */
#define VECTOR_SET_UP(name)                                                                        \
    (name).block = VECTOR_BLOCK(name, instruction_set), (name).mirror = &(name)
#define REAL_SET_UP(name)                                                                          \
    VECTOR_SET_UP(name), VECTOR_SET_UP(name##_mirror), (name).mirror = &name##_mirror,             \
                                                       name##_mirror.mirror = &(name)
#define MAIN_SET_UP(name)                                                                          \
    REAL_SET_UP(name), (name).gather = name##_gather, (name).total = name##_total
#define SCALAR_SET_UP(name) (void)0
#define PAIR_SET_UP(name) (void)0

#define ENTER_KERNEL(form, type, op, FORMULA, value, twin)                                         \
    form##_SET_UP(kernel_##op##_##value);                                                          \
    kernel_table[kernel_code(VALUE_##value, OP_##op)] = &kernel_##op##_##value;                    \
    kernel_table[kernel_code(VALUE_##twin, OP_##op)] = &kernel_##op##_##value;

static void kernels_enter_all(void)
{
    instruction_set = instruction_set_choose();
    for (int value = 0; value < VALUE_COUNT; value++)
        kernel_table[kernel_code((enum value)value, OP_REPLACE)] = &copy_kernel;
    KERNEL_ROWS(ENTER_KERNEL)
}

void kernels_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, kernels_enter_all);
}

const char *reducer_instruction_set(void)
{
    static const char *const names[] = {
        [KERNELS_BASE] = "base", [KERNELS_AVX2] = "avx2", [KERNELS_AVX512] = "avx512"};
    kernels_load();
    return names[instruction_set];
}
