/* The transport between nodes. Each packet is one eager active message, used in its callback.
 *
 * UCX computes with infinities whenever it chooses a lane or a protocol, so the program's traps are
 * masked round the calls that may. */

#include "transport/transport.h"
#include "transport/ucx_worker.h"
#include "util/error.h"
#include "util/float_mode.h"
#include "util/pool.h"
#include "util/stats.h"
#include "util/wait.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

/* UCX has no flow control, so what it has not yet sent is bounded here, by parcel capacity. */
enum { PEER_BACKLOG = 2 * UCX_MAX_PAYLOAD, TOTAL_BACKLOG = 16 * PEER_BACKLOG };

/* Below this a copy costs little beside the system call. */
enum { ZCOPY_OVER = 16 * KIB };

/* UCX promises no order, and does not say who sent a message. */
struct wire_header {
    uint64_t process;
    uint32_t sequence;
    uint32_t is_hello; /* the payload is the sender's address, so that there is always a way back */
    struct header header;
};

struct ucx_peer {
    struct peer peer;
    struct ucx_peer *next;
    char *address; /* from when it is known until there is an endpoint */
    ucp_ep_h endpoint;
    uint32_t sent, delivered; /* packets, which wrap */
    struct list early;        /* those that overtook the next to deliver, by sequence */
    int64_t backlog;
    bool is_broken; /* its endpoint is to be closed */
};

/* What must outlive a send. Parcels are reused and have pages of their own, so a network registers
   each of them once. */
struct parcel {
    struct ucx_peer *to;
    struct zcopy *zcopy;
    int64_t weight;
    struct wire_header wire;
    char payload[];
};

static struct ucx_worker worker;
static struct ucx_peer *peers;
static struct parcel *claimed;
static int64_t backlog;
static bool polling;   /* inside ucp_worker_progress, where nothing is sent or connected */
static bool must_tend; /* some peer got its address there, or lost its connection */

static void *pages_allocate(size_t size)
{
    const int64_t page = getpagesize();
    return aligned_alloc((size_t)page, (size_t)round_up((int64_t)size, page));
}

static struct pool parcels = {.limit = INT64_MAX / 2, .allocate = pages_allocate};

static struct parcel *parcel_take(struct ucx_peer *to, int64_t bytes)
{
    /* A peer with nothing queued may always send, so that slow peers cannot shut others out. */
    if (polling || !to->endpoint || to->backlog >= PEER_BACKLOG ||
        (to->backlog > 0 && backlog >= TOTAL_BACKLOG))
        return NULL;
    struct parcel *parcel =
        pool_get(&parcels, (int64_t)sizeof *parcel + max64(bytes, PAYLOAD_FLOOR));
    if (!parcel) {
        peer_fail(&to->peer, "no memory for a packet");
        return NULL;
    }
    *parcel = (struct parcel){
        .to = to, .weight = pool_room(parcel) / KIB * KIB, .wire.process = this_process};
    return parcel;
}

static void parcel_put_back(struct parcel *parcel, ucs_status_t status)
{
    if (status != UCS_OK)
        peer_fail(&parcel->to->peer, ucs_status_string(status));
    pool_put(&parcels, parcel);
}

static void on_sent(void *request, ucs_status_t status, void *user_data)
{
    struct parcel *parcel = user_data;
    struct zcopy *zcopy = parcel->zcopy;
    ucp_request_free(request);
    parcel->to->backlog -= parcel->weight;
    backlog -= parcel->weight;
    parcel_put_back(parcel, status);
    if (zcopy && --zcopy->count == 0 && zcopy->done)
        zcopy->done(zcopy);
}

static void parcel_send(struct parcel *parcel, const char *data, int64_t bytes)
{
    const ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                        UCP_OP_ATTR_FIELD_USER_DATA |
                                                        UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_AM_SEND_FLAG_EAGER,
                                        .cb.send = on_sent,
                                        .user_data = parcel};
    struct float_visit visit;
    float_mode_mask_traps(&visit);
    ucs_status_ptr_t request = ucp_am_send_nbx(parcel->to->endpoint, UCX_MESSAGE_ID, &parcel->wire,
                                               sizeof parcel->wire, data, (size_t)bytes, &params);
    float_mode_leave(&visit);
    if (!UCS_PTR_IS_PTR(request)) {
        parcel_put_back(parcel, UCS_PTR_STATUS(request));
        return;
    }
    parcel->to->backlog += parcel->weight;
    backlog += parcel->weight;
    if (parcel->zcopy)
        parcel->zcopy->count++;
}

static void packet_send(struct parcel *parcel, const struct header *header, const char *data,
                        int64_t bytes)
{
    parcel->wire.sequence = parcel->to->sent++;
    parcel->wire.header = *header;
    parcel_send(parcel, data, bytes);
}

static char *ucx_claim(struct peer *peer, const struct header *header, int64_t bytes)
{
    (void)header;
    claimed = parcel_take(container_of(peer, struct ucx_peer, peer), bytes);
    return claimed ? claimed->payload : NULL;
}

static void ucx_commit(struct peer *peer, const struct header *header, int64_t bytes)
{
    (void)peer;
    packet_send(claimed, header, claimed->payload, bytes);
}

static bool ucx_send_zcopy(struct peer *peer, const struct header *header, const char *data,
                           int64_t bytes, struct zcopy *zcopy)
{
    struct parcel *parcel = parcel_take(container_of(peer, struct ucx_peer, peer), 0);
    if (!parcel)
        return false;
    parcel->zcopy = zcopy;
    parcel->weight = bytes / 2; /* it takes no memory here, and TCP gains from a longer queue */
    packet_send(parcel, header, data, bytes);
    return true;
}

static void ucx_abandon(struct peer *peer)
{
    must_tend = container_of(peer, struct ucx_peer, peer)->is_broken = true;
}

static struct ucx_peer *peer_obtain(uint64_t process)
{
    struct peer *known = peer_find(&ucx_transport, process);
    if (known)
        return container_of(known, struct ucx_peer, peer);
    struct ucx_peer *added = calloc(1, sizeof *added);
    if (!added)
        return NULL;
    added->peer.max_payload = UCX_MAX_PAYLOAD;
    added->peer.best_payload = worker.best_payload;
    /* The user's memory is sent in place only where no network would register it. */
    added->peer.zcopy_over = worker.is_tcp ? ZCOPY_OVER : 0;
    list_init(&added->early);
    added->next = peers;
    peers = added;
    peer_add(&added->peer, &ucx_transport, process);
    return added;
}

static bool peer_introduce(struct ucx_peer *to, const char *address, size_t length)
{
    if (to->endpoint || to->address || to->peer.failure)
        return true;
    to->address = malloc(length);
    if (to->address)
        memcpy(to->address, address, length);
    must_tend = true;
    return to->address;
}

struct early_packet {
    struct list link;
    struct wire_header wire;
    int64_t bytes;
    char payload[];
};

OUT_OF_LINE static void keep_early(struct ucx_peer *from, const struct wire_header *wire,
                                   const char *payload, int64_t bytes)
{
    struct early_packet *packet = pool_get(&engine_pool, (int64_t)sizeof *packet + bytes);
    if (!packet) {
        peer_fail(&from->peer, "no memory for a packet that came out of order");
        return;
    }
    *packet = (struct early_packet){.wire = *wire, .bytes = bytes};
    memcpy(packet->payload, payload, (size_t)bytes);
    struct list *before = from->early.prev;
    while (before != &from->early &&
           container_of(before, struct early_packet, link)->wire.sequence - from->delivered >
               wire->sequence - from->delivered)
        before = before->prev;
    list_append(before->next, &packet->link);
    stats[STAT_reordered_packets]++;
}

/* Delivers the packet, and those that waited for it, or keeps it until its turn. */
static void deliver_in_order(struct ucx_peer *from, const struct wire_header *wire,
                             const char *payload, int64_t bytes)
{
    if (unlikely(wire->sequence != from->delivered)) {
        keep_early(from, wire, payload, bytes);
        return;
    }
    from->delivered++;
    transport_client.arrive(&from->peer, &wire->header, payload, bytes);
    list_for_each (link, &from->early) {
        struct early_packet *packet = container_of(link, struct early_packet, link);
        if (packet->wire.sequence != from->delivered)
            break;
        list_remove(link);
        from->delivered++;
        transport_client.arrive(&from->peer, &packet->wire.header, packet->payload, packet->bytes);
        pool_put(&engine_pool, packet);
    }
}

static ucs_status_t on_message(void *unused, const void *header, size_t header_length, void *data,
                               size_t length, const ucp_am_recv_param_t *param)
{
    (void)unused;
    struct wire_header wire;
    if (header_length != sizeof wire || (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
        return UCS_OK;
    memcpy(&wire, header, sizeof wire); /* TCP does not align it */
    struct ucx_peer *from = peer_obtain(wire.process);
    if (!from)
        return UCS_OK;
    from->peer.has_answered = true;
    if (wire.is_hello) {
        if (!peer_introduce(from, data, length))
            peer_fail(&from->peer, "no memory for its address");
        return UCS_OK;
    }
    stats_count(STAT_ucx_packets, (int64_t)length);
    deliver_in_order(from, &wire, data, (int64_t)length);
    return UCS_OK;
}

static void on_endpoint_error(void *peer, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    ucx_abandon(peer);
    peer_fail(peer, ucs_status_string(status));
}

static void peer_connect(struct ucx_peer *to)
{
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                    .address = (const ucp_address_t *)to->address,
                                    .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                    .err_handler = {on_endpoint_error, &to->peer}};
    ucp_ep_h endpoint;
    struct float_visit visit;
    float_mode_mask_traps(&visit);
    const ucs_status_t status = ucp_ep_create(worker.handle, &params, &endpoint);
    float_mode_leave(&visit);
    free(to->address);
    to->address = NULL;
    if (status != UCS_OK) {
        peer_fail(&to->peer, ucs_status_string(status));
        return;
    }
    to->endpoint = endpoint;
    struct parcel *hello = parcel_take(to, 0);
    if (hello) {
        hello->wire.is_hello = true;
        parcel_send(hello, (const char *)worker.address, (int64_t)worker.address_length);
    }
}

/* NULL, or a request to wait for and free. */
static void *peer_disconnect(struct ucx_peer *to)
{
    const ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = to->is_broken ? UCP_EP_CLOSE_FLAG_FORCE : 0};
    ucs_status_ptr_t request = ucp_ep_close_nbx(to->endpoint, &params);
    to->endpoint = NULL;
    return UCS_PTR_IS_PTR(request) ? request : NULL;
}

struct peer *ucx_peer(uint64_t process, const char *address, size_t length)
{
    struct ucx_peer *to = peer_obtain(process);
    if (!to || !peer_introduce(to, address, length))
        return peer_out_of_memory();
    if (to->address && !polling)
        peer_connect(to);
    return &to->peer;
}

static bool ucx_poll(void)
{
    struct float_visit visit;
    float_mode_mask_traps(&visit);
    polling = true;
    const bool moved = ucp_worker_progress(worker.handle) > 0;
    polling = false;
    float_mode_leave(&visit);
    if (likely(!must_tend))
        return moved;
    must_tend = false;
    for (struct ucx_peer *to = peers; to; to = to->next) {
        void *closing = to->is_broken && to->endpoint ? peer_disconnect(to) : NULL;
        if (closing)
            ucp_request_free(closing);
        if (to->address)
            peer_connect(to);
    }
    return true;
}

static bool ucx_is_busy(void)
{
    return backlog > 0;
}

int ucx_start(int job_size, const char **address, size_t *length)
{
    if (!worker.handle) {
        struct float_visit visit;
        float_mode_mask_traps(&visit);
        const int code = ucx_worker_create(&worker, job_size, on_message);
        float_mode_leave(&visit);
        TRY(code);
        transports_add(&ucx_transport);
    }
    *address = (const char *)worker.address;
    *length = worker.address_length;
    return MPI_SUCCESS;
}

static bool ucx_listen(bool for_all)
{
    (void)for_all;
    struct epoll_event event = {.events = EPOLLIN};
    return worker.wakes && ucp_worker_arm(worker.handle) == UCS_OK &&
           epoll_ctl(transport_client.watch_fd, EPOLL_CTL_ADD, worker.fd, &event) == 0;
}

static void ucx_stop_listening(void)
{
    epoll_ctl(transport_client.watch_fd, EPOLL_CTL_DEL, worker.fd, NULL);
}

static void request_wait(ucs_status_ptr_t request, int64_t deadline)
{
    if (!UCS_PTR_IS_PTR(request))
        return;
    for (struct wait wait = {0};
         ucp_request_check_status(request) == UCS_INPROGRESS && wait.now < deadline;)
        wait_pause(&wait, ucx_poll());
    ucp_request_free(request);
}

/* A flush needs the other end, which may already be gone, so the wait for it is bounded. The last
   is for endpoints that UCX made by itself: it aborts if one is destroyed with its reply unsent. */
static void ucx_stop(void)
{
    const int64_t deadline = clock_now() + SECOND;
    for (struct ucx_peer *to = peers; to; to = to->next)
        if (to->endpoint)
            request_wait(peer_disconnect(to), deadline);
    request_wait(ucp_worker_flush_nbx(worker.handle, &(ucp_request_param_t){0}), deadline);
    ucx_worker_destroy(&worker);
    for (; peers; peers = peers->next) {
        free(peers->address);
        list_for_each (link, &peers->early)
            pool_put(&engine_pool, container_of(link, struct early_packet, link));
    }
    pool_drain(&parcels);
}

struct transport ucx_transport = {.claim = ucx_claim,
                                  .commit = ucx_commit,
                                  .send_zcopy = ucx_send_zcopy,
                                  .abandon = ucx_abandon,
                                  .poll = ucx_poll,
                                  .listen = ucx_listen,
                                  .stop_listening = ucx_stop_listening,
                                  .is_busy = ucx_is_busy,
                                  .stop = ucx_stop};
