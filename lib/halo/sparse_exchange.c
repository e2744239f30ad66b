/* The sparse exchange, and the arrays of tuples that it carries. */
#include "halo/sparse_exchange.h"

#include "util/base.h"
#include "util/wait.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* ---- Growing and sorting arrays of tuples ---- */

enum { DIGIT_BITS_MAX = 11, INSERTION_MAX = 24 };

int tuples_reserve(struct tuples *tuples, int64_t capacity)
{
    if (capacity <= tuples->capacity)
        return MPI_SUCCESS;
    struct tuple *items = realloc(tuples->items, (size_t)capacity * sizeof *items);
    if (!items)
        return error_no_memory("planning a halo");
    tuples->items = items;
    tuples->capacity = capacity;
    return MPI_SUCCESS;
}

void tuples_free(struct tuples *tuples)
{
    free(tuples->items);
    *tuples = (struct tuples){0};
}

/* The bits in which the tuples differ, or none if they are in order already. */
static uint64_t unsorted_bits(const struct tuple tuples[], int64_t count, enum tuple_field field)
{
    uint64_t bits = 0;
    bool unsorted = false;
    for (int64_t i = 1; i < count; i++) {
        const int64_t before = tuple_get(&tuples[i - 1], field),
                      after = tuple_get(&tuples[i], field);
        bits |= (uint64_t)(before ^ after);
        unsorted |= before > after;
    }
    return unsorted ? bits : 0;
}

static void sort_by_insertion(const struct tuple from[], struct tuple into[], int64_t count,
                              enum tuple_field field)
{
    for (int64_t i = 0; i < count; i++) {
        const struct tuple tuple = from[i];
        int64_t at = i;
        for (; at > 0 && tuple_get(&into[at - 1], field) > tuple_get(&tuple, field); at--)
            into[at] = into[at - 1];
        into[at] = tuple;
    }
}

struct digit {
    enum tuple_field field;
    int shift;
    int64_t mask;
};

static int64_t digit_of(struct digit digit, const struct tuple *tuple)
{
    return tuple_get(tuple, digit.field) >> digit.shift & digit.mask;
}

/* Gives the length of the longest run with one digit. */
OUT_OF_LINE static int64_t sort_by_digit(const struct tuple from[], struct tuple into[],
                                         int64_t count, struct digit digit)
{
    int64_t places[(1 << DIGIT_BITS_MAX) + 1], longest = 0;
    memset(places, 0, (size_t)(digit.mask + 2) * sizeof *places);
    for (int64_t i = 0; i < count; i++)
        places[digit_of(digit, &from[i]) + 1]++;
    for (int64_t value = 1; value <= digit.mask + 1; value++) {
        longest = max64(longest, places[value]);
        places[value] += places[value - 1];
    }
    for (int64_t i = 0; i < count; i++)
        into[places[digit_of(digit, &from[i])]++] = from[i];
    return longest;
}

static int bit_length(uint64_t value)
{
    return 64 - __builtin_clzll(value);
}

/* Highest digit first, so that after one pass over memory the rest is done in cache. */
// NOLINTNEXTLINE(misc-no-recursion): one call for each digit
static void sort_with_spare(struct tuple tuples[], struct tuple spare[], int64_t count,
                            enum tuple_field field)
{
    if (count <= INSERTION_MAX) {
        sort_by_insertion(tuples, tuples, count, field);
        return;
    }
    const uint64_t bits = unsorted_bits(tuples, count, field);
    if (!bits)
        return;
    const int width =
        (int)min64(min64(bit_length(bits), bit_length((uint64_t)count)), DIGIT_BITS_MAX);
    const struct digit digit = {field, bit_length(bits) - width, (1 << width) - 1};
    if (sort_by_digit(tuples, spare, count, digit) <= INSERTION_MAX || digit.shift == 0) {
        sort_by_insertion(spare, tuples, count, field);
        return;
    }
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && digit_of(digit, &spare[end]) == digit_of(digit, &spare[first]))
            end++;
        memcpy(tuples + first, spare + first, (size_t)(end - first) * sizeof *tuples);
        sort_with_spare(tuples + first, spare + first, end - first, field);
    }
}

int tuples_sort(struct tuples *tuples, enum tuple_field field)
{
    struct tuples spare = {0};
    const uint64_t bits = unsorted_bits(tuples->items, tuples->count, field);
    if (bits && tuples->count > INSERTION_MAX)
        TRY(tuples_reserve(&spare, tuples->capacity));
    if (spare.items && bits < 1 << DIGIT_BITS_MAX) { /* as ranks mostly are: nothing to copy back */
        const struct tuples unsorted = *tuples;
        sort_by_digit(unsorted.items, spare.items, unsorted.count,
                      (struct digit){field, 0, (1 << bit_length(bits)) - 1});
        tuples->items = spare.items;
        spare = unsorted;
    } else if (bits) {
        sort_with_spare(tuples->items, spare.items, tuples->count, field);
    }
    tuples_free(&spare);
    return MPI_SUCCESS;
}

void tuples_keep_distinct_ranks(struct tuples *tuples)
{
    int64_t kept = 0;
    for (int64_t first = 0; first < tuples->count;
         first = tuples_run_end(tuples, first, TUPLE_RANK))
        tuples->items[kept++] = tuples->items[first];
    tuples->count = kept;
}

/* The sparse exchange. Lengths travel first, by synchronous sends and a non-blocking barrier
 * (Hoefler, Siebert and Lumsdaine's NBX). Items follow once every rank has found room for them.
 * The agreement between the two also keeps the lengths of consecutive exchanges apart. */

enum { TAG_LENGTH = 0x4c, TAG_ITEMS };

struct sparse {
    const struct team *team;
    const struct tuples *labels;
    struct parcels *in;
    MPI_Request *requests;
    int64_t started, finished;
    int code; /* this rank's own failure, after which it still plays its part */
};

void parcels_free(struct parcels *parcels)
{
    tuples_free(&parcels->labels);
    free(parcels->items);
    parcels->items = NULL;
}

static int sparse_reserve_requests(struct sparse *sparse, int64_t count)
{
    free(sparse->requests);
    sparse->started = sparse->finished = 0;
    sparse->requests = malloc((size_t)(count + 1) * sizeof(MPI_Request));
    return sparse->requests ? MPI_SUCCESS : error_no_memory("finding a halo's neighbours");
}

static int sparse_send_lengths(struct sparse *sparse)
{
    TRY(sparse_reserve_requests(sparse, sparse->labels->count));
    for (int64_t i = 0; i < sparse->labels->count; i++) {
        const struct tuple *label = &sparse->labels->items[i];
        TRY_MPI(MPI_Issend(&label->value, 1, MPI_INT32_T, label->rank, TAG_LENGTH,
                           sparse->team->comm, &sparse->requests[i]));
        sparse->started++;
    }
    return MPI_SUCCESS;
}

static int sparse_take_length(struct sparse *sparse, int *found)
{
    MPI_Status status;
    TRY_MPI(MPI_Iprobe(MPI_ANY_SOURCE, TAG_LENGTH, sparse->team->comm, found, &status));
    if (!*found)
        return MPI_SUCCESS;
    int32_t length;
    TRY_MPI(MPI_Recv(&length, 1, MPI_INT32_T, status.MPI_SOURCE, TAG_LENGTH, sparse->team->comm,
                     MPI_STATUS_IGNORE));
    if (sparse->code == MPI_SUCCESS)
        sparse->code = tuples_add(&sparse->in->labels, 0, status.MPI_SOURCE, length);
    return MPI_SUCCESS;
}

/* Takes the lengths that come until `request` is complete. */
static int sparse_listen(struct sparse *sparse, MPI_Request *request)
{
    struct wait wait = {0};
    for (;;) {
        int complete, found;
        TRY_MPI(MPI_Test(request, &complete, MPI_STATUS_IGNORE));
        if (complete)
            return MPI_SUCCESS;
        TRY(sparse_take_length(sparse, &found));
        wait_pause(&wait, found);
    }
}

static int sparse_learn_lengths(struct sparse *sparse)
{
    if (sparse->code == MPI_SUCCESS)
        sparse->code = sparse_send_lengths(sparse);
    while (sparse->finished < sparse->started)
        TRY(sparse_listen(sparse, &sparse->requests[sparse->finished++]));
    MPI_Request barrier;
    TRY_MPI(MPI_Ibarrier(sparse->team->comm, &barrier));
    TRY(sparse_listen(sparse, &barrier));
    return sparse->code;
}

static int sparse_make_room(struct sparse *sparse, size_t item_size)
{
    struct tuples *labels = &sparse->in->labels;
    TRY(tuples_sort(labels, TUPLE_RANK));
    int64_t total = 0;
    for (int64_t i = 0; i < labels->count; i++) {
        labels->items[i].key = total;
        total += labels->items[i].value;
    }
    sparse->in->items = malloc((size_t)(total + 1) * item_size);
    if (!sparse->in->items)
        return error_no_memory("what other ranks say about a halo");
    return sparse_reserve_requests(sparse, labels->count + sparse->labels->count);
}

static int sparse_move_items(struct sparse *sparse, const char *items, size_t item_size,
                             MPI_Datatype item)
{
    const struct parcels *in = sparse->in;
    MPI_Comm comm = sparse->team->comm;
    for (int64_t i = 0; i < in->labels.count; i++) {
        const struct tuple *label = &in->labels.items[i];
        TRY_MPI(MPI_Irecv((char *)in->items + (size_t)label->key * item_size, label->value, item,
                          label->rank, TAG_ITEMS, comm, &sparse->requests[sparse->started++]));
    }
    for (int64_t i = 0; i < sparse->labels->count; i++) {
        const struct tuple *label = &sparse->labels->items[i];
        TRY_MPI(MPI_Isend(items + (size_t)label->key * item_size, label->value, item, label->rank,
                          TAG_ITEMS, comm, &sparse->requests[sparse->started++]));
    }
    while (sparse->finished < sparse->started)
        TRY(host_wait(&sparse->requests[sparse->finished++]));
    return MPI_SUCCESS;
}

static int sparse_deliver(struct sparse *sparse, const char *items, size_t item_size)
{
    MPI_Datatype item;
    TRY_MPI(MPI_Type_contiguous((int)item_size, MPI_BYTE, &item));
    int code = CHECK_MPI(MPI_Type_commit(&item));
    if (code == MPI_SUCCESS)
        code = sparse_move_items(sparse, items, item_size, item);
    TRY_MPI(MPI_Type_free(&item));
    return code;
}

int sparse_exchange(const struct team *team, int code, const struct tuples *labels,
                    const void *items, size_t item_size, struct parcels *in)
{
    struct sparse sparse = {.team = team, .labels = labels, .in = in, .code = code};
    code = sparse_learn_lengths(&sparse);
    if (code == MPI_SUCCESS)
        code = sparse_make_room(&sparse, item_size);
    code = team_agree(team, code);
    if (code == MPI_SUCCESS)
        code = sparse_deliver(&sparse, items, item_size);
    free(sparse.requests);
    return code;
}

int tuples_label_runs(const struct tuples *tuples, struct tuples *labels)
{
    for (int64_t first = 0, end = 0; first < tuples->count; first = end) {
        const int rank = tuples->items[first].rank;
        end = tuples_run_end(tuples, first, TUPLE_RANK);
        if (end - first > INT_MAX)
            return error_set(MPI_ERR_COUNT,
                             "%" PRId64 " shared entries concern rank %d; the limit is %d",
                             end - first, rank, INT_MAX);
        TRY(tuples_add(labels, first, rank, (int)(end - first)));
    }
    return MPI_SUCCESS;
}

/* Takes over the items of `in`, and names each one's sender. */
static struct tuples parcels_take_tuples(struct parcels *in)
{
    struct tuples tuples = {.items = in->items};
    in->items = NULL;
    for (int64_t i = 0; i < in->labels.count; i++)
        for (int k = 0; k < in->labels.items[i].value; k++)
            tuples.items[tuples.count++].rank = in->labels.items[i].rank;
    tuples.capacity = tuples.count;
    return tuples;
}

int sparse_exchange_tuples(const struct team *team, int code, struct tuples *tuples)
{
    struct tuples labels = {0};
    struct parcels in = {0};
    if (code == MPI_SUCCESS)
        code = tuples_sort(tuples, TUPLE_RANK);
    if (code == MPI_SUCCESS)
        code = tuples_label_runs(tuples, &labels);
    code = sparse_exchange(team, code, &labels, tuples->items, sizeof(struct tuple), &in);
    tuples_free(&labels);
    tuples_free(tuples);
    if (code == MPI_SUCCESS)
        *tuples = parcels_take_tuples(&in);
    parcels_free(&in);
    return code;
}

int sparse_home(const struct team *team, uint64_t key)
{
    /* Hashed twice, since once spreads some strides of keys badly. */
    const uint64_t spread = hash_bits(key ^ hash_bits(key, 32), 32);
    return (int)(spread * (uint64_t)team->size >> 32);
}
