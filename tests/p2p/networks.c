/* What Accrue asks of UCX, on networks and releases for which TCP stands in. STAND_IN names one.
 * Two ranks. */
#include "support.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#pragma GCC visibility push(default)
#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>
#pragma GCC visibility pop

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

enum { SMALL_SEGMENT = 4096, BUFFERS_MAX = 256 };

static bool accrue_is_starting;
static bool is_slow;
static int calls_while_slow;
static size_t estimated_endpoints;

static struct {
    const void *buffers[BUFFERS_MAX];
    int buffer_count;
    size_t longest;
} sends;

static bool stands_in(const char *what)
{
    const char *chosen = getenv("STAND_IN");
    return accrue_is_starting && chosen && strcmp(chosen, what) == 0;
}

/* EFA's transport has no events, and segments of 4 KiB. */
ucs_status_t uct_iface_query(uct_iface_h iface, uct_iface_attr_t *iface_attr)
{
    const ucs_status_t status = NEXT(uct_iface_query)(iface, iface_attr);
    if (stands_in("efa")) {
        iface_attr->cap.event_flags = 0;
        iface_attr->cap.am.max_bcopy = SMALL_SEGMENT;
    }
    return status;
}

void ucp_context_print_info(ucp_context_h context, FILE *stream)
{
    NEXT(ucp_context_print_info)(context, stream);
    if (stands_in("efa"))
        fputs("#      resource 9  :  md 9  dev 9  flags -- srd/rdmap0s6:1\n", stream);
}

ucs_status_t ucp_config_modify(ucp_config_t *config, const char *name, const char *value)
{
    return stands_in("1.10") ? UCS_ERR_NO_ELEM : NEXT(ucp_config_modify)(config, name, value);
}

ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                              const ucp_params_t *params, const ucp_config_t *config,
                              ucp_context_h *context_p)
{
    if (accrue_is_starting && (params->field_mask & UCP_PARAM_FIELD_ESTIMATED_NUM_EPS))
        estimated_endpoints = params->estimated_num_eps;
    return NEXT(ucp_init_version)(api_major_version, api_minor_version, params, config, context_p);
}

/* Rank 1 alone finds no way to the others. */
ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *params, ucp_ep_h *ep_p)
{
    const bool is_accrues = params->field_mask & UCP_EP_PARAM_FIELD_ERR_HANDLER;
    if (stands_in("island") && is_accrues && harness.rank == 1)
        return UCS_ERR_UNREACHABLE;
    return NEXT(ucp_ep_create)(worker, params, ep_p);
}

/* Notes what a network would have to register. */
ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_length,
                                 const void *buffer, size_t count, const ucp_request_param_t *param)
{
    /* After its first grant the receiver lets the sender's queue fill. */
    if (is_slow && ++calls_while_slow == 1) {
        ucs_status_ptr_t request =
            NEXT(ucp_am_send_nbx)(ep, id, header, header_length, buffer, count, param);
        harness_sleep(0.3);
        return request;
    }
    if (stands_in("efa") && count > 2 * KIB) {
        int i = 0;
        while (i < sends.buffer_count && sends.buffers[i] != buffer)
            i++;
        if (i == sends.buffer_count && i < BUFFERS_MAX)
            sends.buffers[sends.buffer_count++] = buffer;
        sends.longest =
            count + header_length > sends.longest ? count + header_length : sends.longest;
    }
    return NEXT(ucp_am_send_nbx)(ep, id, header, header_length, buffer, count, param);
}

static MPI_Comm engine_start(void)
{
    accrue_is_starting = true;
    return harness_comm();
}

static void ucx_is_told_the_size_of_the_job(void)
{
    ring_exchange(engine_start(), long_length());
    EXPECT_EQ(estimated_endpoints, harness.size);
}

static void a_flush_returns_while_the_target_blocks_in_mpi(void)
{
    static uint64_t item;
    const uint64_t one = 1;
    MPI_Win window;
    engine_start();
    MPI_Win_create(&item, sizeof item, sizeof item, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    EXPECT_OK(Accrue_Win_attach(window, MPI_COMM_WORLD));
    for (int i = 0; i < 2 && harness.rank == 0; i++) {
        harness_sleep(0.05);
        EXPECT_OK(Accrue_Accumulate(&one, 1, ITEM, 1, 0, 1, ITEM, MPI_SUM, window));
        EXPECT_OK(Accrue_Win_flush(1, window));
    }
    harness_barrier();
    EXPECT_OK(Accrue_Win_detach(window));
    EXPECT(item == 2 * (uint64_t)harness.rank);
    MPI_Win_free(&window);
}

static void packets_fit_a_segment_and_512_kib_of_accrues_own_are_in_flight(void)
{
    const int64_t count = 16 * MIB / ITEM_BYTES;
    uint64_t *items = items_new(count, 1);
    MPI_Comm comm = engine_start();
    if (harness.rank == 1) {
        is_slow = true;
        EXPECT_OK(MPIX_Recv_accumulate(items, count, ITEM, MPI_SUM, 0, 0, comm, MPI_STATUS_IGNORE));
        EXPECT_ITEMS(items, count, 2);
    } else {
        EXPECT_OK(MPIX_Send_accumulate(items, count, ITEM, 1, 0, comm));
        EXPECT_BETWEEN(sends.longest, SMALL_SEGMENT * 3 / 4, SMALL_SEGMENT);
        EXPECT_EQ(sends.buffer_count, 512 * KIB / SMALL_SEGMENT);
        for (int i = 0; i < sends.buffer_count; i++)
            EXPECT((uintptr_t)sends.buffers[i] - (uintptr_t)items >= 16 * MIB);
    }
    free(items);
}

static void on_unmap(ucm_event_type_t type, ucm_event_t *event, void *page)
{
    (void)type;
    if (event->vm_unmapped.address == *(void **)page)
        *(void **)page = NULL;
}

/* Its registration cache depends on that. UCX may also say that it cannot. */
static void ucx_hears_of_munmap(void)
{
    engine_start();
    static void *page;
    if (harness.sanitized ||
        ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 1000, on_unmap, (void *)&page) != UCS_OK) {
        harness_skip("UCX's memory events are off");
        return;
    }
    page = mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page, MIB);
    EXPECT(*(void *volatile *)&page == NULL);
    ucm_unset_event_handler(UCM_EVENT_VM_UNMAPPED, on_unmap, (void *)&page);
}

static void a_network_that_cannot_send_is_refused_on_every_rank(void)
{
    MPI_Comm comm = MPI_COMM_NULL;
    accrue_is_starting = true;
    if (!stands_in("island"))
        setenv("UCX_TLS", "posix", 1);
    EXPECT_ERROR(engine_comm_with("accrue_transport", "ucx", &comm), MPI_ERR_OTHER, "UCX_TLS");
    EXPECT_OK(engine_comm_with("accrue_transport", "shm", &comm));
    ring_exchange(comm, 100);
    MPI_Comm_free(&comm);
}

HARNESS_MAIN(
    "2 tcp OMPI_MCA_osc=^ucx, 2 tcp STAND_IN=efa, 2 tcp STAND_IN=1.10, "
    "2 tcp STAND_IN=efa only=packets_fit_a_segment_and_512_kib_of_accrues_own_are_in_flight, "
    "2 tcp only=a_network_that_cannot_send_is_refused_on_every_rank, "
    "3 tcp STAND_IN=island only=a_network_that_cannot_send_is_refused_on_every_rank",
    TEST(ucx_is_told_the_size_of_the_job), TEST(a_flush_returns_while_the_target_blocks_in_mpi),
    TEST(ucx_hears_of_munmap),
    LONE_TEST(packets_fit_a_segment_and_512_kib_of_accrues_own_are_in_flight),
    LONE_TEST(a_network_that_cannot_send_is_refused_on_every_rank))
