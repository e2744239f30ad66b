/* Sources, sinks and views on their own, in orders that no transport can be made to produce. */
#include "data/sink.h"
#include "data/source.h"
#include "host/host.h"
#include "typemap.h"
#include "util/lock.h"
#include "util/stats.h"

#include <stdlib.h>

enum { VALUE = sizeof(uint32_t), ENTRIES = 400, LISTED_MAX = 600, PARTS = 3 };

static const char *const names[3] = {"buffer", "count", "type"};

/* Boxes of any orientation, long spans or anything at all; some with one index out of line. */
static int indices_random(struct rng *rng, int indices[LISTED_MAX])
{
    const int kind = (int)rng_between(rng, 0, 2), row = (int)rng_between(rng, 1, 50);
    const int rows = (int)rng_between(rng, 1, 4), count = row * rows * (int)rng_between(rng, 0, 3);
    const int step = (int)rng_between(rng, -1, 2), row_step = (int)rng_between(rng, -10, 50);
    for (int i = 0; i < count; i++) {
        if (kind == 0)
            indices[i] = 80 + i % row * step + i / row % rows * row_step + i / row / rows * 30;
        else if (kind == 1 && i > 0 && indices[i - 1] < ENTRIES - 1 && !rng_one_in(rng, 60))
            indices[i] = indices[i - 1] + 1;
        else
            indices[i] = (int)rng_between(rng, 0, ENTRIES - 1);
    }
    if (count > 0 && rng_one_in(rng, 3))
        indices[rng_between(rng, 0, count - 1)] = (int)rng_between(rng, 0, ENTRIES - 1);
    return count;
}

/* A view of a random type, through a random list or none. */
struct sample {
    struct typemap map;
    struct array array;
    int indices[LISTED_MAX];
    struct index_list list;
    struct view view;
};

static void sample_make(struct rng *rng, struct sample *sample)
{
    for (;; typemap_free(&sample->map)) {
        sample->map =
            typemap_random(rng, (enum constructor)rng_between(rng, 0, CONSTRUCTORS - 1), 0);
        if (sample->map.extent <= 200)
            break;
    }
    sample->array = array_random(rng, &sample->map, ENTRIES);
    const bool listed = !rng_one_in(rng, 3);
    const int count = listed ? indices_random(rng, sample->indices) : (int)rng_between(rng, 0, 50);
    EXPECT_OK(lifetime_begin());
    EXPECT_OK(view_from_arguments(array_buffer(&sample->array), count, sample->map.type, names,
                                  &sample->view));
    if (listed) {
        EXPECT_OK(index_list_set(&sample->list, sample->indices, count));
        sample->view.list = &sample->list;
    }
}

/* Keeps the list, so that its memory is used again. */
static void sample_end(struct sample *sample)
{
    EXPECT_BYTES(sample->array.memory, sample->array.model, sample->array.bytes);
    layout_release(sample->view.layout);
    array_free(&sample->array);
    typemap_free(&sample->map);
}

static int64_t sample_place(const struct sample *sample, int64_t value)
{
    const int64_t count = sample->map.count;
    return typemap_place(&sample->map, sample->view.list
                                           ? sample->indices[value / count] * count + value % count
                                           : value);
}

/* The model of one value of the stream that the samples make together. */
static uint32_t *stream_value(const struct sample samples[PARTS], int64_t value)
{
    const struct sample *sample = samples;
    for (; value >= view_bytes(&sample->view) / VALUE; sample++)
        value -= view_bytes(&sample->view) / VALUE;
    return array_model(&sample->array, sample_place(sample, value));
}

static void for_random_streams(void (*check)(struct rng *rng, struct sample samples[PARTS]))
{
    static struct sample samples[PARTS];
    for (int trial = 0; trial < 150 && !harness_failed(); trial++) {
        struct rng rng = rng_stream(trial);
        harness_note("trial %d", trial);
        for (int i = 0; i < PARTS; i++)
            sample_make(&rng, &samples[i]);
        check(&rng, samples);
        EXPECT_EQ(stats[STAT_buffered_bytes], 0);
        for (int i = 0; i < PARTS; i++)
            sample_end(&samples[i]);
    }
    for (int i = 0; i < PARTS; i++)
        index_list_free(&samples[i].list);
}

static void check_source(struct rng *rng, struct sample samples[PARTS])
{
    const struct view views[PARTS] = {samples[0].view, samples[1].view, samples[2].view};
    struct source source;
    source_init(&source, views, PARTS);
    char *actual = harness_alloc(source.bytes + 1);
    uint32_t *expected = harness_alloc(source.bytes + 1);
    for (int64_t i = 0; i < source.bytes / VALUE; i++)
        expected[i] = *stream_value(samples, i);
    lock_acquire();
    while (source.offset < source.bytes) {
        if (rng_one_in(rng, 30) && EXPECT(source_snapshot(&source))) {
            for (int i = 0; i < PARTS; i++) {
                memset(samples[i].array.memory, 0, samples[i].array.bytes);
                memset(samples[i].array.model, 0, samples[i].array.bytes);
            }
        }
        const int64_t bytes = min64(rng_between(rng, 1, 3000), source.bytes - source.offset);
        const char *in_place = source_peek(&source, bytes);
        if (in_place) {
            memcpy(actual + source.offset, in_place, bytes);
            source_skip(&source, bytes);
        } else {
            source_read(&source, actual + source.offset, bytes);
        }
    }
    lock_release();
    EXPECT_BYTES(actual, expected, source.bytes);
    free(actual);
    free(expected);
}

static void a_source_reads_views_in_any_pieces(void)
{
    for_random_streams(check_source);
}

struct adder {
    struct reducer reducers[PARTS];
    struct sink_part parts[PARTS];
    struct sink sink;
    uint32_t *stream;
};

static void adder_begin(struct adder *adder, struct rng *rng, const struct sample samples[PARTS])
{
    for (int i = 0; i < PARTS; i++) {
        EXPECT_OK(reducer_init(&adder->reducers[i], MPI_SUM, samples[i].map.type,
                               samples[i].view.layout, rng_one_in(rng, 10)));
        adder->parts[i] = (struct sink_part){samples[i].view, &adder->reducers[i]};
    }
    sink_init(&adder->sink, adder->parts, PARTS);
    adder->stream = harness_alloc(adder->sink.capacity + 1);
    rng_fill(rng, adder->stream, adder->sink.capacity);
    lock_acquire();
}

/* In shuffled pieces, most of which split a value. */
static void adder_put(struct adder *adder, struct rng *rng)
{
    const int64_t bytes = adder->sink.capacity, piece = bytes / 2000 + rng_between(rng, 1, 99);
    const int64_t count = (bytes + piece - 1) / piece, prime = 7919;
    for (int64_t i = 0; i < count; i++) {
        const int64_t offset = i * prime % count * piece;
        sink_put(&adder->sink, offset, (const char *)adder->stream + offset,
                 min64(piece, bytes - offset), rng_one_in(rng, 2));
    }
}

static void adder_end(struct adder *adder)
{
    sink_finish(&adder->sink, adder->sink.capacity, true);
    lock_release();
    EXPECT_EQ(adder->sink.applied, adder->sink.capacity);
    EXPECT_EQ(adder->sink.error, MPI_SUCCESS);
    free(adder->stream);
}

static void check_limit(struct rng *rng, struct sample samples[PARTS])
{
    struct adder adder;
    adder_begin(&adder, rng, samples);
    struct sink *sink = &adder.sink;
    sink->limit = rng_one_in(rng, 2) ? sink->capacity : rng_between(rng, 0, sink->capacity);
    adder_put(&adder, rng);
    for (int64_t added = 0;;) {
        sink_drain(sink, true);
        for (; added < sink->limit / VALUE; added++)
            *stream_value(samples, added) += adder.stream[added];
        for (int i = 0; i < PARTS; i++)
            EXPECT_BYTES(samples[i].array.memory, samples[i].array.model, samples[i].array.bytes);
        if (sink->limit == sink->capacity)
            break;
        sink->limit =
            min64(sink->capacity, sink->limit + rng_between(rng, 1, rng_one_in(rng, 4) ? 9999 : 9));
    }
    adder_end(&adder);
}

static void a_sink_applies_shuffled_pieces_up_to_its_limit(void)
{
    for_random_streams(check_limit);
}

static void check_clear(struct rng *rng, struct sample samples[PARTS])
{
    struct adder adder;
    adder_begin(&adder, rng, samples);
    adder.sink.limit = min64(adder.sink.capacity, VALUE - 1);
    adder_put(&adder, rng);
    EXPECT_EQ(stats[STAT_buffered_bytes], adder.sink.capacity);
    sink_clear(&adder.sink);
    lock_release();
    free(adder.stream);
}

static void a_cleared_sink_holds_nothing(void)
{
    for_random_streams(check_clear);
}

static bool samples_touch(const struct sample *a, const struct sample *b, int64_t distance)
{
    bool *touched = harness_alloc(a->array.bytes), touch = false;
    for (int64_t i = 0; i < view_bytes(&a->view) / VALUE; i++)
        touched[a->array.origin + sample_place(a, i)] = true;
    for (int64_t i = 0; i < view_bytes(&b->view) / VALUE; i++) {
        const int64_t at = a->array.origin + distance + sample_place(b, i);
        touch = touch || (at >= 0 && at < a->array.bytes && touched[at]);
    }
    free(touched);
    return touch;
}

static void check_overlap(struct rng *rng, struct sample samples[PARTS])
{
    for (int i = 0; i < 40; i++) {
        const struct sample *a = &samples[i % PARTS], *b = &samples[rng_between(rng, 0, PARTS - 1)];
        const int64_t distance = VALUE * rng_between(rng, -12, 12) * rng_between(rng, 1, 4);
        struct view moved = b->view;
        moved.base = address_add(a->view.base, distance);
        if (view_overlap(&a->view, &moved) == VIEWS_APART)
            EXPECT(!samples_touch(a, b, distance));
    }
}

static void views_that_touch_are_never_called_apart(void)
{
    for_random_streams(check_overlap);
}

enum { SIDE = 10 };

static struct view face_view(int axis, int start)
{
    static double grid[SIDE][SIDE][SIDE];
    int lengths[] = {SIDE - 2, SIDE - 2, SIDE - 2}, starts[] = {1, 1, 1};
    lengths[axis] = 2;
    starts[axis] = start;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(3, (const int[]){SIDE, SIDE, SIDE}, lengths, starts, MPI_ORDER_C,
                             MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    struct view view;
    if (!EXPECT_OK(view_from_arguments(grid, 1, type, names, &view)))
        abort();
    MPI_Type_free(&type);
    return view;
}

static void opposite_faces_are_apart(void)
{
    EXPECT_OK(lifetime_begin());
    for (int axis = 0; axis < 3; axis++) {
        const struct view first = face_view(axis, 0);
        EXPECT_EQ(view_overlap(&first, &first), VIEWS_SAME);
        for (int start = 1; start <= SIDE - 2; start++) {
            const struct view other = face_view(axis, start);
            EXPECT_EQ(view_overlap(&first, &other), start < 2 ? VIEWS_OVERLAPPING : VIEWS_APART);
            layout_release(other.layout);
        }
        layout_release(first.layout);
    }
}

/* Long enough, and spread widely enough, to be prefetched. */
static void a_far_flung_list_is_packed_and_reduced(void)
{
    enum { SPREAD = 1 << 20, LISTED = 5003, WIDTH = 3 };
    static int indices[LISTED];
    struct rng rng = rng_stream(0);
    struct sample sample = {.map = {.extent = WIDTH * VALUE, .count = 1, .places = &(int64_t){0}}};
    struct array array = array_random(&rng, &sample.map, SPREAD);
    for (int i = 0; i < LISTED; i++)
        indices[i] = (int)rng_between(&rng, 0, SPREAD - 1);
    MPI_Type_contiguous(WIDTH, MPI_INT32_T, &sample.map.type);
    MPI_Type_commit(&sample.map.type);
    struct reducer reducer;
    struct sink_part part = {.reducer = &reducer};
    EXPECT_OK(lifetime_begin());
    EXPECT_OK(
        view_from_arguments(array_buffer(&array), LISTED, sample.map.type, names, &part.view));
    EXPECT_OK(reducer_init(&reducer, MPI_SUM, sample.map.type, part.view.layout, false));
    index_list_borrow(&sample.list, indices, LISTED);
    part.view.list = &sample.list;
    struct array other = array_random(&rng, &sample.map, SPREAD);
    struct view from = part.view;
    from.base = array_buffer(&other);
    for (int i = 0; i < LISTED * WIDTH; i++) {
        const int64_t place = (indices[i / WIDTH] * WIDTH + i % WIDTH) * VALUE;
        *array_model(&array, place) += *array_model(&other, place);
    }
    struct sink sink;
    sink_init(&sink, &part, 1);
    lock_acquire();
    sink_put_view(&sink, 0, &from, false);
    lock_release();
    EXPECT_BYTES(array.memory, array.model, array.bytes);
    layout_release(from.layout);
    MPI_Type_free(&sample.map.type);
    array_free(&array);
    array_free(&other);
}

HARNESS_MAIN("1 host", TEST(a_source_reads_views_in_any_pieces),
             TEST(a_sink_applies_shuffled_pieces_up_to_its_limit),
             TEST(a_cleared_sink_holds_nothing), TEST(views_that_touch_are_never_called_apart),
             TEST(opposite_faces_are_apart), TEST(a_far_flung_list_is_packed_and_reduced))
