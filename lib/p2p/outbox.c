/* Outboxes. Each is a memfd, which neighbours find and open through /proc, so that no collective
 * call is needed and nothing is left behind.
 *
 * A lane carries one offer after another, as one stream whose positions only rise. The sender moves
 * `put` and the reader `got`, and the ring holds what lies between. A reader that does not wait
 * moves `got` past `put`, and the sender goes on from there. */
#include "p2p/outbox.h"

#include "host/host.h"
#include "host/receive_hook.h"
#include "util/outbound.h"
#include "util/table.h"

#include <accrue.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAME "accrue-outbox-" ACCRUE_VERSION

enum { OUTBOX_LANES = 8, RING = 256 * KIB, STRETCH = 64 * KIB };

/* An offer starts at a multiple of RING, which leaves a lane's state these bits. */
enum { OPEN = 1, HELD = 2, WAS_HELD = 4, EXCHANGES = 8 };

struct outbox_lane {
    alignas(2 * CACHE_LINE) atomic_uint_least64_t state;
    atomic_uint_least64_t address, bytes, put;
    alignas(2 * CACHE_LINE) atomic_uint_least64_t got;
    atomic_uint_least64_t taken;
};

struct shared_outbox {
    struct identity {
        void *address; /* of the outbox, in its owner */
        uint64_t secret;
    } identity;
    alignas(2 * CACHE_LINE) atomic_int attendance;
    struct outbox_lane lanes[OUTBOX_LANES];
    alignas(4 * KIB) char rings[OUTBOX_LANES][RING]; /* only those that are used take memory */
};

static uint64_t later_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static struct shared_outbox *outbox_map(int fd)
{
    void *memory =
        mmap(NULL, sizeof(struct shared_outbox), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* ---- The sender ---- */

struct offer {
    const char *block; /* NULL unless it is open */
    uint64_t start, end, put, got;
    bool is_wanted;
};

atomic_int open_offers;
static struct offer offers[OUTBOX_LANES];
static struct shared_outbox *_Atomic own;
static int own_fd = -1;

static struct outbox_lane *lane_of(const struct offer *offer)
{
    return &own->lanes[offer - offers];
}

static void own_close(void)
{
    if (own)
        munmap(own, sizeof *own);
    if (own_fd >= 0)
        close(own_fd);
    own = NULL;
}

/* Only once. A file past the limit on their size would end the process. */
OUT_OF_LINE static bool own_create(void)
{
    static bool tried;
    struct rlimit limit;
    if (tried || getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof *own)
        return false;
    tried = true;
    own_fd = (int)syscall(SYS_memfd_create, NAME, MFD_CLOEXEC);
    struct identity identity = {0};
    if (own_fd >= 0 && ftruncate(own_fd, sizeof *own) == 0 &&
        getentropy(&identity.secret, sizeof identity.secret) == 0 &&
        (identity.address = outbox_map(own_fd))) {
        struct shared_outbox *mapped = identity.address;
        mapped->identity = identity;
        own = mapped;
    }
    lifetime_at_end(own_close);
    return own;
}

struct offer *offer_open(const char *block, int64_t bytes, enum offer_flags flags)
{
    if (unlikely(!own) && !own_create())
        return NULL;
    struct offer *offer = offers;
    while (offer->block || (lane_of(offer)->state & HELD))
        if (++offer == offers + OUTBOX_LANES)
            return NULL;
    const uint64_t start = (offer->end / RING + 1) * RING;
    struct outbox_lane *lane = lane_of(offer);
    *offer =
        (struct offer){block, start, start + (uint64_t)bytes, start, start, flags & OFFER_AHEAD};
    atomic_store_explicit(&lane->address, (uintptr_t)block, memory_order_relaxed);
    atomic_store_explicit(&lane->bytes, (uint64_t)bytes, memory_order_relaxed);
    atomic_store_explicit(&lane->state, start | OPEN | (flags & OFFER_EXCHANGES ? EXCHANGES : 0),
                          memory_order_release);
    atomic_store_explicit(&open_offers, open_offers + 1, memory_order_relaxed);
    return offer;
}

/* A reader that still holds the lane is receiving another send of the same bytes. */
bool offer_withdraw(struct offer *offer)
{
    offer->block = NULL;
    atomic_store_explicit(&open_offers, open_offers - 1, memory_order_relaxed);
    return atomic_fetch_and(&lane_of(offer)->state, ~(uint64_t)OPEN) & WAS_HELD;
}

int64_t offer_taken(const struct offer *offer)
{
    return (int64_t)(later_of(lane_of(offer)->taken, offer->start) - offer->start);
}

static bool offer_fill(struct offer *offer)
{
    struct outbox_lane *lane = lane_of(offer);
    if (offer->put == offer->end ||
        !(offer->is_wanted = offer->is_wanted || lane->state & WAS_HELD))
        return false;
    if (offer->put > offer->start) /* which spares a short message a trip to the reader's cache */
        offer->got = later_of(offer->got, lane->got);
    const uint64_t from = later_of(offer->put, offer->got);
    const uint64_t to =
        (uint64_t)min64((int64_t)(from / STRETCH + 1) * STRETCH, (int64_t)offer->end);
    if (from >= to || to > offer->got + RING)
        return false;
    outbound_copy(own->rings[offer - offers] + from % RING, offer->block + (from - offer->start),
                  (int64_t)(to - from));
    atomic_store_explicit(&lane->put, offer->put = to, memory_order_release);
    return true;
}

OUT_OF_LINE bool outbox_fill(void)
{
    bool moved = false;
    for (int i = 0, left = open_offers; left > 0; i++) {
        if (offers[i].block) {
            moved |= offer_fill(&offers[i]);
            left--;
        }
    }
    return moved;
}

void outbox_attend(int change)
{
    references_add(&own->attendance, change);
}

/* ---- The receiver ---- */

struct neighbour {
    struct table_entry hashed;
    struct neighbour *next;
    struct shared_outbox *outbox;
    uint64_t misses;
};

static struct table neighbours_by_process;
static struct neighbour *neighbours;

static void neighbours_forget(void)
{
    while (neighbours) {
        struct neighbour *neighbour = neighbours;
        neighbours = neighbour->next;
        table_remove(&neighbours_by_process, &neighbour->hashed);
        if (neighbour->outbox)
            munmap(neighbour->outbox, sizeof *neighbour->outbox);
        free(neighbour);
    }
}

/* /proc may be another namespace's, where the number means another process. */
static bool outbox_belongs_to(const struct shared_outbox *outbox, pid_t process)
{
    struct identity theirs;
    const struct iovec block = {outbox->identity.address, sizeof theirs};
    const struct delivery from = {.process = process, .blocks = &block, .block_count = 1};
    return delivery_read(&from, (char *)&theirs, sizeof theirs) == sizeof theirs &&
           theirs.secret == outbox->identity.secret;
}

/* NULL unless this descriptor of the process is its outbox. */
static struct shared_outbox *outbox_from_descriptor(int folder, const char *name, pid_t process)
{
    static const char expected[] = "/memfd:" NAME " ";
    char target[sizeof expected - 1];
    if (readlinkat(folder, name, target, sizeof target) != sizeof target ||
        memcmp(target, expected, sizeof target) != 0)
        return NULL;
    const int fd = openat(folder, name, O_RDWR | O_CLOEXEC);
    struct shared_outbox *outbox = NULL;
    struct stat file;
    if (fd < 0)
        return NULL;
    if (fstat(fd, &file) == 0 && file.st_size == sizeof *outbox)
        outbox = outbox_map(fd);
    close(fd);
    if (outbox && !outbox_belongs_to(outbox, process)) {
        munmap(outbox, sizeof *outbox);
        return NULL;
    }
    return outbox;
}

OUT_OF_LINE static struct shared_outbox *outbox_look_for(pid_t process)
{
    char path[32];
    struct shared_outbox *outbox = NULL;
    (void)snprintf(path, sizeof path, "/proc/%d/fd", (int)process);
    DIR *folder = opendir(path);
    if (!folder)
        return NULL;
    for (const struct dirent *entry; !outbox && (entry = readdir(folder));)
        outbox = outbox_from_descriptor(dirfd(folder), entry->d_name, process);
    closedir(folder);
    return outbox;
}

static struct neighbour *neighbour_get(pid_t process)
{
    list_for_each (link, table_bin(&neighbours_by_process, (uint64_t)process)) {
        struct neighbour *neighbour = container_of(link, struct neighbour, hashed.link);
        if (neighbour->hashed.key == (uint64_t)process)
            return neighbour;
    }
    struct neighbour *added = calloc(1, sizeof *added);
    if (added) {
        table_add(&neighbours_by_process, &added->hashed, (uint64_t)process);
        added->next = neighbours;
        neighbours = added;
        lifetime_at_end(neighbours_forget);
    }
    return added;
}

/* A process makes its outbox on its first long send through Accrue, which may never come. So it is
   looked for again, but ever less often. */
static struct shared_outbox *outbox_of(pid_t process)
{
    enum { RAREST = 4096 };
    struct neighbour *neighbour = neighbour_get(process);
    if (unlikely(neighbour && !neighbour->outbox)) {
        const uint64_t misses = neighbour->misses++;
        if ((misses & (misses - 1)) == 0 || misses % RAREST == 0)
            neighbour->outbox = outbox_look_for(process);
    }
    return neighbour ? neighbour->outbox : NULL;
}

/* The state names the offer, so an address that was read with it is still right if it is unchanged.
 */
static bool tap_hold(struct tap *tap, struct outbox_lane *lane, uint64_t address, uint64_t offset,
                     uint64_t bytes)
{
    uint64_t state = lane->state;
    if ((state & (OPEN | HELD)) != OPEN || lane->address + offset != address ||
        offset + bytes > lane->bytes ||
        !atomic_compare_exchange_strong(&lane->state, &state, state | HELD | WAS_HELD))
        return false;
    tap->lane = lane;
    tap->start = state - state % RING;
    tap->position = tap->start + offset;
    tap->exchanges = state & EXCHANGES;
    if (lane->got > tap->position)
        tap_close(tap);
    else
        tap_skip(tap, 0);
    return tap->lane;
}

void tap_open(struct tap *tap, pid_t process, const void *address, int64_t offset, int64_t bytes)
{
    tap->lane = NULL;
    tap->outbox = outbox_of(process);
    for (int i = 0; tap->outbox && i < OUTBOX_LANES; i++) {
        tap->ring = tap->outbox->rings[i];
        if (tap_hold(tap, &tap->outbox->lanes[i], (uintptr_t)address, (uint64_t)offset,
                     (uint64_t)bytes))
            return;
    }
}

void tap_close(struct tap *tap)
{
    if (tap->lane)
        atomic_fetch_and(&tap->lane->state, ~(uint64_t)HELD);
    tap->lane = NULL;
}

int64_t tap_peek(const struct tap *tap, int64_t most, const char **data)
{
    const int64_t there = (int64_t)(later_of(tap->lane->put, tap->position) - tap->position);
    *data = tap->ring + tap->position % RING;
    return min64(min64(there, most), STRETCH - (int64_t)(tap->position % STRETCH));
}

bool tap_is_fed(const struct tap *tap)
{
    return (tap->lane->state & OPEN) && tap->outbox->attendance > 0;
}

void tap_skip(struct tap *tap, int64_t bytes)
{
    tap->position += (uint64_t)bytes;
    atomic_store_explicit(&tap->lane->got, tap->position, memory_order_release);
}

void tap_confirm(const struct tap *tap, int64_t taken)
{
    atomic_store_explicit(&tap->lane->taken, tap->start + (uint64_t)taken, memory_order_release);
}
