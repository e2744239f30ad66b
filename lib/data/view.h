/* A view is memory and a layout. */
#ifndef ACCRUE_DATA_VIEW_H
#define ACCRUE_DATA_VIEW_H

#include "data/cursor.h"
#include "data/index_list.h"
#include "data/layout.h"
#include "util/error.h"

#include <stddef.h>

/* Element i lies at base + extent * (list ? list[i] : i). A view owns nothing. */
struct view {
    char *base;
    const struct layout *layout;
    int64_t count;
    const struct index_list *list;
};

/* Releases the layout if it fails. */
int view_check_arguments(const void *buffer, MPI_Count count, const char *const names[3],
                         const struct layout *layout);

/* Checks a user's (buffer, count, type) and takes a reference to the layout, which the caller
   releases. `names` are those three arguments' names. Called without the lock. */
static inline int view_from_arguments(const void *buffer, MPI_Count count, MPI_Datatype type,
                                      const char *const names[3], struct view *view)
{
    const struct layout *layout = &layout_of_nothing;
    if (likely(type != MPI_DATATYPE_NULL) || count != 0)
        TRY(layout_get(type, names[2], &layout));
    if (unlikely(!layout->predefined || (uint64_t)count > INT32_MAX || !buffer ||
                 buffer == MPI_IN_PLACE))
        TRY(view_check_arguments(buffer, count, names, layout));
    *view = (struct view){.base = address_add(buffer, 0), .layout = layout, .count = count};
    return MPI_SUCCESS;
}

static inline int64_t view_bytes(const struct view *view)
{
    return view->count * view->layout->size;
}

/* The first byte if the view is one block, else NULL. */
static inline char *view_block(const struct view *view)
{
    const struct layout *layout = view->layout;
    const struct index_list *list = view->list;
    if (likely(layout->dense && !list))
        return address_add(view->base, layout->true_lb);
    if (!layout->dense && (view->count != 1 || layout->shape->kind != SHAPE_BLOCK))
        return NULL;
    if (list && !index_list_is_range(list))
        return NULL;
    return address_add(view->base, layout->true_lb + (list ? list->min * layout->extent : 0));
}

/* The shape of all its elements, relative to `base`, built in `levels`. `element` is the layout's
   shape or value_shape. */
const struct shape *view_shape(const struct view *view, const struct shape *element,
                               struct shape levels[BOX_AXES]);

/* Copies bytes [from, from + bytes) of the packed view. Needs no lock. */
void view_pack(const struct view *view, int64_t from, char *packed, int64_t bytes);

/* The same, into a packet that another core reads. */
void view_pack_outbound(const struct view *view, int64_t from, char *packet, int64_t bytes);

/* VIEWS_SAME: byte k of one is byte k of the other, and no byte comes twice. VIEWS_APART is exact
   or errs towards VIEWS_TANGLED. */
enum view_overlap { VIEWS_APART, VIEWS_SAME, VIEWS_TANGLED };
enum view_overlap view_overlap(const struct view *a, const struct view *b);

#endif
