/* Takes a message of the host MPI's in pieces.
 *
 * MPI has no call for that, but UCX has: a generic datatype's unpack callback sees each fragment.
 * MPICH and Open MPI post receives through the dynamically bound ucp_tag_recv_nbx, so this file
 * defines it, swaps the datatype of Accrue's own receives, and passes all others on unchanged. */
#include "p2p/operation.h"

#include "host/hook.h"
#include "util/base.h"

#include <pthread.h>
#include <stdbool.h>

#pragma GCC visibility push(default)
#include <ucp/api/ucp.h>
#pragma GCC visibility pop

static __typeof__(ucp_tag_recv_nbx) on_tag_receive;
HOOK(ucp_tag_recv_nbx, HOOK_UCX, on_tag_receive);

static _Thread_local struct receive_hook *this_threads_hook;
static ucp_datatype_t hook_datatype;
static bool has_datatype;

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
    hook->take(hook, (int64_t)offset, data, (int64_t)length);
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
}

void receive_hook_set(struct receive_hook *hook)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_datatype);
    this_threads_hook = has_datatype ? hook : NULL;
}

/* The caller's struct may be longer than this one, so a field that is not known here rules it out.
 */
static bool is_understood(const ucp_request_param_t *param)
{
    const uint32_t multi_send = 1U << 19; /* a hint that Open MPI 5 gives and older headers lack */
    const uint32_t known = multi_send | UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_CALLBACK |
                           UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_DATATYPE |
                           UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FIELD_RECV_INFO |
                           UCP_OP_ATTR_FLAG_NO_IMM_CMPL | UCP_OP_ATTR_FLAG_FAST_CMPL;
    return (param->op_attr_mask & ~known) == 0 &&
           (!(param->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE) ||
            (param->datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG);
}

static ucs_status_ptr_t on_tag_receive(ucp_worker_h worker, void *buffer, size_t count,
                                       ucp_tag_t tag, ucp_tag_t tag_mask,
                                       const ucp_request_param_t *param)
{
    struct receive_hook *hook = this_threads_hook;
    if (likely(!hook || buffer != hook->area || !is_understood(param)))
        return HOOK_NEXT(ucp_tag_recv_nbx)(worker, buffer, count, tag, tag_mask, param);
    const ucp_request_param_t diverted = {.op_attr_mask =
                                              param->op_attr_mask | UCP_OP_ATTR_FIELD_DATATYPE,
                                          .request = param->request,
                                          .cb = param->cb,
                                          .datatype = hook_datatype,
                                          .user_data = param->user_data,
                                          .memory_type = param->memory_type,
                                          .recv_info = param->recv_info};
    hook->diverted = true;
    return HOOK_NEXT(ucp_tag_recv_nbx)(worker, hook, 1, tag, tag_mask, &diverted);
}
