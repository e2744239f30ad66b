/* A handle cache remembers what Accrue keeps for one of MPI's handles, since asking MPI for the
 * attribute costs as much as a short message. MPI reuses handles, so the attribute's delete
 * callback must forget the entry. Any thread may use it, without the lock. */
#ifndef ACCRUE_UTIL_HANDLE_CACHE_H
#define ACCRUE_UTIL_HANDLE_CACHE_H

#include "util/base.h"

#include <stdatomic.h>
#include <stddef.h>

enum { HANDLE_CACHE_BITS = 8 };

struct handle_cache {
    struct handle_entry {
        atomic_uint version; /* odd while it is being written */
        _Atomic uintptr_t handle;
        void *_Atomic object;
    } entries[1 << HANDLE_CACHE_BITS];
};

/* NULL if it is not there. */
static inline void *handle_cache_get(struct handle_cache *cache, uintptr_t handle)
{
    struct handle_entry *entry = &cache->entries[hash_bits(handle, HANDLE_CACHE_BITS)];
    const unsigned version = entry->version & ~1U;
    void *object = entry->object;
    return likely(entry->handle == handle && entry->version == version) ? object : NULL;
}

/* A null `object` forgets the handle. */
static inline void handle_cache_set(struct handle_cache *cache, uintptr_t handle, void *object)
{
    struct handle_entry *entry = &cache->entries[hash_bits(handle, HANDLE_CACHE_BITS)];
    while (atomic_fetch_or(&entry->version, 1) & 1)
        spin_pause();
    if (object || entry->handle == handle) {
        atomic_store_explicit(&entry->handle, handle, memory_order_release);
        atomic_store_explicit(&entry->object, object, memory_order_release);
    }
    atomic_store_explicit(&entry->version, entry->version + 1, memory_order_release);
}

#endif
