/* Cuts a stream into whole units for the reducers, and holds what cannot be applied yet.
 *
 * Only bytes below the limit are fed on. A unit that comes in parts is put together in a piece of
 * its own and applied when it is whole, and so only once all of it is below the limit. */
#include "data/sink.h"

#include "util/stats.h"

#include <string.h>

/* sink_put_view goes through this much stack, a multiple of every usual entry's size. */
enum { BOUNCE_BYTES = 96 * 128 };

/* The split units form a digital search tree, which a hash of the offset keeps balanced. Gives the
   link that holds the unit at `offset`, or the empty one where it belongs. */
static struct piece **split_find(struct sink *sink, int64_t offset)
{
    struct piece **link = &sink->splits;
    for (uint64_t path = hash_bits((uint64_t)offset, 64); *link && (*link)->offset != offset;
         path <<= 1)
        link = &(*link)->links[path >> 63];
    return link;
}

/* Any leaf below a piece may take its place. */
static void split_remove(struct piece **link)
{
    struct piece *piece = *link, **leaf = link;
    while ((*leaf)->links[0] || (*leaf)->links[1])
        leaf = &(*leaf)->links[(*leaf)->links[0] ? 0 : 1];
    struct piece *heir = *leaf;
    *leaf = NULL;
    if (heir != piece) {
        memcpy(heir->links, piece->links, sizeof(heir->links));
        *link = heir;
    }
    piece_free(piece);
}

/* Moves to the part that holds `offset`, and gives the offset within it. */
static int64_t sink_seek(struct sink *sink, int64_t offset)
{
    while (offset < sink->part_start)
        sink->part_start -= view_bytes(&(--sink->part)->view);
    for (; offset - sink->part_start >= view_bytes(&sink->part->view); sink->part++)
        sink->part_start += view_bytes(&sink->part->view);
    return offset - sink->part_start;
}

/* Every byte of every message is applied here: whole units, or the first bytes of the last. */
static void sink_apply(struct sink *sink, int64_t from, const char *data, int64_t bytes)
{
    const struct sink_part *part = sink->part;
    sink->applied += bytes;
    if (unlikely(sink->error != MPI_SUCCESS))
        return;
    struct float_visit visit;
    float_mode_enter(sink->has_mode ? &sink->mode : NULL, &visit);
    if (unlikely(bytes < part->reducer->unit))
        sink->error =
            reducer_apply_partly(part->reducer, &part->view, from, address_add(data, 0), bytes);
    else if (sink->block)
        run_reduce(part->reducer->kernel, sink->block + from, data,
                   &(struct run){.count = 1, .bytes = bytes});
    else
        sink->error = reducer_apply(part->reducer, &part->view, from, data, bytes);
    float_mode_leave(&visit);
}

static void sink_drop(struct sink *sink, int64_t bytes)
{
    if (sink->error == MPI_SUCCESS)
        sink->error = error_no_memory("data that cannot be reduced yet");
    sink->applied += bytes;
}

/* Takes bytes that lie `within` one unit of the current part, which starts at `from` there. */
static void sink_join(struct sink *sink, int64_t from, int64_t within, const char *data,
                      int64_t bytes)
{
    const int64_t unit = sink->part->reducer->unit;
    struct piece **link = split_find(sink, sink->part_start + from);
    if (!*link && !(*link = piece_new(sink->part_start + from, unit))) {
        sink_drop(sink, bytes);
        return;
    }
    struct piece *piece = *link;
    memcpy(piece->data + within, data, (size_t)bytes);
    piece->bytes += bytes;
    stats_buffer(bytes);
    if (piece->bytes == unit) {
        sink_apply(sink, from, piece->data, unit);
        split_remove(link);
    }
}

/* Most units are a power of two, which saves a division. */
static int64_t unit_remainder(int64_t bytes, int64_t unit)
{
    return likely((unit & (unit - 1)) == 0) ? bytes & (unit - 1) : bytes % unit;
}

static void sink_feed(struct sink *sink, int64_t offset, const char *data, int64_t bytes)
{
    while (bytes > 0) {
        const int64_t from = sink_seek(sink, offset), unit = sink->part->reducer->unit;
        const int64_t within = unit_remainder(from, unit);
        int64_t taken = min64(bytes, view_bytes(&sink->part->view) - from);
        if (within == 0 && taken >= unit) {
            taken -= unit_remainder(taken, unit);
            sink_apply(sink, from, data, taken);
        } else {
            taken = min64(taken, unit - within);
            sink_join(sink, from - within, within, data, taken);
        }
        offset += taken;
        data += taken;
        bytes -= taken;
    }
}

/* Nothing at or past this offset can be fed on now. */
static int64_t sink_reach(const struct sink *sink, bool may_call_mpi)
{
    if (sink->error != MPI_SUCCESS)
        return sink->capacity;
    return sink->needs_mpi && !may_call_mpi ? 0 : sink->limit;
}

OUT_OF_LINE void sink_drain(struct sink *sink, bool may_call_mpi)
{
    for (const struct piece *piece = sink->spill.first; piece; piece = sink->spill.first) {
        const int64_t bytes = min64(piece->bytes, sink_reach(sink, may_call_mpi) - piece->offset);
        if (bytes <= 0)
            return;
        sink_feed(sink, piece->offset, piece->data + piece->skipped, bytes);
        spill_consume(&sink->spill, bytes);
    }
}

OUT_OF_LINE static void sink_put_any(struct sink *sink, int64_t offset, const char *data,
                                     int64_t bytes, bool may_call_mpi)
{
    if (sink->spill.first)
        sink_drain(sink, may_call_mpi);
    const int64_t fed = max64(0, min64(bytes, sink_reach(sink, may_call_mpi) - offset));
    sink_feed(sink, offset, data, fed);
    for (int64_t done = fed; done < bytes; done += PIECE_MAX) {
        const int64_t part = min64(bytes - done, PIECE_MAX);
        if (!spill_put(&sink->spill, offset + done, data + done, part))
            sink_drop(sink, part);
    }
}

void sink_put(struct sink *sink, int64_t offset, const char *data, int64_t bytes, bool may_call_mpi)
{
    const int64_t unit = sink->block ? sink->part->reducer->unit : 0;
    if (likely(unit > 0 && bytes > 0 && offset + bytes <= sink->limit && !sink->spill.first &&
               ((offset | bytes | unit) & (unit - 1)) == 0))
        sink_apply(sink, offset, data, bytes);
    else
        sink_put_any(sink, offset, data, bytes, may_call_mpi);
}

/* False unless the view is the whole of a part, and can go there with no scratch. */
static bool sink_put_directly(struct sink *sink, int64_t offset, const struct view *view)
{
    const int64_t bytes = view_bytes(view);
    if (sink->error != MPI_SUCCESS || offset + bytes > sink->limit || sink_seek(sink, offset) != 0)
        return false;
    const struct view *target = &sink->part->view;
    const struct reducer *reducer = sink->part->reducer;
    if (view_bytes(target) != bytes || reducer->needs_mpi)
        return false;
    char *block = reducer->replaces ? view_block(target) : NULL;
    struct float_visit visit;
    float_mode_enter(sink->has_mode ? &sink->mode : NULL, &visit);
    if (block)
        view_pack(view, 0, block, bytes);
    const bool is_done = block || view_reduce_directly(target, view, reducer->kernel);
    float_mode_leave(&visit);
    sink->applied += is_done ? bytes : 0;
    return is_done;
}

void sink_put_view(struct sink *sink, int64_t offset, const struct view *view, bool may_call_mpi)
{
    const int64_t bytes = view_bytes(view);
    const char *block = view_block(view);
    if (block)
        sink_put(sink, offset, block, bytes, may_call_mpi);
    if (block || bytes == 0 || sink_put_directly(sink, offset, view))
        return;
    _Alignas(CACHE_LINE) char bounce[BOUNCE_BYTES];
    for (int64_t done = 0; done < bytes; done += BOUNCE_BYTES) {
        const int64_t part = min64(bytes - done, BOUNCE_BYTES);
        view_pack(view, done, bounce, part);
        sink_put(sink, offset + done, bounce, part, may_call_mpi);
    }
}

void sink_take(struct sink *sink, struct spill *spill, bool may_call_mpi)
{
    spill_merge(&sink->spill, spill);
    sink_drain(sink, may_call_mpi);
}

/* What is still split once everything was fed is the unit that the message ends in, or lost a
   part to an error. */
OUT_OF_LINE static void sink_finish_held(struct sink *sink, bool may_call_mpi)
{
    sink_drain(sink, may_call_mpi);
    if (sink->spill.first || sink_reach(sink, may_call_mpi) == 0)
        return;
    for (; sink->splits; split_remove(&sink->splits))
        sink_apply(sink, sink_seek(sink, sink->splits->offset), sink->splits->data,
                   sink->splits->bytes);
}

void sink_finish(struct sink *sink, int64_t bytes, bool may_call_mpi)
{
    if (unlikely(sink->applied != bytes))
        sink_finish_held(sink, may_call_mpi);
}

void sink_clear(struct sink *sink)
{
    spill_clear(&sink->spill);
    while (sink->splits)
        split_remove(&sink->splits);
}
