/* Checks an op against a datatype, and sends data to its kernel or to MPI_Reduce_local. */
#include "data/reduce.h"

#include "data/cursor.h"
#include "data/datatype.h"
#include "host/hook.h"
#include "util/base.h"
#include "util/list.h"
#include "util/lock.h"
#include "util/stats.h"

#include <stdlib.h>
#include <sys/mman.h>

/* ---- Islands ----
 *
 * Scratch for a shape whose few blocks lie terabytes apart, as from MPI_BOTTOM. The address space
 * may have no gap that wide, so only the islands around the blocks are mapped. */

enum { ISLANDS_MAX = 256 };

struct islands {
    struct cursor cursor;
    uintptr_t buffer, shift;
    int count; /* above ISLANDS_MAX if there are too many */
    uintptr_t starts[ISLANDS_MAX];
};

/* An island is a whole number of pages on any processor. */
enum { ISLAND = 64 * KIB, NEAREST_SHIFT_BITS = 24, FARTHEST_SHIFT_BITS = 44 };

static void islands_add(struct islands *islands, uintptr_t start)
{
    int i = 0;
    while (i < islands->count && islands->starts[i] != start)
        i++;
    if (i == islands->count && islands->count++ < ISLANDS_MAX)
        islands->starts[i] = start;
}

static void islands_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                          int64_t position)
{
    (void)position;
    struct islands *islands = container_of(cursor, struct islands, cursor);
    for (int64_t i = 0; i < run->count; i++) {
        const uintptr_t block = islands->buffer + (uintptr_t)(offset + run_place(run, i));
        for (uintptr_t start = block - block % ISLAND;
             start < block + (uintptr_t)run->bytes && islands->count <= ISLANDS_MAX;
             start += ISLAND)
            islands_add(islands, start);
    }
}

static char *island_address(const struct islands *islands, int index)
{
    return address_add(NULL, (int64_t)(islands->starts[index] + islands->shift));
}

static void unmap_first(const struct islands *islands, int count)
{
    for (int i = 0; i < count; i++)
        munmap(island_address(islands, i), ISLAND);
}

/* The address is only a hint, which the kernel takes if nothing is there. */
static bool islands_try(struct islands *islands, uintptr_t shift)
{
    islands->shift = shift;
    for (int i = 0; i < islands->count; i++) {
        char *wanted = island_address(islands, i);
        char *got =
            mmap(wanted, ISLAND, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (got == wanted)
            continue;
        if (got != MAP_FAILED)
            munmap(got, ISLAND);
        unmap_first(islands, i);
        return false;
    }
    return true;
}

/* Maps a twin of the shape at `buffer`, equally aligned, and gives its base. False if it cannot. */
static bool islands_map(struct islands *islands, const struct shape *shape, const char *buffer,
                        char **twin)
{
    islands->cursor = (struct cursor){.visit = islands_visit};
    islands->buffer = (uintptr_t)buffer;
    islands->count = 0;
    cursor_walk(&islands->cursor, shape, 0, shape->size);
    for (int bits = FARTHEST_SHIFT_BITS; bits >= NEAREST_SHIFT_BITS; bits--) {
        const uintptr_t distance = (uintptr_t)(UINT64_C(1) << bits);
        if (islands->count <= ISLANDS_MAX &&
            (islands_try(islands, -distance) || islands_try(islands, distance))) {
            *twin = address_add(buffer, (int64_t)islands->shift);
            return true;
        }
    }
    return false;
}

/* ---- MPI_Reduce_local ----
 *
 * It gets whole, aligned elements in the user's layout, a bounded batch at a time. Under the lock,
 * inside a user's call. */

/* A batch covers about BATCH_BYTES, or is one element. The lock guards the scratch, of which only
   the pages that a layout names are ever touched. */
enum { BATCH_BYTES = 32 * KIB, SCRATCH_BYTES = 4 * MIB, ALIGNMENT = CACHE_LINE };
enum operand { OPERAND_INCOMING, OPERAND_HELD, OPERANDS };
static char scratch[OPERANDS][SCRATCH_BYTES];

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

/* Scratch in the shape of some of the user's elements, and aligned as they are. */
struct twin {
    struct shape shape;
    char *base;
    char *mapping; /* address space only: a type may spread a few bytes over gigabytes */
    size_t mapped;
    struct islands islands;
};

/* The room covers whole extents, as an op may copy a struct with its padding. */
static int twin_open(struct twin *twin, enum operand operand, const struct layout *layout,
                     const char *buffer, int64_t count)
{
    struct shape *shape = &twin->shape;
    shape_repeat(shape, layout->shape, count, layout->extent);
    twin->mapping = NULL;
    if (shape->high - shape->low >= INT64_C(1) << 36 &&
        islands_map(&twin->islands, shape, buffer, &twin->base))
        return MPI_SUCCESS;
    twin->islands.count = 0;
    const int64_t end = layout->lb + count * layout->extent;
    const int64_t low = min64(shape->low, min64(layout->lb, end));
    twin->mapped = (size_t)(max64(shape->high, max64(layout->lb, end)) - low + ALIGNMENT);
    char *room = scratch[operand];
    if (twin->mapped > SCRATCH_BYTES) {
        room = twin->mapping = mmap(NULL, twin->mapped, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (room == MAP_FAILED)
            return error_set(MPI_ERR_NO_MEM, "no room to lay out %zu bytes for a user op",
                             twin->mapped);
        (void)madvise(room, twin->mapped, MADV_NOHUGEPAGE);
    }
    room = address_add(room, -low);
    twin->base = address_add(room, (int64_t)(((uintptr_t)buffer - (uintptr_t)room) % ALIGNMENT));
    return MPI_SUCCESS;
}

static void twin_close(const struct twin *twin)
{
    unmap_first(&twin->islands, twin->islands.count);
    if (twin->mapping)
        munmap(twin->mapping, twin->mapped);
}

static int reduction_unpack_and_call(const struct reduction *reduction, const char *data,
                                     char *buffer, int64_t count)
{
    struct twin in;
    TRY(twin_open(&in, OPERAND_INCOMING, reduction->layout, buffer, count));
    const int code = reduction_call_on(reduction, &in.shape, data, in.base, buffer, count);
    twin_close(&in);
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

/* One by one, since the original's elements may overlap. */
static int reduce_local_compact(const struct reducer *reducer, const struct view *view,
                                int64_t first, const char *data, int64_t count)
{
    const struct compact_layout *compact = (const struct compact_layout *)view->layout;
    const struct reduction reduction = {reducer->op, reducer->type, compact->original,
                                        reducer->swapped};
    const int64_t size = view->layout->size;
    struct twin held;
    int code = MPI_SUCCESS;
    TRY(twin_open(&held, OPERAND_HELD, compact->original, compact->array, 1));
    for (int64_t i = first; i < first + count && code == MPI_SUCCESS; i++, data += size) {
        char *element = view->base + size * (view->list ? index_list_at(view->list, i) : i);
        shape_reduce(&held.shape, held.base, 0, element, size, &copy_kernel);
        code = reduction_apply(&reduction, data, held.base, 1);
        shape_pack(&held.shape, held.base, 0, element, size);
    }
    twin_close(&held);
    return code;
}

/* Both reduce `data` into bytes [from, from + bytes) of the packed view. The first takes whole
   elements, for a user op; the second whole basic values, for a predefined one. */
static int reduce_local_elements(const struct reducer *reducer, const struct view *view,
                                 int64_t from, const char *data, int64_t bytes)
{
    const struct reduction reduction = {
        reducer->op, view->layout->predefined ? view->layout->type : reducer->type, view->layout,
        reducer->swapped};
    const int64_t size = view->layout->size, extent = view->layout->extent;
    const int64_t first = from / size, count = bytes / size;
    if (view->layout->is_compact)
        return reduce_local_compact(reducer, view, first, data, count);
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

static int reduce_local_values(MPI_Op op, const struct view *view, int64_t from, const char *data,
                               int64_t bytes)
{
    const struct layout *basic = view->layout->basic;
    struct value_cursor values = {
        {.visit = values_visit}, {op, basic->type, basic, false}, view->base, data, MPI_SUCCESS};
    struct shape levels[BOX_AXES];
    cursor_walk(&values.cursor, view_shape(view, view->layout->value_shape, levels), from, bytes);
    return values.error;
}

/* ---- Reducers ---- */

#define OP_NAME(name) "MPI_" #name,
static const char *const op_names[] = {OPS(OP_NAME)};

enum op op_from_handle(MPI_Op handle)
{
#define OP_MATCH(name)                                                                             \
    if (handle == MPI_##name)                                                                      \
        return OP_##name;
    OPS(OP_MATCH)
    return OP_COUNT;
}

__attribute__((cold)) static int reducer_refuse(enum op op, const struct layout *layout)
{
    if (!layout->basic)
        return error_set(MPI_ERR_TYPE,
                         "op is %s, which needs a datatype built from one predefined type, "
                         "but the datatype mixes several",
                         op_names[op]);
    return error_set(MPI_ERR_OP, "op is %s, which is not defined for %s", op_names[op],
                     basic_name(layout->basic));
}

static int reducer_init_user(struct reducer *reducer, MPI_Op op, MPI_Datatype type,
                             const struct layout *layout)
{
    if (op == MPI_OP_NULL || op == MPI_NO_OP)
        return error_set(MPI_ERR_OP, "op is %s, which reduces nothing",
                         op == MPI_NO_OP ? "MPI_NO_OP" : "MPI_OP_NULL");
    *reducer = (struct reducer){.needs_mpi = true,
                                .unit = max64(layout->size, 1),
                                .op = op,
                                .type = layout->predefined ? MPI_DATATYPE_NULL : type};
    return MPI_SUCCESS;
}

/* Some MPIs refuse quadruple precision, and others take it for long double. */
static bool mpi_can_reduce(enum value value)
{
    return value != VALUE_QUAD && value != VALUE_QUAD_COMPLEX;
}

int reducer_init(struct reducer *reducer, MPI_Op op, MPI_Datatype type, const struct layout *layout,
                 bool prefer_mpi)
{
    const enum op index = op_from_handle(op);
    if (unlikely(index == OP_COUNT))
        return reducer_init_user(reducer, op, type, layout);
    if (unlikely(!(layout->ops >> index & 1)))
        return reducer_refuse(index, layout);
    /* An empty type takes any op, and has no basic type to go by. */
    const bool copies = index == OP_REPLACE || layout->size == 0;
    const int code = kernel_code(layout->value, copies ? OP_REPLACE : index);
    const struct kernel *kernel = kernel_table[code];
    *reducer = (struct reducer){.needs_mpi = prefer_mpi && !copies && mpi_can_reduce(layout->value),
                                .replaces = index == OP_REPLACE,
                                .code = code,
                                .kernel = kernel,
                                .unit = copies ? 1 : layout->basic->size,
                                .op = op};
    return MPI_SUCCESS;
}

/* MPI_Type_dup would not do: the op must see the user's own handle, which stays valid for as long
   as another type is built on it. */
int reducer_keep(struct reducer *reducer)
{
    if (likely(reducer->kernel))
        return MPI_SUCCESS;
    TRY(op_hold(reducer->op));
    reducer->is_kept = true;
    reducer->keeper = MPI_DATATYPE_NULL;
    if (reducer->type == MPI_DATATYPE_NULL)
        return MPI_SUCCESS;
    const int code = CHECK_MPI(MPI_Type_contiguous(1, reducer->type, &reducer->keeper));
    if (code != MPI_SUCCESS)
        reducer_drop(reducer);
    return code;
}

void reducer_drop(struct reducer *reducer)
{
    if (likely(!reducer->is_kept))
        return;
    reducer->is_kept = false;
    if (reducer->keeper != MPI_DATATYPE_NULL)
        (void)CHECK_MPI(MPI_Type_free(&reducer->keeper));
    op_release(reducer->op);
}

OUT_OF_LINE int reducer_apply(const struct reducer *reducer, const struct view *view, int64_t from,
                              const char *data, int64_t bytes)
{
    if (unlikely(reducer->needs_mpi))
        return reducer->kernel ? reduce_local_values(reducer->op, view, from, data, bytes)
                               : reduce_local_elements(reducer, view, from, data, bytes);
    struct shape levels[BOX_AXES];
    shape_reduce(view_shape(view, reducer_shape(reducer, view->layout), levels), view->base, from,
                 data, bytes, reducer->kernel);
    return MPI_SUCCESS;
}

/* A user op needs a whole element, so the buffer's own values stand in for those that never came,
   and are put back afterwards. Part of a basic value has no meaning, and changes nothing. */
OUT_OF_LINE int reducer_apply_partly(const struct reducer *reducer, const struct view *view,
                                     int64_t from, char *data, int64_t bytes)
{
    if (reducer->kernel)
        return MPI_SUCCESS;
    const int64_t missing = reducer->unit - bytes;
    view_pack(view, from + bytes, data + bytes, missing);
    const int code = reducer_apply(reducer, view, from, data, reducer->unit);
    struct shape levels[BOX_AXES];
    shape_reduce(view_shape(view, view->layout->shape, levels), view->base, from + bytes,
                 data + bytes, missing, &copy_kernel);
    return code;
}
