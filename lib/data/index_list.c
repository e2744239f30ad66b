/* Copies index lists, and recognises ranges, boxes and long spans in them. */
#include "data/index_list.h"

#include "util/base.h"
#include "util/error.h"
#include "util/settings.h"

#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A call for each span or row beats an index for each entry once they average this length. */
enum { SPAN_MIN = 32 };

/* The indices in one 256-bit register. */
enum { BATCH = 8 };

static void bounds_widen(struct index_list *list, const int *indices, int64_t count)
{
    int64_t min = list->min, max = list->max;
    for (int64_t i = 0; i < count; i++) {
        min = min64(min, indices[i]);
        max = max64(max, indices[i]);
    }
    list->min = min;
    list->max = max;
}

#ifdef __x86_64__
/* Does the work of indices_bound for whole batches, and says how far it came. */
__attribute__((target("avx2"))) static int64_t
indices_bound_avx2(struct index_list *list, int *copy, int first, const int *indices, int64_t count)
{
    __m256i min = _mm256_set1_epi32(indices[0]), max = min;
    int64_t i = 0;
    for (; i <= count - BATCH; i += BATCH) {
        const __m256i batch = _mm256_loadu_si256((const __m256i_u *)(indices + i));
        min = _mm256_min_epi32(min, batch);
        max = _mm256_max_epi32(max, batch);
        if (copy)
            _mm256_storeu_si256((__m256i_u *)(copy + i),
                                _mm256_add_epi32(batch, _mm256_set1_epi32(first)));
    }
    int bounds[2 * BATCH];
    _mm256_storeu_si256((__m256i_u *)bounds, min);
    _mm256_storeu_si256((__m256i_u *)(bounds + BATCH), max);
    bounds_widen(list, bounds, COUNT_OF(bounds));
    return i;
}
#endif

/* Sets the list's bounds, and in the same pass fills `copy` unless it is NULL. Both have
   `first` added. */
static void indices_bound(struct index_list *list, int *copy, int first, const int *indices,
                          int64_t count)
{
    int64_t done = 0;
    list->min = list->max = indices[0];
#ifdef __x86_64__
    if (count >= 2 * BATCH && settings.kernels != KERNELS_BASE && __builtin_cpu_supports("avx2"))
        done = indices_bound_avx2(list, copy, first, indices, count);
#endif
    bounds_widen(list, indices + done, count - done);
    for (int64_t i = done; copy && i < count; i++)
        copy[i] = (int)((unsigned)indices[i] + (unsigned)first);
    list->min += first;
    list->max += first;
}

/* The first i from `lag` on at which indices[i] - indices[i - lag] is not `step`, or `count`. */
static int64_t steps_end(const int *indices, int64_t count, int64_t lag, int64_t step)
{
    int64_t i = lag;
    for (; i <= count - BATCH; i += BATCH) {
        unsigned differs = 0;
        for (int j = 0; j < BATCH; j++)
            differs |= (unsigned)indices[i + j] - (unsigned)indices[i + j - lag] - (unsigned)step;
        if (differs)
            break;
    }
    while (i < count && (int64_t)indices[i] - indices[i - lag] == step)
        i++;
    return i;
}

/* Each axis repeats all that came before it, at one stride. */
static int box_recognise(struct index_list *list)
{
    int64_t covered = 1;
    for (int axis = 0; axis < BOX_AXES; axis++) {
        const int64_t stride =
            covered < list->count ? (int64_t)list->indices[covered] - list->indices[0] : 1;
        const int64_t copies = steps_end(list->indices, list->count, covered, stride) / covered;
        list->counts[axis] = copies;
        list->strides[axis] = stride;
        covered *= copies;
        if (covered == list->count)
            return axis + 1;
        if (copies == 1 || list->count % covered != 0)
            break;
    }
    return 0;
}

/* The walk may take a box of three or more axes out of order, which shows if an index repeats. */
static bool box_needs_its_order(const struct index_list *list)
{
    int64_t reach = 0;
    for (int axis = 0; axis < list->axes && list->axes > 2; axis++) {
        if (llabs(list->strides[axis]) <= reach)
            return true;
        reach += (list->counts[axis] - 1) * llabs(list->strides[axis]);
    }
    return false;
}

/* Each run costs a call. A row of entries that join is one block, and a plane of them one run. */
static bool box_pays(const struct index_list *list, const struct shape *entry, int64_t extent)
{
    if (box_needs_its_order(list))
        return false;
    const bool joins = entry->kind == SHAPE_BLOCK && list->strides[0] * extent == entry->size;
    const int64_t run = list->counts[0] * (joins && list->axes > 1 ? list->counts[1] : 1);
    return run == list->count || run >= SPAN_MIN;
}

static int64_t spans_room(int64_t capacity)
{
    return capacity / SPAN_MIN + 3;
}

static int *span_firsts(const struct index_list *list)
{
    return list->span_starts + spans_room(list->capacity);
}

/* Gives up as soon as the spans so far are too short on average. */
static int64_t spans_recognise(struct index_list *list)
{
    int64_t spans = 0;
    for (int64_t start = 0; start < list->count; spans++) {
        if (spans > start / SPAN_MIN + 1)
            return 0;
        list->span_starts[spans] = (int)start;
        span_firsts(list)[spans] = list->indices[start];
        start += steps_end(list->indices + start, list->count - start, 1, 1);
    }
    list->span_starts[spans] = (int)list->count;
    return list->count >= spans * SPAN_MIN ? spans : 0;
}

static int index_list_fill(struct index_list *list, int first, const int indices[], int64_t count,
                           bool copies)
{
    if (count > list->capacity) {
        /* With some slack, since lists that are rebuilt tend to grow a little. */
        const int64_t capacity = list->capacity ? count + count / 4 : count;
        int *memory =
            malloc((size_t)(2 * spans_room(capacity) + (copies ? capacity : 0)) * sizeof(int));
        if (!memory)
            return error_no_memory("an index list");
        free(list->span_starts);
        list->span_starts = memory;
        list->capacity = capacity;
    }
    list->count = count;
    list->axes = 0;
    list->span_count = 0;
    if (count == 0)
        return MPI_SUCCESS;
    int *copy = copies ? span_firsts(list) + spans_room(list->capacity) : NULL;
    indices_bound(list, copy, first, indices, count);
    list->indices = copies ? copy : indices;
    /* Differences are compared modulo 2^32. */
    if (list->max - list->min > INT32_MAX || count > INT32_MAX)
        return MPI_SUCCESS;
    list->axes = box_recognise(list);
    if (list->axes == 0)
        list->span_count = spans_recognise(list);
    return MPI_SUCCESS;
}

int index_list_set(struct index_list *list, const int indices[], int64_t count)
{
    return index_list_fill(list, 0, indices, count, true);
}

int index_list_set_from(struct index_list *list, int first, const int indices[], int64_t count)
{
    if (indices || count == 0)
        return index_list_fill(list, first, indices, count, true);
    list->count = list->counts[0] = count;
    list->min = first;
    list->max = first + count - 1;
    list->indices = NULL;
    list->axes = 1;
    list->strides[0] = 1;
    list->span_count = 0;
    return MPI_SUCCESS;
}

int index_list_adopt(struct index_list *list, const int indices[], int64_t count)
{
    return index_list_fill(list, 0, indices, count, false);
}

void index_list_borrow(struct index_list *list, const int indices[], int64_t count)
{
    list->count = count;
    list->indices = indices;
    list->min = list->max = list->span_count = list->capacity = 0;
    list->axes = 0;
    list->span_starts = NULL;
    if (count > 0)
        indices_bound(list, NULL, 0, indices, count);
}

void index_list_free(struct index_list *list)
{
    free(list->span_starts);
    *list = (struct index_list){0};
}

static const struct shape *box_shape(const struct index_list *list, const struct shape *entry,
                                     int64_t extent, struct shape levels[BOX_AXES])
{
    for (int axis = 0; axis < list->axes; axis++) {
        shape_repeat(&levels[axis], entry, list->counts[axis], list->strides[axis] * extent);
        entry = &levels[axis];
    }
    shape_move(&levels[list->axes - 1], index_list_at(list, 0) * extent);
    return entry;
}

const struct shape *index_list_shape(const struct index_list *list, const struct shape *entry,
                                     int64_t extent, struct shape levels[BOX_AXES])
{
    if (list->count == 0 || entry->size == 0) {
        levels[0] = shape_block(0);
        return levels;
    }
    if (list->axes > 0 && box_pays(list, entry, extent))
        return box_shape(list, entry, extent, levels);
    shape_scatter(levels, entry, list->count, list->min * extent, list->max * extent);
    levels->stride = extent;
    if (list->span_count > 0) {
        levels->kind = SHAPE_SPANS;
        levels->count = list->span_count;
        levels->starts = list->span_starts;
        levels->indices = span_firsts(list);
        levels->scale = extent;
    } else {
        levels->indices = list->indices;
    }
    return levels;
}
