/* Copying into memory that another core read last, and will read next. */
#ifndef ACCRUE_UTIL_OUTBOUND_H
#define ACCRUE_UTIL_OUTBOUND_H

#include "util/base.h"

#include <string.h>

/* Starts taking a line away from its reader. */
static inline void outbound_prefetch(const void *line)
{
#ifdef __x86_64__
    /* Unless the build targets a recent processor, the builtin would fetch it only to read. */
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)line));
#else
    __builtin_prefetch(line, 1);
#endif
}

/* Vector stores first fetch each line from the other core. x86's string copy overwrites whole lines
   without that, but the C library, which expects private memory, keeps it for much longer copies.
 */
static inline void outbound_copy(char *to, const char *from, int64_t bytes)
{
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    if (bytes >= KIB) {
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
        return;
    }
#endif
    memcpy(to, from, (size_t)bytes);
}

#endif
