/* A doorbell wakes the helper thread of another process on this node.
 *
 * It is a datagram socket in Linux's abstract namespace. Unlike a futex it can be waited for
 * together with UCX's descriptor, and unlike a FIFO it leaves nothing behind. */
#ifndef ACCRUE_TRANSPORT_DOORBELL_H
#define ACCRUE_TRANSPORT_DOORBELL_H

#include <stdbool.h>
#include <stdint.h>

int doorbell_open(int watch_fd);
void doorbell_close(void);

/* False for a process in another network namespace. */
bool doorbell_reaches(uint64_t process);

/* It takes the other's key, which that process keeps in its inbox, where only the job can read it.
 */
extern uint64_t doorbell_key;
void doorbell_ring(uint64_t process, uint64_t key);

/* Takes the rings that have come. Needs no lock. */
void doorbell_answer(void);

#endif
