/* What the point-to-point tests share: arrays whose right contents are one number, and probes. */
#ifndef ACCRUE_TESTS_P2P_SUPPORT_H
#define ACCRUE_TESTS_P2P_SUPPORT_H

#include "harness/harness.h"
#include "util/base.h"

#include <accrue.h>
#include <stdlib.h>
#include <sys/types.h>

#define ITEM MPI_UINT64_T

enum { ITEM_BYTES = sizeof(uint64_t) };

/* An array with salt s holds s * weight(i) at i, modulo 2^64. The sum of two has the sum of their
   salts, and an item that is lost, repeated or misplaced shows. */
uint64_t item_value(uint64_t salt, int64_t index);
uint64_t *items_new(int64_t count, uint64_t salt);
void items_fill(uint64_t *items, int64_t count, uint64_t salt);

#define EXPECT_ITEMS(items, count, salt) EXPECT_ITEMS_IN(items, 0, count, salt)
#define EXPECT_ITEMS_IN(items, first, end, salt)                                                   \
    items_expect((items), (first), (end), (salt), __FILE__, __LINE__)
bool items_expect(const uint64_t *items, int64_t first, int64_t end, uint64_t salt,
                  const char *file, int line);

/* Unrelated salts for what a rank sends, and for what it starts with. */
uint64_t sent_by(int rank);
uint64_t held_by(int rank);

#define EXPECT_STATUS(status, source, tag, items)                                                  \
    status_expect((status), (source), (tag), (items), __FILE__, __LINE__)
bool status_expect(const MPI_Status *status, int source, int tag, int64_t items, const char *file,
                   int line);

/* Neighbours on the ring of all ranks. */
int next_rank(void);
int previous_rank(void);

/* Lengths in items, on both sides of the job's thresholds. */
enum { LENGTHS = 12 };
int64_t length_at(int index);

/* A length that is never sent eagerly. */
int64_t long_length(void);

/* Sums `count` items from the previous rank of `comm` into an array, and checks it. */
void ring_exchange(MPI_Comm comm, int64_t count);

/* A user op that does not commute, for ITEM and contiguous types of it: 3 * in - inout. */
MPI_Op twist_create(void);
uint64_t twisted(uint64_t incoming, uint64_t held);

/* The items that twist ops have reduced, and their calls on the calling thread and on all. */
struct twist_usage {
    int64_t items, calls_here, calls;
};
struct twist_usage twist_usage(void);

/* Collective, and found without Accrue: whether the host MPI gives a message from the previous rank
   to a UCX that the library has too, and whether it reads a long one from that rank's memory. */
bool host_shares_ucx(void);
bool host_reads_senders(void);

/* Collective. */
pid_t process_of(int rank);

/* Collects this process's stderr. The text lasts until the next capture. */
void capture_begin(void);
const char *capture_end(void);
int count_occurrences(const char *text, const char *part);

/* Collective: Accrue_Comm_dup of a copy of MPI_COMM_WORLD that returns errors, with one info key.
 */
int engine_comm_with(const char *key, const char *value, MPI_Comm *comm);

#endif
