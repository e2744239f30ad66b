/* The transports taken together, and the table of peers. */
#include "transport/transport.h"

#include "host/host.h"
#include "transport/doorbell.h"
#include "util/base.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

struct transport_client transport_client;
struct peer *all_peers;
uint64_t this_process;

static struct table peers_by_process;
static const struct transport *networks[2]; /* those that have started, besides shared memory */
static int network_count;

void peer_add(struct peer *peer, const struct transport *transport, uint64_t process)
{
    peer->transport = transport;
    peer->process = process;
    table_add(&peers_by_process, &peer->hashed, process);
    peer->next = all_peers;
    all_peers = peer;
}

struct peer *peer_find(const struct transport *transport, uint64_t process)
{
    list_for_each (link, table_bin(&peers_by_process, process)) {
        struct peer *peer = container_of(link, struct peer, hashed.link);
        if (peer->process == process && peer->transport == transport)
            return peer;
    }
    return NULL;
}

OUT_OF_LINE void peer_fail(struct peer *peer, const char *reason)
{
    if (peer->failure)
        return;
    peer->failure = reason;
    if (peer->transport->abandon && !peer->has_left)
        peer->transport->abandon(peer);
    transport_client.fail(peer);
}

struct peer *peer_out_of_memory(void)
{
    static const struct transport none;
    static struct peer peer = {.transport = &none,
                               .max_payload = PAYLOAD_FLOOR,
                               .best_payload = PAYLOAD_FLOOR,
                               .failure = "no memory for the connection"};
    return &peer;
}

int transports_start(struct transport_client client)
{
    transport_client = client;
    if (getentropy(&this_process, sizeof this_process) != 0)
        return error_set(MPI_ERR_OTHER, "getentropy failed: %s", strerror(errno));
    this_process = (this_process & ~(uint64_t)PROCESS_IS_THREADED) | host.is_threaded;
    return doorbell_open(client.watch_fd);
}

void transports_add(const struct transport *transport)
{
    networks[network_count++] = transport;
}

void transports_stop(void)
{
    while (network_count > 0)
        networks[--network_count]->stop();
    shm_transport.stop();
    doorbell_close();
    while (all_peers) {
        struct peer *peer = all_peers;
        all_peers = peer->next;
        table_remove(&peers_by_process, &peer->hashed);
        free(peer);
    }
}

bool transports_poll(void)
{
    /* Polling a network can cost a system call, so a busy inbox comes first, but not for ever. */
    static unsigned passes;
    bool moved = shm_transport.poll();
    if (network_count > 0 && (!moved || ++passes % 8 == 0))
        for (int i = 0; i < network_count; i++)
            moved |= networks[i]->poll();
    return moved;
}

bool transports_are_busy(void)
{
    for (int i = 0; i < network_count; i++)
        if (networks[i]->is_busy())
            return true;
    return false;
}

enum listening transports_listen(bool for_all)
{
    bool listens = !transports_are_busy() && shm_transport.listen(for_all);
    for (int i = 0; i < network_count && listens; i++)
        listens = networks[i]->listen(for_all);
    if (listens)
        return for_all || network_count > 0 ? LISTENING_FOR_ALL : LISTENING_LIGHTLY;
    transports_stop_listening();
    return LISTENING_NOT;
}

OUT_OF_LINE void transports_stop_listening(void)
{
    shm_transport.stop_listening();
    for (int i = 0; i < network_count; i++)
        networks[i]->stop_listening();
}
