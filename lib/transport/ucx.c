/* The transport between nodes. Each packet is one eager active message, used in its callback. */
#include "transport/ucx.h"

#include "transport/chaos.h"
#include "transport/peers.h"
#include "transport/ucx_worker.h"
#include "util/error.h"
#include "util/stats.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

/* UCX has no flow control, so what it has not yet sent is bounded here, by parcel capacity. */
enum { PEER_BACKLOG = 2 * UCX_MAX_PAYLOAD, TOTAL_BACKLOG = 16 * PEER_BACKLOG };

/* UCX promises no order, and does not say who sent a message. */
struct wire_header {
    uint64_t process;
    uint32_t sequence;
    uint32_t is_goodbye;
    struct header header;
};

struct ucx_peer {
    struct peer peer;
    struct ucx_peer *next;
    char *address; /* from when it is known until there is an endpoint */
    ucp_ep_h endpoint;
    uint32_t sent;
    int64_t backlog;
    enum kinship kinship;
    bool wanted; /* to be connected, once that is possible */
    bool told_goodbye, said_goodbye;
};

/* What must outlive a send. Parcels come in two sizes, and are reused. */
struct parcel {
    struct parcel *next;
    struct ucx_peer *to;
    struct loan *loan;
    int64_t capacity;
    struct wire_header wire;
    char payload[];
};

static struct ucx_worker worker;
static int watch = -1;
static struct ucx_peer *peers;
static struct parcel *spare_parcels[2];
static struct parcel *claimed;
static int64_t backlog;
static bool polling;      /* inside ucp_worker_progress, where nothing is sent or connected */
static bool must_connect; /* some peer got its address there */

static struct parcel **spare_list(int64_t bytes)
{
    return &spare_parcels[bytes > PAYLOAD_FLOOR];
}

static struct parcel *parcel_take(struct ucx_peer *to, int64_t bytes)
{
    /* A peer with nothing queued may always send, so that slow peers cannot shut others out. */
    if (polling || !to->endpoint || to->backlog >= PEER_BACKLOG ||
        (to->backlog > 0 && backlog >= TOTAL_BACKLOG))
        return NULL;
    const int64_t capacity = bytes > PAYLOAD_FLOOR ? UCX_MAX_PAYLOAD : PAYLOAD_FLOOR;
    struct parcel *parcel = *spare_list(bytes);
    if (parcel)
        *spare_list(bytes) = parcel->next;
    else
        parcel = malloc(sizeof *parcel + (size_t)capacity);
    if (!parcel) {
        peer_fail(&to->peer, "no memory for a packet");
        return NULL;
    }
    *parcel = (struct parcel){.to = to, .capacity = capacity, .wire.process = this_process};
    return parcel;
}

static void parcel_put_back(struct parcel *parcel, ucs_status_t status)
{
    parcel->next = *spare_list(parcel->capacity);
    *spare_list(parcel->capacity) = parcel;
    if (status != UCS_OK)
        peer_fail(&parcel->to->peer, ucs_status_string(status));
}

static int64_t parcel_weight(const struct parcel *parcel)
{
    return parcel->loan ? UCX_MAX_PAYLOAD / 2 : parcel->capacity;
}

static void on_sent(void *request, ucs_status_t status, void *user_data)
{
    struct parcel *parcel = user_data;
    struct loan *loan = parcel->loan;
    ucp_request_free(request);
    parcel->to->backlog -= parcel_weight(parcel);
    backlog -= parcel_weight(parcel);
    parcel_put_back(parcel, status);
    if (loan && --loan->count == 0 && loan->returned)
        loan->returned(loan);
}

static void parcel_send(struct parcel *parcel, const char *data, int64_t bytes)
{
    const ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                        UCP_OP_ATTR_FIELD_USER_DATA |
                                                        UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_AM_SEND_FLAG_EAGER,
                                        .cb.send = on_sent,
                                        .user_data = parcel};
    ucs_status_ptr_t request = ucp_am_send_nbx(parcel->to->endpoint, UCX_MESSAGE_ID, &parcel->wire,
                                               sizeof parcel->wire, data, (size_t)bytes, &params);
    if (!UCS_PTR_IS_PTR(request)) {
        parcel_put_back(parcel, UCS_PTR_STATUS(request));
        return;
    }
    parcel->to->backlog += parcel_weight(parcel);
    backlog += parcel_weight(parcel);
    if (parcel->loan)
        parcel->loan->count++;
}

static void packet_send(struct parcel *parcel, const struct header *header, const char *data,
                        int64_t bytes)
{
    parcel->wire.sequence = parcel->to->sent++;
    parcel->wire.header = *header;
    parcel_send(parcel, data, bytes);
}

static char *ucx_claim(struct peer *peer, int64_t bytes)
{
    claimed = parcel_take(container_of(peer, struct ucx_peer, peer), bytes);
    return claimed ? claimed->payload : NULL;
}

static void ucx_commit(struct peer *peer, const struct header *header, int64_t bytes)
{
    (void)peer;
    packet_send(claimed, header, claimed->payload, bytes);
}

static bool ucx_lend(struct peer *peer, const struct header *header, const char *data,
                     int64_t bytes, struct loan *loan)
{
    struct parcel *parcel = parcel_take(container_of(peer, struct ucx_peer, peer), 0);
    if (!parcel)
        return false;
    parcel->loan = loan;
    packet_send(parcel, header, data, bytes);
    return true;
}

static const struct transport ucx = {.claim = ucx_claim, .commit = ucx_commit, .lend = ucx_lend};

static struct ucx_peer *peer_obtain(uint64_t process)
{
    struct peer *known = peer_find(&ucx, process);
    if (known)
        return container_of(known, struct ucx_peer, peer);
    struct ucx_peer *added = calloc(1, sizeof *added);
    if (!added)
        return NULL;
    added->peer.max_payload = UCX_MAX_PAYLOAD;
    added->peer.best_payload = worker.best_payload;
    added->next = peers;
    peers = added;
    peer_add(&added->peer, &ucx, process);
    return added;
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
    if (wire.is_goodbye) {
        from->said_goodbye = true;
        return UCS_OK;
    }
    stats_count(STAT_ucx_packets, (int64_t)length);
    (chaos_is_on() ? chaos_hold : peer_deliver_in_order)(&from->peer, wire.sequence, &wire.header,
                                                         data, (int64_t)length);
    return UCS_OK;
}

static void on_endpoint_error(void *peer, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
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
    const ucs_status_t status = ucp_ep_create(worker.handle, &params, &endpoint);
    free(to->address);
    to->address = NULL;
    if (status == UCS_OK)
        to->endpoint = endpoint;
    else
        peer_fail(&to->peer, ucs_status_string(status));
}

static struct ucx_peer *peer_introduce(uint64_t process, const char *address, size_t length)
{
    struct ucx_peer *to = peer_obtain(process);
    if (!to || to->endpoint || to->address || to->peer.failure)
        return to;
    to->address = malloc(length);
    if (!to->address)
        return NULL;
    memcpy(to->address, address, length);
    return to;
}

struct peer *ucx_peer(uint64_t process, const char *address, size_t length)
{
    struct ucx_peer *to = peer_introduce(process, address, length);
    if (!to)
        return peer_out_of_memory();
    if (to->address && polling)
        must_connect = to->wanted = true;
    else if (to->address)
        peer_connect(to);
    return &to->peer;
}

bool ucx_add_kin(enum kinship kinship, uint64_t process, const char *address, size_t length)
{
    struct ucx_peer *kin = peer_introduce(process, address, length);
    if (kin)
        kin->kinship = kinship;
    return kin;
}

OUT_OF_LINE bool ucx_poll(void)
{
    if (!worker.handle)
        return false;
    polling = true;
    const bool moved = ucp_worker_progress(worker.handle) > 0;
    polling = false;
    if (unlikely(must_connect)) {
        must_connect = false;
        for (struct ucx_peer *to = peers; to; to = to->next) {
            if (to->address && to->wanted)
                peer_connect(to);
        }
    }
    return moved;
}

bool ucx_is_sending(void)
{
    return backlog > 0;
}

void ucx_set_watch(int watch_fd)
{
    watch = watch_fd;
}

int ucx_start(const char **address, size_t *length)
{
    if (!worker.handle)
        TRY(ucx_worker_create(&worker, on_message));
    *address = (const char *)worker.address;
    *length = worker.address_length;
    return MPI_SUCCESS;
}

bool ucx_listen(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    return !worker.handle || (ucp_worker_arm(worker.handle) == UCS_OK &&
                              epoll_ctl(watch, EPOLL_CTL_ADD, worker.fd, &event) == 0);
}

void ucx_stop_listening(void)
{
    if (worker.handle)
        epoll_ctl(watch, EPOLL_CTL_DEL, worker.fd, NULL);
}

static bool heard_from(enum kinship kinship)
{
    const struct ucx_peer *to = peers;
    while (to && (to->kinship != kinship || to->said_goodbye || to->peer.failure))
        to = to->next;
    return !to;
}

/* Also to a peer that was given up here: it may not know that, and would wait. */
static void say_goodbye(struct ucx_peer *to)
{
    if (to->told_goodbye || !ucx_claim(&to->peer, 0))
        return;
    to->told_goodbye = true;
    claimed->wire.is_goodbye = true;
    parcel_send(claimed, claimed->payload, 0);
}

/* No connection closes until both of its ends have said goodbye. Where there is a tree, goodbyes
   climb it before any others are said, so that all ranks leave together. */
bool ucx_take_leave(void)
{
    const bool subtree_came = heard_from(KIN_CHILD);
    const bool all_came = subtree_came && heard_from(KIN_PARENT);
    bool parted = all_came;
    for (struct ucx_peer *to = peers; to; to = to->next) {
        if (to->address)
            peer_connect(to);
        if (!to->endpoint)
            continue;
        if (to->kinship == KIN_PARENT ? subtree_came : all_came)
            say_goodbye(to);
        parted = parted &&
                 (to->peer.failure || (to->told_goodbye && to->said_goodbye && to->backlog == 0));
    }
    return parted;
}

/* A flush needs the other end, which may already be gone, so the wait for it is bounded. */
static void close_endpoints(void)
{
    const int64_t deadline = clock_now() + SECOND;
    for (struct ucx_peer *to = peers; to; to = to->next) {
        if (!to->endpoint)
            continue;
        const ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                            .flags =
                                                to->peer.failure ? UCP_EP_CLOSE_FLAG_FORCE : 0};
        ucs_status_ptr_t request = ucp_ep_close_nbx(to->endpoint, &params);
        to->endpoint = NULL;
        if (!UCS_PTR_IS_PTR(request))
            continue;
        while (ucp_request_check_status(request) == UCS_INPROGRESS && clock_now() < deadline) {
            if (!ucx_poll())
                sched_yield();
        }
        ucp_request_free(request);
    }
}

void ucx_stop(void)
{
    close_endpoints();
    ucx_worker_destroy(&worker);
    peers = NULL;
    backlog = 0;
    for (int i = 0; i < COUNT_OF(spare_parcels); i++) {
        while (spare_parcels[i]) {
            struct parcel *parcel = spare_parcels[i];
            spare_parcels[i] = parcel->next;
            free(parcel);
        }
    }
}
