/* A thread's floating-point mode: rounding, traps and the flushing of tiny values. A sum is made in
 * the mode of the call that asked for it, whichever thread does the work. */
#ifndef ACCRUE_UTIL_FLOAT_MODE_H
#define ACCRUE_UTIL_FLOAT_MODE_H

#include "util/base.h"

#include <fenv.h>
#include <stdbool.h>
#include <string.h>

static inline femode_t float_mode_get(void)
{
    femode_t mode;
    memset(&mode, 0, sizeof mode);
#ifdef __x86_64__
    unsigned short control; /* in line, as the call would be a fifth of a short update */
    __asm__ volatile("fnstcw %0" : "=m"(control));
    mode.__control_word = control;
    mode.__mxcsr = __builtin_ia32_stmxcsr() & ~0x3fU; /* not the flags that results have raised */
#else
    fegetmode(&mode);
#endif
    return mode;
}

/* What a thread had before it took on another's mode. */
struct float_visit {
    bool switched;
    fenv_t own;
};

/* A null `mode` is the thread's own. */
static inline void float_mode_enter(const femode_t *mode, struct float_visit *visit)
{
    visit->switched = false;
    if (!mode)
        return;
    const femode_t own = float_mode_get();
    visit->switched = memcmp(&own, mode, sizeof own) != 0;
    if (unlikely(visit->switched)) {
        feholdexcept(&visit->own); /* a flag that is still raised could trap */
        fesetmode(mode);
    }
}

/* For a library whose own arithmetic could trap. */
static inline void float_mode_mask_traps(struct float_visit *visit)
{
    visit->switched = fegetexcept() > 0;
    if (unlikely(visit->switched))
        feholdexcept(&visit->own);
}

static inline void float_mode_leave(const struct float_visit *visit)
{
    if (unlikely(visit->switched))
        fesetenv(&visit->own);
}

#endif
