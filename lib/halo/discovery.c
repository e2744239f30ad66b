/* The sparse exchange. Lengths travel first, by synchronous sends and a non-blocking barrier
 * (Hoefler, Siebert and Lumsdaine's NBX). Items follow once every rank has found room for them.
 * The agreement between the two also keeps the lengths of consecutive exchanges apart. */
#include "halo/discovery.h"

#include "util/wait.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

enum { TAG_LENGTH = 0x4c, TAG_ITEMS };

struct discovery {
    const struct team *team;
    const struct notes *labels;
    struct parcels *in;
    MPI_Request *requests;
    int64_t started, finished;
    int code; /* this rank's own failure, after which it still plays its part */
};

void parcels_free(struct parcels *parcels)
{
    notes_free(&parcels->labels);
    free(parcels->items);
    parcels->items = NULL;
}

static int discovery_reserve_requests(struct discovery *discovery, int64_t count)
{
    free(discovery->requests);
    discovery->started = discovery->finished = 0;
    discovery->requests = malloc((size_t)(count + 1) * sizeof(MPI_Request));
    return discovery->requests ? MPI_SUCCESS : error_no_memory("finding a halo's neighbours");
}

static int discovery_send_lengths(struct discovery *discovery)
{
    TRY(discovery_reserve_requests(discovery, discovery->labels->count));
    for (int64_t i = 0; i < discovery->labels->count; i++) {
        const struct note *label = &discovery->labels->items[i];
        TRY_MPI(MPI_Issend(&label->value, 1, MPI_INT32_T, label->rank, TAG_LENGTH,
                           discovery->team->comm, &discovery->requests[i]));
        discovery->started++;
    }
    return MPI_SUCCESS;
}

static int discovery_take_length(struct discovery *discovery, int *found)
{
    MPI_Status status;
    TRY_MPI(MPI_Iprobe(MPI_ANY_SOURCE, TAG_LENGTH, discovery->team->comm, found, &status));
    if (!*found)
        return MPI_SUCCESS;
    int32_t length;
    TRY_MPI(MPI_Recv(&length, 1, MPI_INT32_T, status.MPI_SOURCE, TAG_LENGTH, discovery->team->comm,
                     MPI_STATUS_IGNORE));
    if (discovery->code == MPI_SUCCESS)
        discovery->code = notes_add(&discovery->in->labels, 0, status.MPI_SOURCE, length);
    return MPI_SUCCESS;
}

/* Takes the lengths that come until `request` is complete. */
static int discovery_listen(struct discovery *discovery, MPI_Request *request)
{
    struct wait wait = {0};
    for (;;) {
        int complete, found;
        TRY_MPI(MPI_Test(request, &complete, MPI_STATUS_IGNORE));
        if (complete)
            return MPI_SUCCESS;
        TRY(discovery_take_length(discovery, &found));
        wait_pause(&wait, found);
    }
}

static int discovery_learn_lengths(struct discovery *discovery)
{
    if (discovery->code == MPI_SUCCESS)
        discovery->code = discovery_send_lengths(discovery);
    while (discovery->finished < discovery->started)
        TRY(discovery_listen(discovery, &discovery->requests[discovery->finished++]));
    MPI_Request barrier;
    TRY_MPI(MPI_Ibarrier(discovery->team->comm, &barrier));
    TRY(discovery_listen(discovery, &barrier));
    return discovery->code;
}

static int discovery_make_room(struct discovery *discovery, size_t item_size)
{
    struct notes *labels = &discovery->in->labels;
    TRY(notes_sort(labels, NOTE_RANK));
    int64_t total = 0;
    for (int64_t i = 0; i < labels->count; i++) {
        labels->items[i].key = total;
        total += labels->items[i].value;
    }
    discovery->in->items = malloc((size_t)(total + 1) * item_size);
    if (!discovery->in->items)
        return error_no_memory("what other ranks say about a halo");
    return discovery_reserve_requests(discovery, labels->count + discovery->labels->count);
}

static int discovery_move_items(struct discovery *discovery, const char *items, size_t item_size,
                                MPI_Datatype item)
{
    const struct parcels *in = discovery->in;
    MPI_Comm comm = discovery->team->comm;
    for (int64_t i = 0; i < in->labels.count; i++) {
        const struct note *label = &in->labels.items[i];
        TRY_MPI(MPI_Irecv((char *)in->items + (size_t)label->key * item_size, label->value, item,
                          label->rank, TAG_ITEMS, comm,
                          &discovery->requests[discovery->started++]));
    }
    for (int64_t i = 0; i < discovery->labels->count; i++) {
        const struct note *label = &discovery->labels->items[i];
        TRY_MPI(MPI_Isend(items + (size_t)label->key * item_size, label->value, item, label->rank,
                          TAG_ITEMS, comm, &discovery->requests[discovery->started++]));
    }
    while (discovery->finished < discovery->started)
        TRY_MPI(host_wait(&discovery->requests[discovery->finished++], MPI_STATUS_IGNORE, NULL));
    return MPI_SUCCESS;
}

static int discovery_deliver(struct discovery *discovery, const char *items, size_t item_size)
{
    MPI_Datatype item;
    TRY_MPI(MPI_Type_contiguous((int)item_size, MPI_BYTE, &item));
    int code = CHECK_MPI(MPI_Type_commit(&item));
    if (code == MPI_SUCCESS)
        code = discovery_move_items(discovery, items, item_size, item);
    TRY_MPI(MPI_Type_free(&item));
    return code;
}

int discovery_exchange(const struct team *team, int code, const struct notes *labels,
                       const void *items, size_t item_size, struct parcels *in)
{
    struct discovery discovery = {.team = team, .labels = labels, .in = in, .code = code};
    code = discovery_learn_lengths(&discovery);
    if (code == MPI_SUCCESS)
        code = discovery_make_room(&discovery, item_size);
    code = team_agree(team, code);
    if (code == MPI_SUCCESS)
        code = discovery_deliver(&discovery, items, item_size);
    free(discovery.requests);
    return code;
}

int discovery_label_runs(const struct notes *notes, struct notes *labels)
{
    for (int64_t first = 0, end = 0; first < notes->count; first = end) {
        const int rank = notes->items[first].rank;
        end = notes_run_end(notes, first, NOTE_RANK);
        if (end - first > INT_MAX)
            return error_set(MPI_ERR_COUNT,
                             "%" PRId64 " shared entries concern rank %d; the limit is %d",
                             end - first, rank, INT_MAX);
        TRY(notes_add(labels, first, rank, (int)(end - first)));
    }
    return MPI_SUCCESS;
}

/* Takes over the items of `in`, and names each one's sender. */
static struct notes parcels_take_notes(struct parcels *in)
{
    struct notes notes = {.items = in->items};
    in->items = NULL;
    for (int64_t i = 0; i < in->labels.count; i++)
        for (int k = 0; k < in->labels.items[i].value; k++)
            notes.items[notes.count++].rank = in->labels.items[i].rank;
    notes.capacity = notes.count;
    return notes;
}

int discovery_exchange_notes(const struct team *team, int code, struct notes *notes)
{
    struct notes labels = {0};
    struct parcels in = {0};
    if (code == MPI_SUCCESS)
        code = notes_sort(notes, NOTE_RANK);
    if (code == MPI_SUCCESS)
        code = discovery_label_runs(notes, &labels);
    code = discovery_exchange(team, code, &labels, notes->items, sizeof(struct note), &in);
    notes_free(&labels);
    notes_free(notes);
    if (code == MPI_SUCCESS)
        *notes = parcels_take_notes(&in);
    parcels_free(&in);
    return code;
}

int discovery_home(const struct team *team, uint64_t key)
{
    /* Hashed twice, since once spreads some strides of keys badly. */
    const uint64_t spread = hash_bits(key ^ hash_bits(key, 32), 32);
    return (int)(spread * (uint64_t)team->size >> 32);
}
