/* Staging areas, and how they withstand a host that writes a long message past a short buffer. */
#include "host/host.h"
#include "p2p/operation.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each guard takes two of the 65,000 mappings that Linux allows a process. */
enum { GUARDS_MAX = 8192 };

/* The datatypes with a gap are kept for powers of two up to this. */
enum { KEPT_BITS = 20 };

static size_t guard_offset(size_t size)
{
    return (size_t)round_up((int64_t)size, getpagesize());
}

static atomic_int guards;

/* A page that cannot be written follows the memory. The kernel then refuses the copy, and the host
   falls back on one that stops in time. */
static void *guarded_allocate(size_t size)
{
    if (guards >= GUARDS_MAX)
        return NULL;
    const size_t page = (size_t)getpagesize(), end = guard_offset(size);
    char *memory = mmap(NULL, end + page, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (mprotect(memory + end, page, PROT_NONE) != 0) {
        munmap(memory, end + page);
        return NULL;
    }
    guards++;
    return memory;
}

static void guarded_release(void *memory, size_t size)
{
    munmap(memory, guard_offset(size) + (size_t)getpagesize());
    guards--;
}

static struct pool guarded_pool = {.allocate = guarded_allocate, .release = guarded_release};
static MPI_Datatype types_with_gap[KEPT_BITS + 1];
static unsigned kept_types; /* a bit for each */

static void guards_end(void)
{
    pool_drain(&guarded_pool);
    for (; kept_types; kept_types &= kept_types - 1)
        MPI_Type_free(&types_with_gap[__builtin_ctz(kept_types)]);
}

static void guards_begin(void)
{
    guarded_pool.limit = call_pool.limit;
    guarded_pool.mutex = call_pool.mutex;
    lifetime_at_end(guards_end);
}

/* The area starts on a cache line, and has a few bytes to spare. */
static bool staging_take(struct staging *staging, struct pool *pool, int64_t bytes)
{
    staging->pool = pool;
    staging->block = pool_get(pool, min64(bytes, INT64_MAX / 2) + CACHE_LINE);
    staging->area =
        staging->block ? staging->block + -(uintptr_t)staging->block % CACHE_LINE : NULL;
    return staging->area;
}

int staging_open(struct staging *staging, int64_t bytes)
{
    if (likely(staging_take(staging, &call_pool, bytes)))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_NO_MEM, "cannot reserve %" PRId64 " bytes for the message", bytes);
}

void staging_close(const struct staging *staging)
{
    if (staging->area)
        pool_put(staging->pool, staging->block);
}

/* The host does not overrun a buffer that has a gap, so this one has one just before its end. */
OUT_OF_LINE static int staging_open_with_gap(struct staging *staging, int64_t bytes,
                                             struct amount *amount)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    const int bits = 64 - __builtin_clzll((uint64_t)max64(bytes, 2) - 1);
    TRY(staging_open(staging, bits > KEPT_BITS ? bytes : 1 << bits));
    if (bits > KEPT_BITS)
        return amount_init_with_gap(amount, bytes);
    int code = MPI_SUCCESS;
    pthread_mutex_lock(&mutex);
    if (!(kept_types >> bits & 1) &&
        (code = amount_init_with_gap(amount, 1 << bits)) == MPI_SUCCESS) {
        types_with_gap[bits] = amount->type;
        kept_types |= 1U << bits;
    }
    *amount = (struct amount){1, types_with_gap[bits], false};
    pthread_mutex_unlock(&mutex);
    return code;
}

int staging_open_to_receive(struct staging *staging, int64_t bytes, bool from_self,
                            struct amount *amount)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!host.overruns) {
        TRY(staging_open(staging, bytes));
    } else {
        pthread_once(&once, guards_begin);
        if ((from_self && host.overruns_from_self) || !staging_take(staging, &guarded_pool, bytes))
            return staging_open_with_gap(staging, bytes, amount);
    }
    return amount_init(amount, bytes, MPI_PACKED);
}
