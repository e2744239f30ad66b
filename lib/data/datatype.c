/* Makes the layouts of derived datatypes, and caches each as an attribute of its type: handles are
 * reused, so they cannot be the key. */
#include "data/datatype.h"

#include "host/host.h"
#include "util/error.h"
#include "util/handle_cache.h"
#include "util/list.h"

#include <pthread.h>
#include <stdlib.h>

struct derived {
    struct layout layout;
    MPI_Datatype handle;
    atomic_int references;
    struct shape shape, value_shape;
    struct arena arena;
};

/* Held to look for an attribute and set it, so that a type gets only one. */
static pthread_mutex_t cache_mutex = PTHREAD_MUTEX_INITIALIZER;
static int keyval = MPI_KEYVAL_INVALID;

static const struct shape no_shape = {.kind = SHAPE_BLOCK, .blocks = 1, .count = 1, .scale = 1};
const struct layout layout_of_nothing = {.dense = true,
                                         .predefined = true,
                                         .ops = ~0U,
                                         .type = MPI_DATATYPE_NULL,
                                         .shape = &no_shape,
                                         .value_shape = &no_shape};

static struct handle_cache recent;

OUT_OF_LINE static void derived_free(struct derived *derived)
{
    arena_free(&derived->arena);
    free(derived);
}

static void layout_count(const struct layout *layout, int change)
{
    if (likely(layout->predefined))
        return;
    struct derived *derived = container_of(layout, struct derived, layout);
    /* Always atomic: the helper lets go of a result's layout. */
    if (atomic_fetch_add(&derived->references, change) + change == 0)
        derived_free(derived);
}

void layout_retain(const struct layout *layout)
{
    layout_count(layout, 1);
}

void layout_release(const struct layout *layout)
{
    layout_count(layout, -1);
}

static int layout_forget(MPI_Datatype type, int key, void *layout, void *state)
{
    (void)type, (void)key, (void)state; /* the handle that MPI passes need not be the user's */
    handle_cache_set(&recent, (uintptr_t)container_of(layout, struct derived, layout)->handle,
                     NULL);
    layout_release(layout);
    return MPI_SUCCESS;
}

static void layouts_end(void)
{
    (void)CHECK_MPI(MPI_Type_free_keyval(&keyval));
}

static int layouts_start(void)
{
    if (keyval != MPI_KEYVAL_INVALID)
        return MPI_SUCCESS;
    TRY(basics_load());
    TRY_MPI(MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, layout_forget, &keyval, NULL));
    lifetime_at_end(layouts_end);
    return MPI_SUCCESS;
}

/* MPI has no query for this, but refuses to pack even nothing of such a type. */
static int type_check_committed(MPI_Datatype type, const char *name)
{
    char in = 0, out = 0;
    int position = 0;
    if (MPI_Pack(&in, 0, type, &out, 1, &position, host.self) != MPI_SUCCESS)
        return error_set(MPI_ERR_TYPE, "%s is not a committed datatype", name);
    return MPI_SUCCESS;
}

static int derived_make(struct derived *derived, MPI_Datatype type, const char *name)
{
    MPI_Count size = 0, lb = 0, extent = 0;
    struct flattening flattening = {.arena = &derived->arena};
    const struct shape *shape = &derived->shape;
    TRY_MPI(MPI_Type_size_x(type, &size));
    TRY_MPI(MPI_Type_get_extent_x(type, &lb, &extent));
    TRY(flatten(&flattening, type, &derived->shape));
    if (shape->size != size)
        return error_set(MPI_ERR_TYPE, "%s has size %lld, but its contents make %lld bytes", name,
                         (long long)size, (long long)shape->size);
    const struct layout *basic = flattening.mixed ? NULL : flattening.basic;
    flattening.whole_values = basic && basic->value_shape != basic->shape;
    if (flattening.whole_values)
        TRY(flatten(&flattening, type, &derived->value_shape));
    const unsigned ops = basic ? basic->ops : 1U << OP_REPLACE;
    derived->layout =
        (struct layout){.size = size,
                        .extent = extent,
                        .true_lb = shape->low,
                        .true_ub = shape->high,
                        .dense = shape->kind == SHAPE_BLOCK && size == extent,
                        .ops = size == 0 ? ~0U : ops,
                        .value = basic ? basic->value : VALUE_OPAQUE,
                        .type = MPI_DATATYPE_NULL,
                        .basic = basic,
                        .lb = lb,
                        .shape = shape,
                        .value_shape = flattening.whole_values ? &derived->value_shape : shape};
    return MPI_SUCCESS;
}

/* Gives the type's own reference. Flattening may find that the type is a predefined one without a
   name, which needs no attribute. */
static int layout_find_or_make(MPI_Datatype type, const char *name, const struct layout **layout)
{
    int found = 0;
    TRY(layouts_start());
    if ((*layout = basic_find(type)))
        return MPI_SUCCESS;
    TRY_MPI(MPI_Type_get_attr(type, keyval, (void *)layout, &found));
    if (found && *layout)
        return MPI_SUCCESS;
    TRY(type_check_committed(type, name));
    struct derived *derived = calloc(1, sizeof(*derived));
    if (!derived)
        return error_no_memory("a datatype's layout");
    derived->handle = type;
    derived->references = 1;
    int code = derived_make(derived, type, name);
    *layout = basic_find(type);
    if (code == MPI_SUCCESS && !*layout)
        code = CHECK_MPI(MPI_Type_set_attr(type, keyval, &derived->layout));
    if (code == MPI_SUCCESS && !*layout)
        *layout = &derived->layout;
    else
        derived_free(derived);
    return code;
}

OUT_OF_LINE static int layout_find(MPI_Datatype type, const char *name,
                                   const struct layout **layout)
{
    if (type == MPI_DATATYPE_NULL || !type)
        return error_set(MPI_ERR_TYPE, "%s is %s", name,
                         type == MPI_DATATYPE_NULL ? "MPI_DATATYPE_NULL" : "0, not a datatype");
    pthread_mutex_lock(&cache_mutex);
    const int code = layout_find_or_make(type, name, layout);
    pthread_mutex_unlock(&cache_mutex);
    if (code == MPI_SUCCESS)
        handle_cache_set(&recent, (uintptr_t)type, (void *)(uintptr_t)*layout);
    return code;
}

int layout_get(MPI_Datatype type, const char *name, const struct layout **layout)
{
    const struct layout *found = handle_cache_get(&recent, (uintptr_t)type);
    if (unlikely(!found))
        TRY(layout_find(type, name, &found));
    layout_count(found, 1);
    *layout = found;
    return MPI_SUCCESS;
}

const struct layout *layout_if_predefined(MPI_Datatype type)
{
    const struct layout *found = handle_cache_get(&recent, (uintptr_t)type);
    return found && found->predefined ? found : NULL;
}

void layout_compact(struct compact_layout *compact, const struct layout *original,
                    const char *array, bool for_kernel)
{
    const struct layout *basic =
        for_kernel && original->basic ? original->basic : basic_find(MPI_BYTE);
    const int64_t count = original->size / basic->size;
    struct layout *layout = &compact->layout;
    *compact = (struct compact_layout){.layout = *original, .original = original, .array = array};
    shape_repeat(&compact->shape, basic->shape, count, basic->extent);
    shape_repeat(&compact->value_shape, basic->value_shape, count, basic->extent);
    layout->shape = &compact->shape;
    layout->value_shape = &compact->value_shape;
    layout->lb = layout->true_lb = 0;
    layout->extent = layout->true_ub = count * basic->extent;
    layout->dense = basic->dense;
    layout->is_compact = true;
}
