/* A view is memory and a layout. */
#ifndef ACCRUE_DATA_VIEW_H
#define ACCRUE_DATA_VIEW_H

#include "data/cursor.h"
#include "data/datatype.h"
#include "data/index_list.h"
#include "util/error.h"
#include "util/float_mode.h"

#include <stddef.h>

/* What is added to each element as it is read, on whichever thread that is. */
struct shift {
    const char *element; /* packed */
    const struct kernel *add;
    femode_t mode;
};

/* Element i lies at base + extent * (list ? list[i] : i). A view owns nothing. */
struct view {
    char *base;
    const struct layout *layout;
    int64_t count;
    const struct index_list *list;
    const struct shift *shift; /* only with a list, and only for reading */
};

/* What a language binding passes for an array section with gaps. It is no object's address, and
   neither MPI_BOTTOM nor MPI_IN_PLACE in any MPI. */
#define BUFFER_WITH_GAPS ((void *)8)

/* No object lies in the first page, so a type with a lower address is not meant for MPI_BOTTOM. */
enum { FIRST_ADDRESS = 4096 };

/* The check of every buffer that a user gives. One that is not `used` may be anything. */
int buffer_check(const void *buffer, const char *name, const struct layout *layout, bool used);

/* Checks a user's (buffer, count, type) and takes a reference to the layout, which the caller
   releases. `names` are those three arguments' names. Called without the lock. */
int view_from_arguments(const void *buffer, MPI_Count count, MPI_Datatype type,
                        const char *const names[3], struct view *view);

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
    if (list && (!index_list_is_range(list) || view->shift))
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

/* into = from op into, straight from array to array. The two are apart, and have one layout and
   count. False if there is no such way for them. */
bool view_reduce_directly(const struct view *into, const struct view *from,
                          const struct kernel *kernel);

/* VIEWS_SAME: byte k of one is byte k of the other, and no byte comes twice. VIEWS_APART is exact
   or errs towards VIEWS_OVERLAPPING. */
enum view_overlap { VIEWS_APART, VIEWS_SAME, VIEWS_OVERLAPPING };
enum view_overlap view_overlap(const struct view *a, const struct view *b);

#endif
