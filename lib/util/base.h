/* Small helpers that every layer uses. */
#ifndef ACCRUE_UTIL_BASE_H
#define ACCRUE_UTIL_BASE_H

#include <stdint.h>
#include <time.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
/* On the entry to a short message's path. With link-time optimisation it inlines across files. */
#define FLATTEN __attribute__((flatten))
#define OUT_OF_LINE __attribute__((noinline))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { CACHE_LINE = 64, KIB = 1 << 10, MIB = 1 << 20 };
enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND, SECOND = 1000 * MILLISECOND };

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t round_up(int64_t value, int64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/* Monotonic nanoseconds. */
static inline int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

/* One turn of a polling loop. */
static inline void spin_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Spreads a key over `bits` bits, by Fibonacci hashing. */
static inline uint64_t hash_bits(uint64_t key, int bits)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

#endif
