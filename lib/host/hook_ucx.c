/* The receive hook on UCX: a generic datatype, whose unpack callback sees each fragment.
 *
 * MPICH and Open MPI post receives through dynamically bound calls, so this file defines those,
 * swaps the datatype of Accrue's own receives, and passes all others on unchanged. */
#include "host/receive_hook.h"

#include "host/hook.h"
#include "host/ucx_completion.h"
#include "host/ucx_survey.h"
#include "util/base.h"

#include <pthread.h>
#include <stdbool.h>

static __typeof__(ucp_tag_recv_nbx) on_tag_receive;
static __typeof__(ucp_tag_recv_nb) on_older_tag_receive;
HOOK(ucp_tag_recv_nbx, HOOK_UCX, on_tag_receive);
HOOK(ucp_tag_recv_nb, HOOK_UCX, on_older_tag_receive);

enum { PREFETCH_MAX = 8 * KIB };

static _Thread_local struct receive_hook *this_threads_hook;
static ucp_datatype_t hook_datatype;
static bool has_datatype;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;

static void *start_unpack(void *context, void *buffer, size_t count)
{
    (void)context, (void)count;
    return buffer;
}

/* Never too short: Accrue reports truncation itself, which every MPI survives. */
static size_t packed_size(void *state)
{
    (void)state;
    return INT64_MAX;
}

static ucs_status_t unpack(void *state, size_t offset, const void *data, size_t length)
{
    struct receive_hook *hook = state;
    /* A fragment in shared memory is too short for the processor's own prefetching to get going. */
    for (size_t at = 0; at < length && at < PREFETCH_MAX; at += CACHE_LINE)
        __builtin_prefetch((const char *)data + at);
    hook->take(hook, (int64_t)offset, &(struct delivery){.data = data}, (int64_t)length);
    return UCS_OK;
}

static void finish(void *state)
{
    (void)state;
}

static void create_datatype(void)
{
    static const ucp_generic_dt_ops_t callbacks = {.start_unpack = start_unpack,
                                                   .packed_size = packed_size,
                                                   .unpack = unpack,
                                                   .finish = finish};
    has_datatype = ucp_dt_create_generic(&callbacks, NULL, &hook_datatype) == UCS_OK;
    hook_enforce(&ucp_tag_recv_nbx_hook);
    hook_enforce(&ucp_tag_recv_nb_hook);
}

void receive_hook_offer(struct receive_hook *hook)
{
    pthread_once(&prepared, create_datatype);
    this_threads_hook = has_datatype ? hook : NULL;
}

void receive_hook_postpone(bool postpones)
{
    pthread_once(&prepared, create_datatype);
    completions_postpone(postpones);
}

static enum fragments ucx_way = FRAGMENTS_IF_NETWORK;

static void find_ucx_way(void)
{
    struct ucx_survey survey;
    if (ucx_survey(&survey) == MPI_SUCCESS && survey.has_shm)
        ucx_way = survey.has_cma ? FRAGMENTS_IF_READ : FRAGMENTS_IF_SHARED;
}

/* The hook that is to get a contiguous receive into `buffer`, or NULL. */
static struct receive_hook *hook_divert(const void *buffer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct receive_hook *hook = this_threads_hook;
    if (likely(!hook || buffer != hook->area))
        return NULL;
    if (hook->fragments != FRAGMENTS_ALWAYS)
        pthread_once(&once, find_ucx_way);
    hook->diverted = hook->fragments == FRAGMENTS_ALWAYS || (hook->fragments & ucx_way);
    return hook->diverted ? hook : NULL;
}

static bool is_contiguous(ucp_datatype_t datatype)
{
    return (datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG;
}

/* The caller's struct may be longer than this one, so a field that is unknown here rules it out. */
static bool is_understood(const ucp_request_param_t *param)
{
    const uint32_t multi_send = 1U << 19; /* a hint that Open MPI 5 gives and older headers lack */
    const uint32_t known = multi_send | UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_CALLBACK |
                           UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_DATATYPE |
                           UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FIELD_RECV_INFO |
                           UCP_OP_ATTR_FLAG_NO_IMM_CMPL | UCP_OP_ATTR_FLAG_FAST_CMPL;
    return (param->op_attr_mask & ~known) == 0 &&
           (!(param->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE) || is_contiguous(param->datatype));
}

static ucs_status_ptr_t on_tag_receive(ucp_worker_h worker, void *buffer, size_t count,
                                       ucp_tag_t tag, ucp_tag_t tag_mask,
                                       const ucp_request_param_t *param)
{
    if (!is_understood(param))
        return HOOK_NEXT(ucp_tag_recv_nbx)(worker, buffer, count, tag, tag_mask, param);
    struct receive_hook *hook = hook_divert(buffer);
    const bool calls_back = param->op_attr_mask & UCP_OP_ATTR_FIELD_CALLBACK;
    const ucp_tag_recv_nbx_callback_t callback =
        calls_back ? completion_wrap(worker, param->cb.recv) : NULL;
    if (likely(!hook && (!calls_back || callback == param->cb.recv)))
        return HOOK_NEXT(ucp_tag_recv_nbx)(worker, buffer, count, tag, tag_mask, param);
    const ucp_request_param_t changed = {.op_attr_mask = param->op_attr_mask |
                                                         (hook ? UCP_OP_ATTR_FIELD_DATATYPE : 0),
                                         .request = param->request,
                                         .cb.recv = callback,
                                         .datatype = hook ? hook_datatype : param->datatype,
                                         .user_data = param->user_data,
                                         .memory_type = param->memory_type,
                                         .recv_info = param->recv_info};
    ucs_status_ptr_t request = HOOK_NEXT(ucp_tag_recv_nbx)(
        worker, hook ? hook : buffer, hook ? 1 : count, tag, tag_mask, &changed);
    completion_posted();
    return request;
}

/* Open MPI 4's non-blocking receive. */
static ucs_status_ptr_t on_older_tag_receive(ucp_worker_h worker, void *buffer, size_t count,
                                             ucp_datatype_t datatype, ucp_tag_t tag,
                                             ucp_tag_t tag_mask, ucp_tag_recv_callback_t callback)
{
    struct receive_hook *hook = is_contiguous(datatype) ? hook_divert(buffer) : NULL;
    return HOOK_NEXT(ucp_tag_recv_nb)(worker, hook ? hook : buffer, hook ? 1 : count,
                                      hook ? hook_datatype : datatype, tag, tag_mask, callback);
}
