/* An index list names entries of an array, and is kept as strided runs where it is regular. */
#ifndef ACCRUE_DATA_INDEX_LIST_H
#define ACCRUE_DATA_INDEX_LIST_H

#include "data/shape.h"

enum { BOX_AXES = 4 };

/* All zeros is an empty list. */
struct index_list {
    int64_t count;
    int64_t min, max;   /* meaningless when empty */
    const int *indices; /* all of them, whatever else was recognised; a range may have none */

    int axes; /* above 0: the list is a box, given fastest axis first */
    int64_t counts[BOX_AXES], strides[BOX_AXES];
    int64_t span_count; /* above 0: the list is a few long ranges */
    int *span_starts; /* the list's one allocation, which holds their first indices and any copy too
                       */
    int64_t capacity;
};

/* Copies `indices`, reusing the list's memory. The caller checks `min`. */
int index_list_set(struct index_list *list, const int indices[], int64_t count);

/* The same for first + indices[i], or without `indices` for first + i, which takes constant time.
   The caller checks `min` and `max`, which do not wrap. */
int index_list_set_from(struct index_list *list, int first, const int indices[], int64_t count);
void index_list_free(struct index_list *list);

/* The same for an empty list, which will point at `indices` instead. */
int index_list_adopt(struct index_list *list, const int indices[], int64_t count);

/* A list that only points at `indices`, and need not be freed. */
void index_list_borrow(struct index_list *list, const int indices[], int64_t count);

/* The indices are min, min + 1, ... max. */
static inline bool index_list_is_range(const struct index_list *list)
{
    return list->axes == 1 && list->strides[0] == 1;
}

static inline int64_t index_list_at(const struct index_list *list, int64_t i)
{
    return index_list_is_range(list) ? list->min + i : list->indices[i];
}

/* The shape of the listed entries, where entry i is `entry` moved by i * extent. It is built in
   `levels`, and points into the list. */
const struct shape *index_list_shape(const struct index_list *list, const struct shape *entry,
                                     int64_t extent, struct shape levels[BOX_AXES]);

#endif
