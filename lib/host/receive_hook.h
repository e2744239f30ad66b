/* A receive hook takes a message of the host MPI's in pieces, before it lands in the area that the
 * receive names.
 *
 * MPI has no call for that, but there are two places underneath it. Inside a node, MPIs fetch a
 * long message from its sender with process_vm_readv. And UCX shows every fragment to a generic
 * datatype. Either may see all of a message, part of it or none, and the rest lands in the area. */
#ifndef ACCRUE_HOST_RECEIVE_HOOK_H
#define ACCRUE_HOST_RECEIVE_HOOK_H

#include "util/list.h"

#include <stdint.h>
#include <sys/uio.h>

/* Where a piece lies: at `data`, or if that is NULL, in blocks of another process. */
struct delivery {
    const char *data;
    pid_t process;
    const struct iovec *blocks;
    size_t block_count;
    int64_t skipped; /* of the first block */
};

/* Copies some of its first `bytes`, and gives how many, or -1 with errno. */
int64_t delivery_read(const struct delivery *from, char *to, int64_t bytes);
void delivery_skip(struct delivery *from, int64_t bytes);

/* UCX must be asked for fragments before the message is seen. The sender then has to push it, and
   UCX copies it twice. So they are asked for by what UCX would otherwise do inside this node. */
enum fragments {
    FRAGMENTS_NEVER = 0,
    FRAGMENTS_IF_READ = 1,    /* read it from the sender, if it has no gaps there */
    FRAGMENTS_IF_SHARED = 2,  /* copy it through shared memory */
    FRAGMENTS_IF_NETWORK = 4, /* send it as it does between nodes */
    FRAGMENTS_ALWAYS = 7
};

struct receive_hook {
    char *area;
    int64_t bytes;
    enum fragments fragments;

    /* Gets a piece instead of the area: on any thread, under MPI's lock, in any order, perhaps
       twice, and perhaps before the receive call returns. It gives what process_vm_readv would.
       Only a fragment can reach past `bytes`. */
    int64_t (*take)(struct receive_hook *hook, int64_t offset, struct delivery *from,
                    int64_t bytes);

    bool diverted; /* UCX will deliver it in fragments */
    struct list link;
};

/* In between, reads from other processes into the area go to the hook. */
void receive_hook_open(struct receive_hook *hook);
void receive_hook_close(struct receive_hook *hook);

/* Brackets the MPI call that posts the receive, to catch it if this thread hands it to UCX. */
#ifdef HAVE_UCX
void receive_hook_offer(struct receive_hook *hook);

/* Brackets it too, so that UCX does not complete the receive inside the call that posts it. */
void receive_hook_postpone(bool postpones);
#else
#define receive_hook_offer(hook) ((void)0)
#define receive_hook_postpone(postpones) ((void)(postpones))
#endif

#endif
