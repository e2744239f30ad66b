/* The test transport. Linked into a second copy of the library, it wraps the real transports: room
 * is refused, polls are skipped and packets are cut to odd lengths, all by TEST_SEED. What comes by
 * UCX is also held back and let go in another order, as a network with several paths may do. */
#include "transport/transport.h"
#include "util/base.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static uint64_t draws;

static int64_t random_below(int64_t bound)
{
    const uint64_t mixed = hash_bits(++draws, 64);
    return (int64_t)(hash_bits(mixed ^ mixed >> 29, 40) % (uint64_t)bound);
}

static struct transport real_shm, real_ucx, real_mpi;

static char *chaos_claim(struct peer *peer, const struct header *header, int64_t bytes)
{
    enum { SHORTEST = 16 };
    const int64_t longest = min64(peer->max_payload, 64 * KIB);
    peer->best_payload = random_below(2) ? longest : SHORTEST + random_below(longest - SHORTEST);
    if (random_below(8) == 0)
        return NULL;
    return (peer->transport == &shm_transport ? real_shm : real_ucx).claim(peer, header, bytes);
}

/* What a call does not hand to an unattended peer might never go, so that is never refused. */
static char *chaos_mpi_claim(struct peer *peer, const struct header *header, int64_t bytes)
{
    return !peer->is_unattended && random_below(8) == 0 ? NULL
                                                        : real_mpi.claim(peer, header, bytes);
}

static bool chaos_mpi_poll(void)
{
    return random_below(4) != 0 && real_mpi.poll();
}

static struct peer *chaos_shm_peek(const struct peer *peer, int64_t expected, struct packet *next)
{
    return random_below(4) == 0 ? NULL : real_shm.peek(peer, expected, next);
}

static bool chaos_shm_poll(void)
{
    return random_below(4) != 0 && real_shm.poll();
}

#ifdef HAVE_UCX
#include "transport/ucx_worker.h"

static struct held {
    char *bytes; /* the header, then the payload */
    size_t header_length, length;
} held[16];
static int held_count;
static ucp_am_recv_callback_t deliver;

static void release_one(void)
{
    const int64_t index = random_below(held_count);
    const struct held one = held[index];
    held[index] = held[--held_count];
    deliver(NULL, one.bytes, one.header_length, one.bytes + one.header_length, one.length,
            &(ucp_am_recv_param_t){0});
    free(one.bytes);
}

static ucs_status_t hold(void *unused, const void *header, size_t header_length, void *data,
                         size_t length, const ucp_am_recv_param_t *param)
{
    if (held_count == COUNT_OF(held))
        release_one();
    char *bytes = malloc(header_length + length);
    if (!bytes)
        return deliver(unused, header, header_length, data, length, param);
    memcpy(bytes, header, header_length);
    if (length > 0)
        memcpy(bytes + header_length, data, length);
    held[held_count++] = (struct held){bytes, header_length, length};
    return UCS_OK;
}

ucs_status_t ucp_worker_set_am_recv_handler(ucp_worker_h worker,
                                            const ucp_am_handler_param_t *param)
{
    __typeof__(ucp_worker_set_am_recv_handler) *real;
    *(void **)&real = dlsym(RTLD_NEXT, __func__);
    ucp_am_handler_param_t changed = *param;
    if (param->id == UCX_MESSAGE_ID) {
        deliver = param->cb;
        changed.cb = hold;
    }
    return real(worker, &changed);
}

static bool chaos_ucx_poll(void)
{
    if (held_count > 0 && random_below(4) == 0)
        release_one();
    return real_ucx.poll() || held_count > 0;
}

static bool chaos_ucx_is_busy(void)
{
    return held_count > 0 || real_ucx.is_busy();
}

static void chaos_ucx_stop(void)
{
    real_ucx.stop();
    while (held_count > 0)
        free(held[--held_count].bytes);
}
#endif

__attribute__((constructor)) static void wrap_transports(void)
{
    const char *seed = getenv("TEST_SEED");
    draws = (seed ? strtoull(seed, NULL, 0) : 1) << 32;
    real_shm = shm_transport;
    shm_transport.claim = chaos_claim;
    shm_transport.peek = chaos_shm_peek;
    shm_transport.poll = chaos_shm_poll;
    real_mpi = mpi_transport;
    mpi_transport.claim = chaos_mpi_claim;
    mpi_transport.poll = chaos_mpi_poll;
#ifdef HAVE_UCX
    real_ucx = ucx_transport;
    ucx_transport.claim = chaos_claim;
    ucx_transport.poll = chaos_ucx_poll;
    ucx_transport.is_busy = chaos_ucx_is_busy;
    ucx_transport.stop = chaos_ucx_stop;
#endif
}
