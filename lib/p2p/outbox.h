/* An outbox holds copies of the next stretches of this process's long host-route sends.
 *
 * When the host MPI is about to read one with a system call, the receiver's hook looks here first.
 * Two plain copies through a ring that stays in cache take half the time of the kernel's one. It is
 * only a cache of the sender's memory: what is not there in time, the receiver reads itself.
 *
 * Everything here is under the lock, except where it says otherwise. */
#ifndef ACCRUE_P2P_OUTBOX_H
#define ACCRUE_P2P_OUTBOX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* ---- The sender offers a block that stays unchanged until it is withdrawn ---- */

struct offer;

enum offer_flags {
    OFFER_AHEAD = 1,     /* copying starts before any reader has come */
    OFFER_EXCHANGES = 2, /* the same call receives too */
};

/* NULL if there is no room, and then the receiver just reads. */
struct offer *offer_open(const char *block, int64_t bytes, enum offer_flags flags);

/* True if a reader came. */
bool offer_withdraw(struct offer *offer);

/* How many of its first bytes the receiver has for good. Those may change. */
int64_t offer_taken(const struct offer *offer);

/* How many are open. It may be read without the lock. */
extern atomic_int open_offers;

/* Copies one more stretch of each offer that has room. True if any had. */
bool outbox_fill(void);

/* Counts the threads that keep filling. Readers wait for nothing else. Needs no lock. */
void outbox_attend(int change);

/* ---- The receiver reads one through a tap ---- */

struct tap {
    struct shared_outbox *outbox;
    struct outbox_lane *lane; /* NULL unless it is open */
    const char *ring;
    uint64_t start, position; /* of the offer, and of the next byte, in the lane's stream */
    bool exchanges;
};

/* Opens it if `process` offers these bytes, which are its message's from `offset` on. */
void tap_open(struct tap *tap, pid_t process, const void *address, int64_t offset, int64_t bytes);
void tap_close(struct tap *tap); /* needs no lock */

/* How many of the next bytes are there, up to `most`, and where. */
int64_t tap_peek(const struct tap *tap, int64_t most, const char **data);

/* Whether more are on their way. */
bool tap_is_fed(const struct tap *tap);

/* Moves on, past bytes that were there or not. */
void tap_skip(struct tap *tap, int64_t bytes);

/* Tells the sender what offer_taken is to give. */
void tap_confirm(const struct tap *tap, int64_t taken);

#endif
