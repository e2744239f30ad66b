/* Hands MPI_Reduce_local whole, aligned elements in the user's layout, a bounded batch at a time.
 */
#include "data/reduce_local.h"

#include "data/islands.h"
#include "util/list.h"
#include "util/lock.h"
#include "util/stats.h"

#include <stdlib.h>
#include <sys/mman.h>

/* A batch covers about BATCH_BYTES, or is one element. The lock guards the scratch, of which only
   the pages that a layout names are ever touched. */
enum { BATCH_BYTES = 32 * KIB, SCRATCH_BYTES = 4 * MIB, ALIGNMENT = CACHE_LINE };
static char scratch[SCRATCH_BYTES];

struct reduction {
    MPI_Op op;
    MPI_Datatype type;
    const struct layout *layout;
    bool swapped;
};

static int reduction_call(const struct reduction *reduction, const char *in, char *buffer,
                          int64_t count)
{
    stats[STAT_reduce_local_calls]++;
    lock_note_mpi(true);
    const int code = MPI_Reduce_local(in, buffer, (int)count, reduction->type, reduction->op);
    lock_note_mpi(false);
    return error_from_mpi(code, "MPI_Reduce_local");
}

/* Lays the packed elements out at `in`, which has the buffer's `shape`, and reduces them. MPI
   leaves the result in its right operand. */
static int reduction_call_on(const struct reduction *reduction, const struct shape *shape,
                             const char *data, char *in, char *buffer, int64_t count)
{
    shape_reduce(shape, in, 0, data, shape->size, &copy_kernel);
    if (!reduction->swapped)
        return reduction_call(reduction, in, buffer, count);
    TRY(reduction_call(reduction, buffer, in, count));
    shape_fold(shape, in, buffer, NULL);
    return MPI_SUCCESS;
}

/* Whether packed data can stand as it is for elements like those at `buffer`. No type asks for more
   alignment than divides its extent. */
static bool is_laid_out(const struct layout *layout, const char *data, const char *buffer)
{
    if (!layout->dense || layout->lb != layout->true_lb)
        return false;
    const uintptr_t sizes = (uintptr_t)layout->extent | ALIGNMENT;
    const uintptr_t shift = (uintptr_t)data - (uintptr_t)layout->true_lb - (uintptr_t)buffer;
    return shift % (sizes & -sizes) == 0 && shift != 0;
}

/* Address space only: a type may spread a few bytes over gigabytes. */
static char *room_reserve(int64_t bytes)
{
    if (bytes <= SCRATCH_BYTES)
        return scratch;
    char *room = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    (void)madvise(room, (size_t)bytes, MADV_NOHUGEPAGE);
    return room;
}

/* False if the elements are not so far-flung as to need it, or it cannot be done. */
static bool reduction_call_on_islands(const struct reduction *reduction, const struct shape *shape,
                                      const char *data, char *buffer, int64_t count, int *code)
{
    struct islands islands;
    char *in;
    if (shape->high - shape->low < INT64_C(1) << 36 || !islands_map(&islands, shape, buffer, &in))
        return false;
    *code = reduction_call_on(reduction, shape, data, in, buffer, count);
    islands_unmap(&islands);
    return true;
}

/* The room covers whole extents, as an op may copy a struct with its padding. */
static int reduction_unpack_and_call(const struct reduction *reduction, const char *data,
                                     char *buffer, int64_t count)
{
    const struct layout *layout = reduction->layout;
    struct shape shape;
    shape_repeat(&shape, layout->shape, count, layout->extent);
    int code;
    if (reduction_call_on_islands(reduction, &shape, data, buffer, count, &code))
        return code;
    const int64_t end = layout->lb + count * layout->extent;
    const int64_t low = min64(shape.low, min64(layout->lb, end));
    const int64_t bytes = max64(shape.high, max64(layout->lb, end)) - low + ALIGNMENT;
    char *room = room_reserve(bytes);
    if (!room)
        return error_set(MPI_ERR_NO_MEM, "no room to lay out %lld bytes for a user op",
                         (long long)bytes);
    char *in = address_add(room, -low);
    in = address_add(in, (int64_t)(((uintptr_t)buffer - (uintptr_t)in) % ALIGNMENT));
    code = reduction_call_on(reduction, &shape, data, in, buffer, count);
    if (room != scratch)
        munmap(room, (size_t)bytes);
    return code;
}

/* Reduces `count` packed elements into as many consecutive ones at `buffer`. */
static int reduction_apply(const struct reduction *reduction, const char *data, char *buffer,
                           int64_t count)
{
    const struct layout *layout = reduction->layout;
    const bool as_it_is = !reduction->swapped && is_laid_out(layout, data, buffer);
    const int64_t batch =
        as_it_is ? INT32_MAX : max64(1, BATCH_BYTES / max64(layout->size, llabs(layout->extent)));
    for (int64_t done = 0; done < count; done += batch) {
        const char *next = data + done * layout->size;
        char *into = address_add(buffer, done * layout->extent);
        const int64_t part = min64(count - done, batch);
        TRY(as_it_is ? reduction_call(reduction, address_add(next, -layout->true_lb), into, part)
                     : reduction_unpack_and_call(reduction, next, into, part));
    }
    return MPI_SUCCESS;
}

int reduce_local_elements(const struct reducer *reducer, const struct view *view, int64_t from,
                          const char *data, int64_t bytes)
{
    const struct reduction reduction = {
        reducer->op, view->layout->predefined ? view->layout->type : reducer->type, view->layout,
        reducer->swapped};
    const int64_t size = view->layout->size, extent = view->layout->extent;
    const int64_t first = from / size, count = bytes / size;
    if (!view->list)
        return reduction_apply(&reduction, data, address_add(view->base, first * extent), count);
    const int *indices = view->list->indices + first;
    for (int64_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && indices[end] == (int64_t)indices[end - 1] + 1)
            end++;
        TRY(reduction_apply(&reduction, data + start * size,
                            address_add(view->base, indices[start] * extent), end - start));
    }
    return MPI_SUCCESS;
}

struct value_cursor {
    struct cursor cursor;
    struct reduction reduction;
    const char *base, *data;
    int error;
};

/* A pair's extent is more than its size, so its arrays come as runs of one value a block. */
static void values_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                         int64_t position)
{
    struct value_cursor *values = container_of(cursor, struct value_cursor, cursor);
    const struct layout *basic = values->reduction.layout;
    const bool is_array =
        run->bytes == basic->size && run->stride == basic->extent && !run->indices;
    const int64_t blocks = is_array ? 1 : run->count;
    const int64_t count = is_array ? run->count : run->bytes / basic->size;
    const int64_t together = is_array || basic->dense ? count : 1;
    for (int64_t i = 0; i < blocks; i++) {
        const int64_t block = offset + run_place(run, i);
        for (int64_t j = 0; j < count && values->error == MPI_SUCCESS; j += together)
            values->error = reduction_apply(
                &values->reduction, values->data + position + run->step * i + j * basic->size,
                address_add(values->base, block + j * basic->size), together);
    }
}

int reduce_local_values(MPI_Op op, const struct view *view, int64_t from, const char *data,
                        int64_t bytes)
{
    const struct layout *basic = view->layout->basic;
    struct value_cursor values = {
        {.visit = values_visit}, {op, basic->type, basic, false}, view->base, data, MPI_SUCCESS};
    struct shape levels[BOX_AXES];
    cursor_walk(&values.cursor, view_shape(view, view->layout->value_shape, levels), from, bytes);
    return values.error;
}
