/* What Accrue knows about one of the user's communicators. */
#include "engine/communicator.h"

#include "engine/channel.h"
#include "host/lifetime.h"
#include "util/base.h"

#include <accrue.h>
#include <pthread.h>
#include <stdlib.h>

enum { RECENT_BITS = 5 };

/* Saves asking MPI for the attribute. Records are reused but never freed, so a stale entry is safe
   to read, and its handle shows that it is stale. */
static _Atomic(struct communicator *) recent[1 << RECENT_BITS];

static pthread_mutex_t lists_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list attached = LIST_INITIALIZER(attached);
static struct list spare = LIST_INITIALIZER(spare);
static int key = MPI_KEYVAL_INVALID;

static void move_to(struct list *list, struct communicator *communicator)
{
    pthread_mutex_lock(&lists_mutex);
    list_remove(&communicator->link);
    if (list)
        list_append(list, &communicator->link);
    pthread_mutex_unlock(&lists_mutex);
}

void communicator_retain(struct communicator *communicator)
{
    atomic_fetch_add_explicit(&communicator->references, 1, memory_order_relaxed);
}

OUT_OF_LINE static void retire(struct communicator *communicator)
{
    if (communicator->channel)
        channel_release(communicator->channel);
    move_to(&spare, communicator);
}

void communicator_release(struct communicator *communicator)
{
    if (unlikely(atomic_fetch_sub(&communicator->references, 1) == 1))
        retire(communicator);
}

static void detach(struct communicator *communicator)
{
    communicator->was_fatal = error_is_fatal(communicator->handle);
    communicator->handle = MPI_COMM_NULL;
    move_to(NULL, communicator);
    if (communicator->team)
        team_release(communicator->team);
    communicator_release(communicator);
}

static int on_free(MPI_Comm comm, int keyval, void *value, void *extra)
{
    (void)comm, (void)keyval, (void)extra;
    if (key != MPI_KEYVAL_INVALID)
        detach(value);
    return MPI_SUCCESS;
}

static void detach_all(void)
{
    MPI_Comm_free_keyval(&key);
    while (!list_is_empty(&attached))
        detach(container_of(attached.next, struct communicator, link));
}

static struct communicator *record_take(void)
{
    struct communicator *communicator = NULL;
    pthread_mutex_lock(&lists_mutex);
    if (!list_is_empty(&spare)) {
        communicator = container_of(spare.next, struct communicator, link);
        list_remove(&communicator->link);
    }
    pthread_mutex_unlock(&lists_mutex);
    if (!communicator && (communicator = malloc(sizeof *communicator))) {
        atomic_init(&communicator->handle, MPI_COMM_NULL);
        list_init(&communicator->link);
    }
    return communicator;
}

static int record_fill(MPI_Comm comm, struct communicator *communicator)
{
    int is_inter;
    int found;
    const int *tag_max;
    TRY_MPI(MPI_Comm_test_inter(comm, &is_inter));
    TRY_MPI((is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &communicator->peer_count));
    TRY_MPI(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&tag_max, &found));
    communicator->self = MPI_UNDEFINED;
    if (!is_inter)
        TRY_MPI(MPI_Comm_rank(comm, &communicator->self));
    communicator->tag_max = found ? *tag_max : INT16_MAX;
    communicator->is_inter = is_inter;
    communicator->team = NULL;
    communicator->channel = NULL;
    communicator->references = 1;
    return CHECK_MPI(MPI_Comm_set_attr(comm, key, communicator));
}

static int find_or_attach(MPI_Comm comm, struct communicator **result)
{
    if (key == MPI_KEYVAL_INVALID) {
        TRY_MPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &key, NULL));
        lifetime_at_end(detach_all);
    }
    int found;
    TRY_MPI(MPI_Comm_get_attr(comm, key, (void *)result, &found));
    if (found)
        return MPI_SUCCESS;
    struct communicator *communicator = record_take();
    if (!communicator)
        return error_no_memory("a communicator's record");
    const int code = record_fill(comm, communicator);
    move_to(code == MPI_SUCCESS ? &attached : &spare, communicator);
    if (code == MPI_SUCCESS) {
        communicator->handle = comm;
        *result = communicator;
    }
    return code;
}

static _Atomic(struct communicator *) *recent_entry(MPI_Comm comm)
{
    return &recent[hash_bits((uintptr_t)comm, RECENT_BITS)];
}

struct communicator *communicator_if_recent(MPI_Comm comm)
{
    struct communicator *known = atomic_load_explicit(recent_entry(comm), memory_order_acquire);
    return likely(known && known->handle == comm && comm != MPI_COMM_NULL) ? known : NULL;
}

OUT_OF_LINE int communicator_attach(MPI_Comm comm, struct communicator **communicator)
{
    if (comm == MPI_COMM_NULL)
        return error_set(MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    static pthread_mutex_t attach_mutex = PTHREAD_MUTEX_INITIALIZER;
    TRY(lifetime_begin());
    pthread_mutex_lock(&attach_mutex);
    const int code = find_or_attach(comm, communicator);
    pthread_mutex_unlock(&attach_mutex);
    /* With a bad setting nothing is recent, so that every call goes on to report it. */
    if (code == MPI_SUCCESS && settings_load() == MPI_SUCCESS)
        atomic_store_explicit(recent_entry(comm), *communicator, memory_order_release);
    return code;
}

int communicator_get(MPI_Comm comm, struct communicator **communicator)
{
    *communicator = communicator_if_recent(comm);
    if (likely(*communicator))
        return MPI_SUCCESS;
    TRY(communicator_attach(comm, communicator));
    return settings_load();
}

int communicator_raise(const struct communicator *communicator, const char *call, int code)
{
    if (likely(code == MPI_SUCCESS))
        return MPI_SUCCESS;
    MPI_Comm comm = communicator->handle;
    if (comm != MPI_COMM_NULL)
        return error_raise(comm, call, code);
    error_name_call(call, code);
    if (communicator->was_fatal) {
        error_warn("%s", Accrue_Last_error());
        MPI_Abort(MPI_COMM_WORLD, code);
    }
    return code;
}
