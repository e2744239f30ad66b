/* ACCRUE_CHECK: finds the buffers that a program changes while an operation on them is pending.
 *
 * A watch holds a checksum of a buffer. Accrue itself may write there, for an overlapping receive,
 * halo or window: the watch is then checked before, and summed anew after. With or without the
 * lock. */
#ifndef ACCRUE_ENGINE_WATCH_H
#define ACCRUE_ENGINE_WATCH_H

#include "data/view.h"
#include "util/list.h"
#include "util/settings.h"

/* Addresses from `low` up to `high`. */
struct address_span {
    uintptr_t low, high;
};

static inline struct address_span watch_span(const void *base, int64_t low, int64_t high)
{
    return (struct address_span){(uintptr_t)base + (uintptr_t)low,
                                 (uintptr_t)base + (uintptr_t)high};
}

struct address_span watch_span_of(const struct view *view);

struct watch {
    struct list link;
    struct view view;
    struct address_span span;
    uint64_t sum;
    int writers;
    char report[256];
};

/* The caller has filled in `view`, whose layout it keeps, and what to `report` of a change. */
void watch_begin(struct watch *watch);
void watch_end(struct watch *watch);

struct writer {
    struct list link;
    struct address_span span;
};

void watch_count_writer(struct writer *writer, int change);

/* These bracket Accrue's own writes, and do nothing unless ACCRUE_CHECK is on. */
static inline void watch_begin_writing(struct writer *writer, struct address_span span)
{
    writer->span = span;
    if (unlikely(settings.check))
        watch_count_writer(writer, 1);
}

static inline void watch_end_writing(struct writer *writer)
{
    if (unlikely(settings.check))
        watch_count_writer(writer, -1);
}

/* One line on stderr, unless there have been too many. With or without the lock. */
void watch_report(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

#endif
