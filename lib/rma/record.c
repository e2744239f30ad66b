/* Checks records and reduces them into a window's memory. */
#include "rma/record.h"

#include "data/cursor.h"
#include "util/base.h"
#include "util/stats.h"

#include <string.h>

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

bool region_apply_block(const struct region *region, int64_t offset, unsigned code,
                        const char *data, int64_t bytes)
{
    const struct kernel *kernel = kernel_for_blocks(code, bytes);
    if (unlikely(!kernel || offset < 0 || offset > region->bytes - bytes - kernel->overhang))
        return false;
    run_reduce(kernel, region->base + offset, data, &(struct run){.count = 1, .bytes = bytes});
    stats_count(STAT_rma_messages, bytes);
    return true;
}

static bool region_apply_run(const struct region *region, int64_t offset,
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
                    region->bytes))
        return false;
    run_reduce(kernel, address_add(region->base, offset), data, run);
    return true;
}

static bool region_apply_indexed(const struct region *region, int64_t offset,
                                 const struct kernel *kernel, const struct run *run,
                                 const char *indices, const char *data)
{
    int aligned[INDEX_GROUP];
    struct run group = *run;
    group.indices = aligned;
    for (int64_t done = 0; done < run->count; done += group.count) {
        group.count = min64(run->count - done, INDEX_GROUP);
        memcpy(aligned, indices + done * (int64_t)sizeof(int), (size_t)group.count * sizeof(int));
        if (!region_apply_run(region, offset, kernel, &group, data + done * run->bytes))
            return false;
    }
    return true;
}

OUT_OF_LINE static bool region_apply_repeat(const struct region *region,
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
    return indexed ? region_apply_indexed(region, record->offset, kernel, &run, indices, data)
                   : region_apply_run(region, record->offset, kernel, &run, data);
}

static bool region_apply_next(const struct region *region, struct reader *reader)
{
    struct record record;
    const char *fields = reader_take(reader, sizeof record);
    if (unlikely(!fields))
        return false;
    memcpy(&record, fields, sizeof record);
    if (record.form != RECORD_BLOCK)
        return region_apply_repeat(region, &record, reader);
    const char *data = reader_take(reader, record.bytes);
    return data && region_apply_block(region, record.offset, record.code, data, record.bytes);
}

FLATTEN bool region_apply_records(const struct region *region, const char *records, int64_t bytes)
{
    struct reader reader = {.next = records, .left = bytes};
    while (reader.left > 0)
        if (unlikely(!region_apply_next(region, &reader)))
            return false;
    return true;
}
