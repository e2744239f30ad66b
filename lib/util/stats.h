/* This process's counters. They change under the lock, except that a lone application thread
 * may count staged messages without it. */
#ifndef ACCRUE_UTIL_STATS_H
#define ACCRUE_UTIL_STATS_H

#include <stdbool.h>
#include <stdint.h>

/* Traffic is counted where it is received or applied. Each count is followed by its `_bytes`. */
#define STATS(X)                                                                                   \
    X(host_streamed_messages)                                                                      \
    X(host_streamed_bytes)                                                                         \
    X(host_pushed_messages)                                                                        \
    X(host_pushed_bytes)                                                                           \
    X(host_staged_messages)                                                                        \
    X(host_staged_bytes)                                                                           \
    X(host_stored_messages)                                                                        \
    X(host_stored_bytes)                                                                           \
    X(staged_short_messages)                                                                       \
    X(staged_short_bytes)                                                                          \
    X(staged_op_messages)                                                                          \
    X(staged_op_bytes)                                                                             \
    X(staged_overlap_messages)                                                                     \
    X(staged_overlap_bytes)                                                                        \
    X(staged_off_messages)                                                                         \
    X(staged_off_bytes)                                                                            \
    X(staged_no_ucx_messages)                                                                      \
    X(staged_no_ucx_bytes)                                                                         \
    X(eager_messages)                                                                              \
    X(eager_bytes)                                                                                 \
    X(rendezvous_messages)                                                                         \
    X(rendezvous_bytes)                                                                            \
    X(direct_messages)                                                                             \
    X(direct_bytes)                                                                                \
    X(rma_messages)                                                                                \
    X(rma_bytes)                                                                                   \
    X(rma_direct_messages)                                                                         \
    X(rma_direct_bytes)                                                                            \
    X(taken_windows)                                                                               \
    X(taken_bytes)                                                                                 \
    X(left_dynamic_windows)                                                                        \
    X(left_dynamic_bytes)                                                                          \
    X(left_off_windows)                                                                            \
    X(left_off_bytes)                                                                              \
    X(left_unseen_windows)                                                                         \
    X(left_unseen_bytes)                                                                           \
    X(left_device_windows)                                                                         \
    X(left_device_bytes)                                                                           \
    X(left_network_windows)                                                                        \
    X(left_network_bytes)                                                                          \
    X(left_failed_windows)                                                                         \
    X(left_failed_bytes)                                                                           \
    X(self_packets)                                                                                \
    X(self_bytes)                                                                                  \
    X(shm_packets)                                                                                 \
    X(shm_bytes)                                                                                   \
    X(ucx_packets)                                                                                 \
    X(ucx_bytes)                                                                                   \
    X(mpi_packets)                                                                                 \
    X(mpi_bytes)                                                                                   \
    X(reordered_packets)                                                                           \
    X(unexpected_messages)                                                                         \
    X(reduce_local_calls)                                                                          \
    X(helper_wakeups)                                                                              \
    X(shared_memory_bytes)                                                                         \
    X(buffered_bytes)                                                                              \
    X(buffered_bytes_peak)

enum statistic {
#define STAT_ENUMERATOR(name) STAT_##name,
    STATS(STAT_ENUMERATOR)
#undef STAT_ENUMERATOR
        STAT_COUNT
};

extern int64_t stats[STAT_COUNT];

/* Counts one message or packet, and its bytes in the next counter. */
static inline void stats_count(enum statistic messages, int64_t bytes)
{
    stats[messages]++;
    stats[messages + 1] += bytes;
}

/* The same for a counter that only application threads change, without the lock. */
static inline void stats_count_unlocked(enum statistic messages, int64_t bytes, bool is_threaded)
{
    if (is_threaded) {
        __atomic_fetch_add(&stats[messages], 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&stats[messages + 1], bytes, __ATOMIC_RELAXED);
    } else {
        stats_count(messages, bytes);
    }
}

/* Message data taken into (positive) or let out of (negative) Accrue's own buffers. */
static inline void stats_buffer(int64_t bytes)
{
    stats[STAT_buffered_bytes] += bytes;
    if (stats[STAT_buffered_bytes] > stats[STAT_buffered_bytes_peak])
        stats[STAT_buffered_bytes_peak] = stats[STAT_buffered_bytes];
}

/* A host-route message, or part of one, that was held, for the reason that `why` counts. */
static inline void stats_count_staged(enum statistic why, int64_t bytes)
{
    stats_count(STAT_host_staged_messages, bytes);
    stats_count(why, bytes);
}

#endif
