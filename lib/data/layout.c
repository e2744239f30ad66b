/* Makes the layouts of derived datatypes, and caches each as an attribute of its type: handles are
 * reused, so they cannot be the key. */
#include "data/layout.h"

#include "data/basic.h"
#include "data/flatten.h"
#include "data/spill.h"
#include "host/lifetime.h"
#include "util/error.h"
#include "util/list.h"

#include <pthread.h>
#include <stdlib.h>

struct derived {
    struct layout layout;
    atomic_long references;
    struct shape shape, value_shape;
    struct arena arena;
};

/* Held to start up and to set an attribute, which is therefore never replaced under a reader. */
static pthread_mutex_t cache_mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool started;
static int keyval = MPI_KEYVAL_INVALID;

static const struct shape no_shape = {.kind = SHAPE_BLOCK, .blocks = 1, .count = 1, .scale = 1};
const struct layout layout_of_nothing = {.dense = true,
                                         .predefined = true,
                                         .ops = ~0U,
                                         .type = MPI_DATATYPE_NULL,
                                         .shape = &no_shape,
                                         .value_shape = &no_shape};

struct recent_layout recent_layouts[1 << RECENT_LAYOUT_BITS];

static void derived_free(struct derived *derived)
{
    arena_free(&derived->arena);
    free(derived);
}

OUT_OF_LINE void layout_count(const struct layout *layout, int change)
{
    struct derived *derived = container_of(layout, struct derived, layout);
    if (atomic_fetch_add_explicit(&derived->references, change, memory_order_acq_rel) == -change)
        derived_free(derived);
}

static int layout_forget(MPI_Datatype type, int key, void *layout, void *state)
{
    (void)type, (void)key, (void)state;
    /* By layout: the handle that MPI passes need not be the one that the user had. */
    for (int i = 0; i < COUNT_OF(recent_layouts) && !host.is_threaded; i++) {
        if (recent_layouts[i].layout == layout)
            recent_layouts[i].layout = NULL;
    }
    layout_release(layout);
    return MPI_SUCCESS;
}

static void layouts_end(void)
{
    (void)CHECK_MPI(MPI_Type_free_keyval(&keyval));
    pieces_end();
}

static int layouts_start(void)
{
    if (atomic_load_explicit(&started, memory_order_relaxed))
        return MPI_SUCCESS;
    TRY(basics_load());
    TRY_MPI(MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, layout_forget, &keyval, NULL));
    lifetime_at_end(layouts_end);
    atomic_store_explicit(&started, true, memory_order_release);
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

/* Sets `*layout` to NULL if there is none yet. */
static int cache_look_up(MPI_Datatype type, const struct layout **layout)
{
    *layout = layout_if_known(type);
    if (*layout || (*layout = basic_find(type))) {
        layout_retain(*layout);
        return MPI_SUCCESS;
    }
    struct layout *cached = NULL;
    int found = 0;
    TRY_MPI(MPI_Type_get_attr(type, keyval, (void *)&cached, &found));
    if (found && cached) {
        layout_retain(cached);
        *layout = cached;
        if (!host.is_threaded)
            *recent_layout_of(type) = (struct recent_layout){type, cached};
    }
    return MPI_SUCCESS;
}

/* Flattening may find that the type is a predefined one without a name, which needs no attribute.
 */
static int cache_fill(MPI_Datatype type, const char *name, const struct layout **layout)
{
    TRY(layouts_start());
    TRY(cache_look_up(type, layout));
    if (*layout)
        return MPI_SUCCESS;
    TRY(type_check_committed(type, name));
    struct derived *derived = calloc(1, sizeof(*derived));
    if (!derived)
        return error_no_memory("a datatype's layout");
    atomic_init(&derived->references, 2);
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

OUT_OF_LINE int layout_find(MPI_Datatype type, const char *name, const struct layout **layout)
{
    if (type == MPI_DATATYPE_NULL || !type)
        return error_set(MPI_ERR_TYPE, "%s is %s", name,
                         type == MPI_DATATYPE_NULL ? "MPI_DATATYPE_NULL" : "0, not a datatype");
    if (likely(atomic_load_explicit(&started, memory_order_acquire))) {
        TRY(cache_look_up(type, layout));
        if (likely(*layout))
            return MPI_SUCCESS;
    }
    pthread_mutex_lock(&cache_mutex);
    const int code = cache_fill(type, name, layout);
    pthread_mutex_unlock(&cache_mutex);
    return code;
}
