/* Accrue's UCX context and worker, and what its network can do. */
#include "transport/ucx_worker.h"

#include "transport/transport.h"
#include "util/base.h"
#include "util/wait.h"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>
#include <unistd.h>

/* A message longer than a segment is assembled and copied before its callback runs. TCP's segments
   are raised to hold a whole packet; on other networks packets shrink to fit. */
#define TCP_SEGMENT "257k"

/* Room in a segment for the transport's own header. */
enum { HEADER_ROOM = 2 * sizeof(struct header) };

enum { PROBE_ID = UCX_MESSAGE_ID + 1, PROBE_MILLISECONDS = 250 };

#define TRY_UCX(call) TRY(error_from_ucx((call), #call))

static int error_from_ucx(ucs_status_t status, const char *call)
{
    if (status == UCS_OK)
        return MPI_SUCCESS;
    return error_set(status == UCS_ERR_NO_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_OTHER,
                     "%.*s failed: %s", (int)strcspn(call, "("), call, ucs_status_string(status));
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* UCX aborts or hangs if it runs out of descriptors, address space or threads while it starts. */
static int check_headroom(void)
{
    enum { DESCRIPTORS = 64, ADDRESS_SPACE = 64 * MIB };
    int descriptors[DESCRIPTORS], count = 0;
    while (count < DESCRIPTORS && (descriptors[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        close(descriptors[i]);
    if (count < DESCRIPTORS)
        return error_set(MPI_ERR_OTHER, "UCX needs %d free file descriptors, and %d are left",
                         DESCRIPTORS, count);
    void *space = mmap(NULL, ADDRESS_SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED)
        return error_set(MPI_ERR_NO_MEM, "UCX needs %d MiB of free address space",
                         ADDRESS_SPACE / MIB);
    munmap(space, ADDRESS_SPACE);
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, do_nothing, NULL);
    if (error != 0)
        return error_set(MPI_ERR_OTHER, "UCX cannot start its thread: %s", strerror(error));
    pthread_join(thread, NULL);
    return MPI_SUCCESS;
}

static void on_open_mpi_unmap(void *address, size_t length, void *unused, bool from_allocator)
{
    (void)unused, (void)from_allocator;
    ucm_vm_munmap(address, length);
}

/* Open MPI tells UCX to rely on it for news of munmap, and stops giving that news when it closes
   its own UCX components. A registration cache would then keep stale pages. */
static void follow_open_mpi_unmaps(void)
{
    typedef int register_function(__typeof__(on_open_mpi_unmap) *callback, void *argument);
    register_function *register_release =
        (register_function *)(uintptr_t)dlsym(RTLD_DEFAULT, "opal_mem_hooks_register_release");
    if (register_release)
        (void)register_release(on_open_mpi_unmap, NULL); /* refused where UCX does not rely on it */
}

/* False before UCX 1.12, which takes no transport's settings this way. */
static bool widen_tcp_segments(ucp_config_t *config)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    const bool prefixed = major > 1 || minor >= 17;
    return ucp_config_modify(config, prefixed ? "TCP_RX_SEG_SIZE" : "RX_SEG_SIZE", TCP_SEGMENT) ==
               UCS_OK &&
           ucp_config_modify(config, prefixed ? "TCP_TX_SEG_SIZE" : "TX_SEG_SIZE", TCP_SEGMENT) ==
               UCS_OK;
}

/* If `widen` is given, it is told whether TCP's segments could be raised. */
static int context_create(int job_size, bool *widen, ucp_context_h *context)
{
    const ucp_params_t params = {.field_mask =
                                     UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                                 .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
                                 .estimated_num_eps = (size_t)job_size};
    ucp_config_t *config;
    TRY_UCX(ucp_config_read(NULL, NULL, &config));
    if (widen)
        *widen = widen_tcp_segments(config);
    const int code = error_from_ucx(ucp_init(&params, config, context), "ucp_init");
    ucp_config_release(config);
    return code;
}

static bool stays_in_node(const char *transport)
{
    static const char *const prefixes[] = {"self/",  "posix/", "sysv/", "cma/", "knem/",
                                           "xpmem/", "cuda_",  "rocm_", "gdr_", "ze_"};
    for (int i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(transport, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* UCX lists its transports only as text: "resource 1 : md 1 dev 1 flags -- tcp/lo". One that is not
   known here is taken for a network that registers memory. */
static void context_list_networks(ucp_context_h context, bool *has_tcp, bool *has_other)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return;
    ucp_context_print_info(context, stream);
    const bool whole = fclose(stream) == 0;
    for (const char *line = text; whole && (line = strstr(line, " resource ")); line++) {
        const char *name = line + strcspn(line, "/\n");
        while (name[-1] != ' ')
            name--;
        if (strncmp(name, "tcp/", strlen("tcp/")) == 0)
            *has_tcp = true;
        else if (!stays_in_node(name))
            *has_other = true;
    }
    free(text);
}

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
    bool has_tcp = false, has_other = false, is_wide = false;
    TRY(check_headroom());
    follow_open_mpi_unmaps();
    TRY(context_create(job_size, NULL, &worker->context));
    context_list_networks(worker->context, &has_tcp, &has_other);
    if (!has_tcp && !has_other)
        return error_set(MPI_ERR_OTHER, "UCX has no network transport, such as tcp: see UCX_TLS "
                                        "and UCX_NET_DEVICES");
    /* A second context, because UCX warns of a TCP setting when it has no TCP. */
    if (has_tcp) {
        ucp_cleanup(worker->context);
        worker->context = NULL;
        TRY(context_create(job_size, &is_wide, &worker->context));
    }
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
    worker->is_tcp = !has_other;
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
