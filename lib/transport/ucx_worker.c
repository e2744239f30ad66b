/* Accrue's UCX context and worker. */
#include "transport/ucx_worker.h"

#include "util/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A message longer than a segment is assembled and copied before its callback runs. TCP's segments
   are raised to hold a whole packet; other networks keep their 8 KiB. */
#define TCP_SEGMENT "257k"
enum { OTHER_PAYLOAD = 8000 };

#define TRY_UCX(call) TRY(error_from_ucx((call), #call))

static int error_from_ucx(ucs_status_t status, const char *call)
{
    if (status == UCS_OK)
        return MPI_SUCCESS;
    return error_set(status == UCS_ERR_NO_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_OTHER,
                     "%.*s failed: %s", (int)strcspn(call, "("), call, ucs_status_string(status));
}

static int widen_tcp_segments(ucp_config_t *config)
{
    unsigned major;
    unsigned minor;
    unsigned release;
    ucp_get_version(&major, &minor, &release);
    const bool prefixed = major > 1 || minor >= 17;
    TRY_UCX(ucp_config_modify(config, prefixed ? "TCP_TX_SEG_SIZE" : "TX_SEG_SIZE", TCP_SEGMENT));
    TRY_UCX(ucp_config_modify(config, prefixed ? "TCP_RX_SEG_SIZE" : "RX_SEG_SIZE", TCP_SEGMENT));
    return MPI_SUCCESS;
}

static int context_create(bool for_tcp, ucp_context_h *context)
{
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    ucp_config_t *config;
    TRY_UCX(ucp_config_read(NULL, NULL, &config));
    int code = for_tcp ? widen_tcp_segments(config) : MPI_SUCCESS;
    if (code == MPI_SUCCESS)
        code = error_from_ucx(ucp_init(&params, config, context), "ucp_init");
    ucp_config_release(config);
    return code;
}

/* UCX lists its transports only as text, and warns of a TCP setting when it has no TCP. */
static void context_survey(ucp_context_h context, bool *has_tcp, bool *has_rdma)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return;
    ucp_context_print_info(context, stream);
    if (fclose(stream) == 0) {
        *has_tcp = strstr(text, " tcp/");
        *has_rdma = strstr(text, "_verbs/") || strstr(text, "_mlx5/");
    }
    free(text);
}

static int worker_fill(struct ucx_worker *worker, ucp_am_recv_callback_t on_message)
{
    bool has_tcp = false;
    bool has_rdma = false;
    TRY(context_create(false, &worker->context));
    context_survey(worker->context, &has_tcp, &has_rdma);
    if (has_tcp) {
        ucp_cleanup(worker->context);
        worker->context = NULL;
        TRY(context_create(true, &worker->context));
    }
    worker->best_payload = has_tcp && !has_rdma ? UCX_MAX_PAYLOAD : OTHER_PAYLOAD;

    const ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    TRY_UCX(ucp_worker_create(worker->context, &params, &worker->handle));
    const ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                          UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                          UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
                                            .id = UCX_MESSAGE_ID,
                                            .flags = UCP_AM_FLAG_WHOLE_MSG,
                                            .cb = on_message};
    TRY_UCX(ucp_worker_set_am_recv_handler(worker->handle, &handler));
    TRY_UCX(ucp_worker_get_efd(worker->handle, &worker->fd));

    ucp_worker_attr_t attributes = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS |
                                                  UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
                                    .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY};
    TRY_UCX(ucp_worker_query(worker->handle, &attributes));
    worker->address = attributes.address;
    worker->address_length = attributes.address_length;
    return MPI_SUCCESS;
}

int ucx_worker_create(struct ucx_worker *worker, ucp_am_recv_callback_t on_message)
{
    const int code = worker_fill(worker, on_message);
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
