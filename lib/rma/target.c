/* The target's side: checks what arrives, and applies it. */
#include "data/cursor.h"
#include "rma/origin.h"
#include "rma/window.h"
#include "util/base.h"
#include "util/stats.h"

#include <string.h>

/* ---- Records ---- */

/* Indices arrive unaligned, so they are copied out, this many at a time. */
enum { INDEX_GROUP = 512 };

struct reader {
    const char *next;
    int64_t left;
};

/* NULL if the packet ends first. */
static const char *reader_take(struct reader *reader, int64_t bytes)
{
    if (unlikely(bytes > reader->left))
        return NULL;
    reader->next += bytes;
    reader->left -= bytes;
    return reader->next - bytes;
}

/* NULL unless `code` names a kernel and a block of `bytes` holds whole values. */
static const struct kernel *kernel_for_blocks(unsigned code, int64_t bytes)
{
    const struct kernel *kernel = kernel_from_code(code);
    if (unlikely(!kernel || bytes == 0))
        return NULL;
    const int64_t width = kernel->width;
    const bool is_power_of_two = (width & (width - 1)) == 0;
    return (is_power_of_two ? bytes & (width - 1) : bytes % width) == 0 ? kernel : NULL;
}

bool memory_apply_block(const struct window_memory *memory, int64_t offset, unsigned code,
                        const char *data, int64_t bytes)
{
    const struct kernel *kernel = kernel_for_blocks(code, bytes);
    if (unlikely(!kernel || offset < 0 || offset > memory->bytes - bytes - kernel->overhang))
        return false;
    run_reduce(kernel, memory->base + offset, data, &(struct run){.count = 1, .bytes = bytes});
    stats_count(STAT_rma_messages, bytes);
    return true;
}

static bool memory_apply_run(const struct window_memory *memory, int64_t offset,
                             const struct kernel *kernel, const struct run *run, const char *data)
{
    int first = 0, last = (int)run->count - 1;
    if (run->indices) {
        first = last = run->indices[0];
        for (int64_t i = 1; i < run->count; i++) {
            first = run->indices[i] < first ? run->indices[i] : first;
            last = run->indices[i] > last ? run->indices[i] : last;
        }
    }
    if (!copies_fit(offset, run->stride, first, last, 0, run->bytes + kernel->overhang,
                    memory->bytes))
        return false;
    run_reduce(kernel, address_add(memory->base, offset), data, run);
    return true;
}

static bool memory_apply_indexed(const struct window_memory *memory, int64_t offset,
                                 const struct kernel *kernel, const struct run *run,
                                 const char *indices, const char *data)
{
    int aligned[INDEX_GROUP];
    struct run group = *run;
    group.indices = aligned;
    for (int64_t done = 0; done < run->count; done += group.count) {
        group.count = min64(run->count - done, INDEX_GROUP);
        memcpy(aligned, indices + done * (int64_t)sizeof(int), (size_t)group.count * sizeof(int));
        if (!memory_apply_run(memory, offset, kernel, &group, data + done * run->bytes))
            return false;
    }
    return true;
}

OUT_OF_LINE static bool memory_apply_repeat(const struct window_memory *memory,
                                            const struct record *record, struct reader *reader)
{
    struct repeat repeat;
    const struct kernel *kernel = kernel_for_blocks(record->code, record->bytes);
    const char *fields = reader_take(reader, sizeof repeat);
    if (!kernel || !fields || record->form > RECORD_INDEXED)
        return false;
    memcpy(&repeat, fields, sizeof repeat);
    if (repeat.count < 1 || repeat.count > INT32_MAX)
        return false;

    const bool indexed = record->form == RECORD_INDEXED;
    const struct run run = {.count = repeat.count,
                            .bytes = record->bytes,
                            .stride = repeat.stride,
                            .step = record->bytes};
    const char *indices = reader_take(reader, indexed ? run.count * (int64_t)sizeof(int) : 0);
    const char *data = reader_take(reader, run.count * run.bytes);
    if (!indices || !data)
        return false;
    stats_count(STAT_rma_messages, run.count * run.bytes);
    return indexed ? memory_apply_indexed(memory, record->offset, kernel, &run, indices, data)
                   : memory_apply_run(memory, record->offset, kernel, &run, data);
}

static bool memory_apply_next(const struct window_memory *memory, struct reader *reader)
{
    struct record record;
    const char *fields = reader_take(reader, sizeof record);
    if (unlikely(!fields))
        return false;
    memcpy(&record, fields, sizeof record);
    if (record.form != RECORD_BLOCK)
        return memory_apply_repeat(memory, &record, reader);
    const char *data = reader_take(reader, record.bytes);
    return data && memory_apply_block(memory, record.offset, record.code, data, record.bytes);
}

FLATTEN bool memory_apply_records(const struct window_memory *memory, const char *records,
                                  int64_t bytes)
{
    struct reader reader = {.next = records, .left = bytes};
    while (reader.left > 0)
        if (unlikely(!memory_apply_next(memory, &reader)))
            return false;
    return true;
}

/* ---- Packets ----
 *
 * They are taken as they arrive, on any thread. Each is applied at once, which keeps
 * updates in order and atomic, and leaves it to the transport to hold a fast origin back. */

static bool window_apply(const struct window *window, const struct header *header,
                         const char *payload, int64_t bytes)
{
    if (bytes == 0 || unlikely(window->drops_updates))
        return true;
    struct float_visit visit;
    float_mode_enter(&window->mode, &visit);
    const bool applied =
        header->flags & FLAG_BLOCK
            ? memory_apply_block(&window->memory, header->value, header->spare, payload, bytes)
            : memory_apply_records(&window->memory, payload, bytes);
    float_mode_leave(&visit);
    return applied;
}

static bool counters_raise(int64_t counters[], int count, int which)
{
    if (which < 0 || which >= count)
        return false;
    counters[which]++;
    return true;
}

static bool link_take_answers(struct link *link, int64_t count)
{
    if (!link || count < 1 || count > link->asked - link->answered)
        return false;
    link->answered += count;
    return true;
}

/* A refusal is an answer too, so that the origin's flush fails rather than waits. */
static void window_answer(struct window *window, struct peer *peer, int rank, bool refuses)
{
    struct link *link = window->links[rank] ? window->links[rank] : link_create(window, rank);
    if (unlikely(!link)) {
        peer_fail(peer, "there was no memory to answer it");
        return;
    }
    link->is_refused |= refuses;
    link_answer(link);
}

static bool window_take_signal(struct window *window, struct peer *peer,
                               const struct header *header)
{
    switch (header->flags & ~FLAG_BLOCK) {
    case 0:
        return true;
    case FLAG_NOTIFY:
        return counters_raise(window->counters, ACCRUE_WIN_COUNTERS, header->tag);
    case FLAG_FLUSH:
        window_answer(window, peer, header->rank, false);
        return true;
    case FLAG_ANSWER:
        return link_take_answers(window->links[header->rank], header->value);
    case FLAG_FENCE:
        return counters_raise(window->fence_arrivals, FENCE_ROUNDS, header->tag);
    case FLAG_REFUSAL:
        peer_fail(peer, "it refused a one-sided packet");
        return true;
    default:
        return false;
    }
}

void window_arrive(struct service *service, struct peer *peer, const struct header *header,
                   const char *payload, int64_t bytes)
{
    struct window *window = container_of(service, struct window, service);
    if (unlikely(!window_apply(window, header, payload, bytes) ||
                 !window_take_signal(window, peer, header)))
        window_answer(window, peer, header->rank, true);
}
