/* Start-up on first use, and clean-up inside MPI_Finalize. */
#include "host/lifetime.h"

#include "util/base.h"
#include "util/error.h"
#include "util/lock.h"
#include "util/pool.h"
#include "util/settings.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

enum phase { NOT_BEGUN, RUNNING, ENDED };

static _Atomic enum phase phase;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void (*cleanups[32])(void);
static int cleanup_count;

bool lifetime_has_ended(void)
{
    return phase == ENDED;
}

/* MPI_Finalize deletes MPI_COMM_SELF's attributes first, while MPI is still usable. */
static int on_finalize(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)value, (void)extra;
    if (settings.stats)
        summary_print();
    while (cleanup_count > 0)
        cleanups[--cleanup_count]();
    pool_drain(&call_pool);
    lock_acquire();
    pool_drain(&engine_pool);
    lock_release();
    host_forget();
    phase = ENDED;
    return MPI_Comm_free_keyval(&key);
}

OUT_OF_LINE static int hook_finalize(void)
{
    if (phase == RUNNING)
        return MPI_SUCCESS;
    if (phase == ENDED || !host_is_running())
        return error_set(MPI_ERR_OTHER, "called before MPI_Init or after MPI_Finalize began");
    (void)settings_load(); /* a bad value is reported by each call, collectively where need be */
    int key;
    static pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
    TRY(host_identify());
    call_pool.mutex = host.is_threaded ? &pool_mutex : NULL;
    TRY_MPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL));
    TRY_MPI(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
    phase = RUNNING;
    return MPI_SUCCESS;
}

int lifetime_begin(void)
{
    if (likely(atomic_load_explicit(&phase, memory_order_acquire) == RUNNING))
        return MPI_SUCCESS;
    pthread_mutex_lock(&mutex);
    const int code = hook_finalize();
    pthread_mutex_unlock(&mutex);
    return code;
}

void lifetime_at_end(void (*cleanup)(void))
{
    /* Not the mutex above: that one is held across MPI calls, and this may run inside one. */
    static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&list_mutex);
    int i = 0;
    while (i < cleanup_count && cleanups[i] != cleanup)
        i++;
    if (i == cleanup_count) {
        assert(cleanup_count < COUNT_OF(cleanups));
        cleanups[cleanup_count++] = cleanup;
    }
    pthread_mutex_unlock(&list_mutex);
}
