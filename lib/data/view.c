/* Checks views, packs them, and tells whether two overlap. */
#include "data/view.h"

#include "util/outbound.h"

#include <string.h>

int buffer_check(const void *buffer, const char *name, const struct layout *layout, bool used)
{
    if (likely((uintptr_t)buffer > (uintptr_t)BUFFER_WITH_GAPS && buffer != MPI_IN_PLACE))
        return MPI_SUCCESS;
    if (buffer == BUFFER_WITH_GAPS)
        return error_set(MPI_ERR_BUFFER,
                         "%s is an array section that is not contiguous; pass its first element "
                         "and a datatype with the same strides",
                         name);
    if (!used || layout->size == 0)
        return MPI_SUCCESS;
    if (buffer == MPI_IN_PLACE)
        return error_set(MPI_ERR_BUFFER, "%s is MPI_IN_PLACE, which it cannot be", name);
    if (layout->true_lb < FIRST_ADDRESS)
        return error_set(MPI_ERR_BUFFER, "%s is NULL, but the call has data for it", name);
    return MPI_SUCCESS;
}

static int count_check(MPI_Count count, const char *name, const struct layout *layout)
{
    int64_t product = 0;
    if (unlikely(count < 0))
        return error_set(MPI_ERR_COUNT, "%s is %lld, which is negative", name, (long long)count);
    if (unlikely(__builtin_mul_overflow(count, layout->size, &product) ||
                 __builtin_mul_overflow(count, layout->extent, &product)))
        return error_set(MPI_ERR_COUNT, "%s is %lld, which makes 2^63 bytes or more", name,
                         (long long)count);
    return MPI_SUCCESS;
}

int view_from_arguments(const void *buffer, MPI_Count count, MPI_Datatype type,
                        const char *const names[3], struct view *view)
{
    const struct layout *layout = &layout_of_nothing;
    if (likely(type != MPI_DATATYPE_NULL) || count != 0)
        TRY(layout_get(type, names[2], &layout));
    int code = count_check(count, names[1], layout);
    if (likely(code == MPI_SUCCESS))
        code = buffer_check(buffer, names[0], layout, count > 0);
    if (likely(code == MPI_SUCCESS))
        *view = (struct view){.base = address_add(buffer, 0), .layout = layout, .count = count};
    else
        layout_release(layout);
    return code;
}

OUT_OF_LINE const struct shape *view_shape(const struct view *view, const struct shape *element,
                                           struct shape levels[BOX_AXES])
{
    if (view->list)
        return index_list_shape(view->list, element, view->layout->extent, levels);
    if (view->count == 1)
        return element;
    shape_repeat(levels, element, view->count, view->layout->extent);
    return levels;
}

/* A packet may end inside a value, so such a value is shifted aside. The longest is a complex one.
 */
// NOLINTNEXTLINE(misc-no-recursion): for a whole value, and without the shift
static void view_pack_shifted(const struct view *view, int64_t from, char *packed, int64_t bytes)
{
    enum { VALUE_MAX = 32, TILE_BYTES = 8 * KIB };
    const struct shift *shift = view->shift;
    const struct view plain = {view->base, view->layout, view->count, view->list, NULL};
    const int64_t size = view->layout->size, unit = view->layout->basic->size;
    struct float_visit visit;
    float_mode_enter(&shift->mode, &visit);
    for (int64_t part; bytes > 0; from += part, packed += part, bytes -= part) {
        const int64_t within = from % size, skipped = within % unit;
        if (skipped > 0 || bytes < unit) {
            char value[VALUE_MAX];
            view_pack_shifted(view, from - skipped, value, unit);
            memcpy(packed, value + skipped, (size_t)(part = min64(bytes, unit - skipped)));
            continue;
        }
        const int64_t count = within > 0 ? 0 : min64(bytes, max64(TILE_BYTES, size)) / size;
        const int64_t each = count > 0 ? size : min64(size - within, bytes - bytes % unit);
        const struct run run = {.count = max64(count, 1), .bytes = each, .stride = size};
        view_pack(&plain, from, packed, part = run.count * each);
        run_reduce(shift->add, packed, shift->element + within, &run);
    }
    float_mode_leave(&visit);
}

// NOLINTNEXTLINE(misc-no-recursion)
OUT_OF_LINE void view_pack(const struct view *view, int64_t from, char *packed, int64_t bytes)
{
    if (bytes == 0)
        return;
    if (unlikely(view->shift)) {
        view_pack_shifted(view, from, packed, bytes);
        return;
    }
    const char *block = view_block(view);
    struct shape levels[BOX_AXES];
    if (block)
        memcpy(packed, block + from, (size_t)bytes);
    else
        shape_pack(view_shape(view, view->layout->shape, levels), view->base, from, packed, bytes);
}

/* A packet's lines are often in the receiver's cache, and small stores fetch them one by one. A
   long copy overwrites them whole, so much scattered data is gathered close by and then copied. For
   a little, it is quicker to ask for all the lines at once. */
enum { BOUNCE_MIN = 6 * KIB, BOUNCE_BYTES = 16 * KIB };

OUT_OF_LINE void view_pack_outbound(const struct view *view, int64_t from, char *packet,
                                    int64_t bytes)
{
    const char *block = view_block(view);
    if (block) {
        outbound_copy(packet, block + from, bytes);
        return;
    }
    if (bytes < BOUNCE_MIN) {
        for (int64_t at = 0; at < bytes; at += CACHE_LINE)
            outbound_prefetch(packet + at);
        view_pack(view, from, packet, bytes);
        return;
    }
    _Alignas(CACHE_LINE) char bounce[BOUNCE_BYTES];
    for (int64_t done = 0; done < bytes; done += BOUNCE_BYTES) {
        const int64_t part = min64(bytes - done, BOUNCE_BYTES);
        view_pack(view, from + done, bounce, part);
        outbound_copy(packet + done, bounce, part);
    }
}

static bool lists_are_alike(const struct index_list *a, const struct index_list *b)
{
    const size_t bytes = (size_t)a->axes * sizeof a->counts[0];
    return a->axes > 0 && a->axes == b->axes && memcmp(a->counts, b->counts, bytes) == 0 &&
           memcmp(a->strides, b->strides, bytes) == 0;
}

/* Lists of long ranges are quicker by way of a packed tile. */
OUT_OF_LINE bool view_reduce_directly(const struct view *into, const struct view *from,
                                      const struct kernel *kernel)
{
    const struct layout *layout = into->layout;
    const struct index_list *targets = into->list, *sources = from->list;
    const int64_t extent = layout->extent, offset = layout->shape->offset;
    if (layout->shape->kind != SHAPE_BLOCK || from->layout != layout || from->shift || !targets ||
        !sources)
        return false;
    struct shape levels[BOX_AXES];
    const struct shape *shape;
    if (lists_are_alike(targets, sources) &&
        !(shape = view_shape(into, layout->shape, levels))->indices) {
        const int64_t distance = (index_list_at(sources, 0) - index_list_at(targets, 0)) * extent;
        shape_reduce_alike(shape, into->base, address_add(from->base, distance), kernel);
        return true;
    }
    if (!kernel->gather || !targets->indices || !sources->indices ||
        (targets->span_count > 0 && sources->span_count > 0))
        return false;
    kernel->gather(address_add(into->base, offset), address_add(from->base, offset),
                   &(struct run){into->count, layout->size, extent, extent, targets->indices},
                   sources->indices);
    return true;
}

static int64_t address_distance(const char *from, const char *to)
{
    return (int64_t)((uintptr_t)to - (uintptr_t)from);
}

static enum view_overlap shaped_overlap(const struct view *a, const struct view *b)
{
    if (a->base == b->base && a->layout == b->layout && a->count == b->count && !a->list &&
        !b->list)
        return VIEWS_SAME;
    struct shape a_levels[BOX_AXES], b_levels[BOX_AXES];
    const bool apart = shapes_are_apart(view_shape(a, a->layout->shape, a_levels),
                                        view_shape(b, b->layout->shape, b_levels),
                                        address_distance(a->base, b->base));
    return apart ? VIEWS_APART : VIEWS_OVERLAPPING;
}

enum view_overlap view_overlap(const struct view *a, const struct view *b)
{
    const int64_t a_bytes = view_bytes(a), b_bytes = view_bytes(b);
    if (a_bytes == 0 || b_bytes == 0)
        return VIEWS_APART;
    const char *a_block = view_block(a), *b_block = view_block(b);
    if (unlikely(!a_block || !b_block))
        return shaped_overlap(a, b);
    const int64_t distance = address_distance(a_block, b_block);
    if (distance >= a_bytes || -distance >= b_bytes)
        return VIEWS_APART;
    return distance == 0 && a_bytes == b_bytes ? VIEWS_SAME : VIEWS_OVERLAPPING;
}
