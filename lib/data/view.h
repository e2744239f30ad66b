/* A view is memory and a layout. */
#ifndef ACCRUE_DATA_VIEW_H
#define ACCRUE_DATA_VIEW_H

#include "data/index_list.h"
#include "data/layout.h"

/* Element i lies at base + extent * (list ? list[i] : i). A view owns nothing. */
struct view {
    char *base;
    const struct layout *layout;
    int64_t count;
    const struct index_list *list;
};

/* Checks a user's (buffer, count, type) and takes a reference to the layout, which the caller
   releases. `names` are those three arguments' names. Called without the lock. */
int view_from_arguments(const void *buffer, MPI_Count count, MPI_Datatype type,
                        const char *const names[3], struct view *view);

static inline int64_t view_bytes(const struct view *view)
{
    return view->count * view->layout->size;
}

/* The first byte if the view is one block, else NULL. */
char *view_block(const struct view *view);

/* VIEWS_SAME: byte k of one is byte k of the other, and no byte comes twice. VIEWS_APART is exact
   or errs towards VIEWS_TANGLED. */
enum view_overlap { VIEWS_APART, VIEWS_SAME, VIEWS_TANGLED };
enum view_overlap view_overlap(const struct view *a, const struct view *b);

#endif
