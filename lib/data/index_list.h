/* An index list names entries of an array, and is kept as strided runs where it is regular. */
#ifndef ACCRUE_DATA_INDEX_LIST_H
#define ACCRUE_DATA_INDEX_LIST_H

#include <stdint.h>

/* All zeros is an empty list. */
struct index_list {
    int64_t count;
    int64_t min, max; /* meaningless when empty */
};

/* Copies `indices`, reusing the list's memory. The caller checks `min`. */
int index_list_set(struct index_list *list, const int indices[], int64_t count);
void index_list_free(struct index_list *list);

#endif
