/* Accrue's UCX context and worker, and what its network can do. */
#include "transport/ucx_worker.h"

#include "host/ucx_survey.h"
#include "transport/transport.h"
#include "util/base.h"
#include "util/wait.h"

#include <poll.h>

/* Room in a segment for the transport's own header. */
enum { HEADER_ROOM = 2 * sizeof(struct header) };

enum { PROBE_ID = UCX_MESSAGE_ID + 1, PROBE_MILLISECONDS = 250 };

static int handler_set(ucp_worker_h worker, unsigned id, ucp_am_recv_callback_t callback,
                       void *argument)
{
    const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                      UCP_AM_HANDLER_PARAM_FIELD_FLAGS | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = id,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = callback,
        .arg = argument};
    return error_from_ucx(ucp_worker_set_am_recv_handler(worker, &handler), "setting a handler");
}

static ucs_status_t on_probe(void *arrivals, const void *header, size_t header_length, void *data,
                             size_t length, const ucp_am_recv_param_t *param)
{
    (void)header, (void)header_length, (void)data, (void)length, (void)param;
    ++*(int *)arrivals;
    return UCS_OK;
}

static void on_probe_error(void *unused, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)unused, (void)endpoint, (void)status;
}

static void request_forget(ucs_status_ptr_t request)
{
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
}

/* Makes progress until `*arrivals` is `goal` and the worker is ready to sleep. */
static bool worker_settle(ucp_worker_h worker, const int *arrivals, int goal)
{
    const int64_t deadline = clock_now() + 4 * PROBE_MILLISECONDS * (int64_t)MILLISECOND;
    for (struct wait wait = {0}; wait.now < deadline; wait_pause(&wait, false))
        if (ucp_worker_progress(worker) == 0 && *arrivals >= goal &&
            ucp_worker_arm(worker) == UCS_OK)
            return true;
    return false;
}

/* UCX insists on a transport with events only for a context that also matches tags, and would then
   pass over a network that has none, such as EFA, for TCP. So the worker sends to itself by the
   network, once to connect and once asleep, and sees whether that wakes it. */
static bool worker_wakes(const struct ucx_worker *worker)
{
    static int arrivals;
    const ucp_request_param_t plain = {0};
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                    .address = worker->address,
                                    .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                    .err_handler = {on_probe_error, NULL}};
    ucp_ep_h self;
    arrivals = 0;
    if (handler_set(worker->handle, PROBE_ID, on_probe, &arrivals) != MPI_SUCCESS ||
        ucp_ep_create(worker->handle, &params, &self) != UCS_OK)
        return false;
    bool wakes = false;
    request_forget(ucp_am_send_nbx(self, PROBE_ID, NULL, 0, NULL, 0, &plain));
    if (worker_settle(worker->handle, &arrivals, 1)) {
        request_forget(ucp_am_send_nbx(self, PROBE_ID, NULL, 0, NULL, 0, &plain));
        wakes =
            poll(&(struct pollfd){.fd = worker->fd, .events = POLLIN}, 1, PROBE_MILLISECONDS) > 0;
        wakes &= worker_settle(worker->handle, &arrivals, 2);
    }
    const ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_EP_CLOSE_FLAG_FORCE};
    request_forget(ucp_ep_close_nbx(self, &force));
    return wakes;
}

static int worker_fill(struct ucx_worker *worker, int job_size, ucp_am_recv_callback_t on_message)
{
    struct ucx_survey survey;
    bool is_wide = false;
    TRY(ucx_survey(&survey));
    if (!survey.has_tcp && !survey.has_rdma)
        return error_set(MPI_ERR_OTHER, "UCX has no network transport, such as tcp: see UCX_TLS "
                                        "and UCX_NET_DEVICES");
    /* UCX warns of a TCP setting when it has no TCP. */
    TRY(ucx_context_create(job_size, survey.has_tcp ? &is_wide : NULL, &worker->context));
    const ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    TRY_UCX(ucp_worker_create(worker->context, &params, &worker->handle));
    TRY(handler_set(worker->handle, UCX_MESSAGE_ID, on_message, NULL));
    TRY_UCX(ucp_worker_get_efd(worker->handle, &worker->fd));

    /* The longest header is what one segment holds on every transport. */
    ucp_worker_attr_t attributes = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS |
                                                  UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS |
                                                  UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER,
                                    .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY};
    TRY_UCX(ucp_worker_query(worker->handle, &attributes));
    const int64_t segment = min64((int64_t)attributes.max_am_header - HEADER_ROOM, UCX_MAX_PAYLOAD);
    worker->address = attributes.address;
    worker->address_length = attributes.address_length;
    worker->is_tcp = !survey.has_rdma;
    worker->best_payload = worker->is_tcp && is_wide
                               ? UCX_MAX_PAYLOAD
                               : max64(segment / CACHE_LINE * CACHE_LINE, PAYLOAD_FLOOR);
    worker->wakes = worker_wakes(worker);
    return MPI_SUCCESS;
}

int ucx_worker_create(struct ucx_worker *worker, int job_size, ucp_am_recv_callback_t on_message)
{
    const int code = worker_fill(worker, job_size, on_message);
    if (code != MPI_SUCCESS)
        ucx_worker_destroy(worker);
    return code;
}

void ucx_worker_destroy(struct ucx_worker *worker)
{
    if (worker->address)
        ucp_worker_release_address(worker->handle, worker->address);
    if (worker->handle)
        ucp_worker_destroy(worker->handle);
    if (worker->context)
        ucp_cleanup(worker->context);
    *worker = (struct ucx_worker){0};
}
