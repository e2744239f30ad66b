/* ACCRUE_CHECK: finds the buffers that a program changes while an operation on them is pending. */
#include "engine/watch.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

enum { REPORTS_MAX = 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* no other is taken under it */
static struct list watches = LIST_INITIALIZER(watches);
static struct list writers = LIST_INITIALIZER(writers);

void watch_report(const char *format, ...)
{
    static atomic_long reports;
    const long count = ++reports;
    if (count > REPORTS_MAX)
        return;
    char text[ERROR_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    error_warn("ACCRUE_CHECK: %s%s", text, count == REPORTS_MAX ? " (no more are shown)" : "");
}

struct address_span watch_span_of(const struct view *view)
{
    struct shape levels[BOX_AXES];
    const struct shape *shape = view_shape(view, view->layout->shape, levels);
    return watch_span(view->base, shape->low, shape->high);
}

/* Each step is one to one, so a change to a single word always shows. */
static uint64_t view_checksum(const struct view *view)
{
    uint64_t sum = 0;
    for (int64_t done = 0; done < view_bytes(view);) {
        uint64_t words[512];
        const int64_t bytes = min64(view_bytes(view) - done, sizeof words);
        const int64_t last = (bytes - 1) / (int64_t)sizeof *words;
        words[last] = 0;
        view_pack(view, done, (char *)words, bytes);
        for (int64_t i = 0; i <= last; i++)
            sum = hash_bits((sum ^ sum >> 32) + words[i], 64);
        done += bytes;
    }
    return sum;
}

static bool spans_overlap(struct address_span a, struct address_span b)
{
    return a.low < b.high && b.low < a.high;
}

static void watch_check(const struct watch *watch)
{
    if (view_checksum(&watch->view) != watch->sum)
        watch_report("%s", watch->report);
}

void watch_begin(struct watch *watch)
{
    watch->span = watch_span_of(&watch->view);
    watch->writers = 0;
    pthread_mutex_lock(&mutex);
    list_for_each (link, &writers)
        watch->writers += spans_overlap(container_of(link, struct writer, link)->span, watch->span);
    if (watch->writers == 0)
        watch->sum = view_checksum(&watch->view);
    list_append(&watches, &watch->link);
    pthread_mutex_unlock(&mutex);
}

void watch_end(struct watch *watch)
{
    pthread_mutex_lock(&mutex);
    if (watch->writers == 0)
        watch_check(watch);
    list_remove(&watch->link);
    pthread_mutex_unlock(&mutex);
}

OUT_OF_LINE void watch_count_writer(struct writer *writer, int change)
{
    pthread_mutex_lock(&mutex);
    if (change > 0)
        list_append(&writers, &writer->link);
    else
        list_remove(&writer->link);
    list_for_each (link, &watches) {
        struct watch *watch = container_of(link, struct watch, link);
        if (!spans_overlap(writer->span, watch->span))
            continue;
        if (watch->writers == 0)
            watch_check(watch);
        watch->writers += change;
        if (watch->writers == 0)
            watch->sum = view_checksum(&watch->view);
    }
    pthread_mutex_unlock(&mutex);
}
