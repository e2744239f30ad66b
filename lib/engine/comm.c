/* What Accrue knows about one of the user's communicators, and its team. */
#include "engine/comm.h"

#include "engine/channel.h"
#include "engine/progress.h"
#include "host/host.h"
#include "util/handle_cache.h"

#include <accrue.h>
#include <pthread.h>
#include <stdlib.h>

static struct handle_cache recent;

/* Guards the list, which MPI's callbacks change. */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list attached = LIST_INITIALIZER(attached);
static int key = MPI_KEYVAL_INVALID;

void communicator_retain(struct communicator *communicator)
{
    references_add(&communicator->references, 1);
}

OUT_OF_LINE static void communicator_free(struct communicator *communicator)
{
    if (communicator->channel)
        channel_release(communicator->channel);
    free((void *)communicator->habits);
    free(communicator);
}

void communicator_release(struct communicator *communicator)
{
    if (unlikely(references_add(&communicator->references, -1) == 0))
        communicator_free(communicator);
}

static void detach(struct communicator *communicator)
{
    handle_cache_set(&recent, (uintptr_t)communicator->handle, NULL);
    communicator->was_fatal = error_is_fatal(communicator->handle);
    communicator->handle = MPI_COMM_NULL;
    pthread_mutex_lock(&list_mutex);
    list_remove(&communicator->link);
    pthread_mutex_unlock(&list_mutex);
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
    list_for_each (link, &attached)
        detach(container_of(link, struct communicator, link));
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
    communicator->handle = comm;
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
    struct communicator *communicator = calloc(1, sizeof *communicator);
    const int code =
        communicator ? record_fill(comm, communicator) : error_no_memory("a communicator's record");
    if (code != MPI_SUCCESS) {
        free(communicator);
        return code;
    }
    pthread_mutex_lock(&list_mutex);
    list_append(&attached, &communicator->link);
    pthread_mutex_unlock(&list_mutex);
    *result = communicator;
    return MPI_SUCCESS;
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
        handle_cache_set(&recent, (uintptr_t)comm, *communicator);
    return code;
}

int communicator_get(MPI_Comm comm, struct communicator **communicator)
{
    *communicator = handle_cache_get(&recent, (uintptr_t)comm);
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

/* ---- Teams ---- */

/* Not MPI_Comm_dup, which would run the user's attribute callbacks. */
static int make_private(const struct communicator *communicator, MPI_Comm *private)
{
    *private = MPI_COMM_NULL;
    if (communicator->is_inter) {
        TRY_MPI(MPI_Intercomm_merge(communicator->handle, 0, private));
    } else {
        MPI_Group group;
        TRY_MPI(MPI_Comm_group(communicator->handle, &group));
        const int code = CHECK_MPI(MPI_Comm_create(communicator->handle, group, private));
        MPI_Group_free(&group);
        TRY(code);
    }
    if (*private == MPI_COMM_NULL) /* see host.forgets_errors */
        return error_set(MPI_ERR_OTHER, "MPI could not make a private communicator");
    return CHECK_MPI(MPI_Comm_set_errhandler(*private, MPI_ERRORS_RETURN));
}

/* The first thing that ranks say to each other, so that it can mean the same in every version. */
static int check_versions(MPI_Comm comm)
{
    enum { RADIX = 1000 };
    const int mine =
        (ACCRUE_VERSION_MAJOR * RADIX + ACCRUE_VERSION_MINOR) * RADIX + ACCRUE_VERSION_PATCH;
    int extremes[] = {mine, -mine};
    TRY(collective_allreduce(extremes, 2, MPI_INT, MPI_MAX, comm));
    const int high = extremes[0];
    const int low = -extremes[1];
    if (high == low)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_OTHER, "ranks run different versions of Accrue: %d.%d.%d and %d.%d.%d",
                     low / RADIX / RADIX, low / RADIX % RADIX, low % RADIX, high / RADIX / RADIX,
                     high / RADIX % RADIX, high % RADIX);
}

static int team_fill(const struct communicator *communicator, struct team *team)
{
    static atomic_uint_least64_t teams_made;
    int local_rank;
    TRY_MPI(MPI_Comm_rank(team->comm, &team->rank));
    TRY_MPI(MPI_Comm_size(team->comm, &team->size));
    TRY_MPI(MPI_Comm_rank(communicator->handle, &local_rank));
    if (team->rank == local_rank) /* a merge keeps each group in order, and this one came first */
        team->first_peer = team->size - communicator->peer_count;
    team->references = 1;
    team->next_channel = this_process + (++teams_made << 32);
    return collective_broadcast(&team->next_channel, sizeof team->next_channel, 0, team->comm);
}

int team_get(struct communicator *communicator, struct team **team)
{
    if (!communicator->team) {
        MPI_Comm comm;
        TRY(make_private(communicator, &comm));
        struct team *made = calloc(1, sizeof *made);
        int code = check_versions(comm);
        if (code == MPI_SUCCESS)
            code = collective_agree(made ? engine_start() : error_no_memory("a team"), comm);
        if (code == MPI_SUCCESS) {
            made->comm = comm;
            code = team_fill(communicator, made);
        }
        if (code != MPI_SUCCESS) {
            free(made);
            MPI_Comm_free(&comm);
            return code;
        }
        communicator->team = made;
    }
    *team = communicator->team;
    return MPI_SUCCESS;
}

void team_retain(struct team *team)
{
    atomic_fetch_add(&team->references, 1);
}

OUT_OF_LINE void team_release(struct team *team)
{
    if (atomic_fetch_sub(&team->references, 1) != 1)
        return;
    for (int i = 0; i < TRANSPORT_CHOICES; i++)
        directory_free(team->directories[i]);
    if (host_is_running())
        MPI_Comm_free(&team->comm);
    free(team);
}
