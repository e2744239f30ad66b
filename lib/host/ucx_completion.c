/* MPICH posts a receive from any source twice, to shared memory and to UCX, and ties the two
 * together afterwards. If the message was there already, UCX has called back by then, and MPICH 5.0
 * never completes the pair. So that callback is kept until MPICH next asks the worker for progress,
 * where it holds the right lock and expects one. */
#include "host/ucx_completion.h"

#include "host/hook.h"
#include "util/base.h"
#include "util/list.h"

#include <pthread.h>
#include <stdlib.h>

static __typeof__(ucp_worker_progress) on_progress;
HIDDEN_HOOK(ucp_worker_progress, on_progress);

struct completion {
    struct list link;
    ucp_worker_h worker;
    void *request, *user_data;
    ucs_status_t status;
    ucp_tag_recv_info_t info;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list kept = LIST_INITIALIZER(kept);
static atomic_int kept_count;
static _Atomic(ucp_tag_recv_nbx_callback_t) hosts_callback; /* it has one for all such receives */

static _Thread_local bool is_postponing;
static _Thread_local ucp_worker_h posting_to;

static void enforce(void)
{
    hook_enforce(&ucp_worker_progress_hook);
}

void completions_postpone(bool postpones)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, enforce);
    is_postponing = postpones;
}

static void on_completion(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                          void *user_data)
{
    struct completion *completion = posting_to ? malloc(sizeof *completion) : NULL;
    if (!completion) {
        const ucp_tag_recv_nbx_callback_t callback = hosts_callback;
        callback(request, status, info, user_data);
        return;
    }
    *completion = (struct completion){.worker = posting_to,
                                      .request = request,
                                      .user_data = user_data,
                                      .status = status,
                                      .info = *info};
    pthread_mutex_lock(&mutex);
    list_append(&kept, &completion->link);
    kept_count++;
    pthread_mutex_unlock(&mutex);
}

ucp_tag_recv_nbx_callback_t completion_wrap(ucp_worker_h worker,
                                            ucp_tag_recv_nbx_callback_t callback)
{
    ucp_tag_recv_nbx_callback_t known = NULL;
    if (likely(!is_postponing) ||
        (!atomic_compare_exchange_strong(&hosts_callback, &known, callback) && known != callback))
        return callback;
    posting_to = worker;
    return on_completion;
}

void completion_posted(void)
{
    posting_to = NULL;
}

static struct completion *completion_take(ucp_worker_h worker)
{
    struct completion *found = NULL;
    pthread_mutex_lock(&mutex);
    list_for_each (link, &kept) {
        struct completion *completion = container_of(link, struct completion, link);
        if (completion->worker == worker) {
            found = completion;
            list_remove(link);
            kept_count--;
            break;
        }
    }
    pthread_mutex_unlock(&mutex);
    return found;
}

static unsigned on_progress(ucp_worker_h worker)
{
    unsigned events = 0;
    for (struct completion *next; unlikely(kept_count > 0) && (next = completion_take(worker));) {
        const ucp_tag_recv_nbx_callback_t callback = hosts_callback;
        callback(next->request, next->status, &next->info, next->user_data);
        free(next);
        events++;
    }
    return events + HOOK_NEXT(ucp_worker_progress)(worker);
}
