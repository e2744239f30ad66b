/* A transport moves packets between processes, in order for each peer. Under the lock. */
#ifndef ACCRUE_TRANSPORT_TRANSPORT_H
#define ACCRUE_TRANSPORT_TRANSPORT_H

#include "util/error.h"
#include "util/table.h"

#include <stdatomic.h>
#include <stdint.h>

/* Each packet kind says what the fields mean. Transports read only the flags below. */
struct header {
    uint8_t kind;
    uint8_t flags;
    uint16_t spare;
    int32_t rank; /* the sender's, in the channel's team */
    uint64_t channel;
    int32_t tag;
    uint32_t handle;
    int64_t value;
};

enum {
    /* Its sender waits for nothing, so a process that expects nothing need not be woken. */
    HEADER_CAN_WAIT = 128,
    /* For an unattended peer: it goes by LANE_HELD, and with the second, however much is waiting.
     */
    HEADER_HELD = 64,
    HEADER_FORCED = 32,
};

/* Every peer's max_payload is at least this. */
enum { PAYLOAD_FLOOR = 2048 };

/* A packet where it lies, at any alignment. Nothing in it has been checked. */
struct packet {
    struct header header;
    const char *payload;
    int64_t bytes;
};

/* Counts the packets that a transport is still reading from the caller's memory. */
struct zcopy {
    int count;
    void (*done)(struct zcopy *zcopy); /* runs in a poll, when count falls to zero; optional */
};

struct peer;

struct transport {
    /* Room for the payload, or NULL if there is none now. It is filled and committed at once. */
    char *(*claim)(struct peer *peer, const struct header *header, int64_t bytes);
    void (*commit)(struct peer *peer, const struct header *header, int64_t bytes);

    /* Sends `data` from where it lies, which must stay unchanged until zcopy->count is zero again,
       also after a failure. False if there is no room now. Only for a peer with a `zcopy_over`.
     */
    bool (*send_zcopy)(struct peer *peer, const struct header *header, const char *data,
                       int64_t bytes, struct zcopy *zcopy);

    /* The sender of the next packet on the way that `peer` uses, or NULL if there is none yet. The
       packet stays there unless it is popped. `expected` is a guess at its length. Optional. */
    struct peer *(*peek)(const struct peer *peer, int64_t expected, struct packet *next);
    void (*pop)(const struct peer *peer, int64_t bytes);

    /* Lets the other side know that it was given up. Optional. */
    void (*abandon)(struct peer *peer);

    /* As for the transports_ calls below. Only a network has `is_busy`. */
    bool (*poll)(void);
    bool (*listen)(bool for_all);
    void (*stop_listening)(void);
    bool (*is_busy)(void);
    void (*stop)(void);

    bool shares_memory;
};

/* Another process, or this one, as reached through one transport. Lives until the transports stop.
 */
struct peer {
    const struct transport *transport;
    struct flow *flow;    /* the engine's */
    int64_t max_payload;  /* of one packet */
    int64_t best_payload; /* for a long stream */
    int64_t zcopy_over;   /* a longer payload is better sent in place than copied; 0 for none */
    const char *failure;  /* why nothing more can be sent or received, or NULL */
    bool has_answered;    /* something has come from it by a network */
    bool has_left;        /* it said that it was finishing, so a failure is no fault */
    bool is_foreign;      /* of another MPI_COMM_WORLD, where MPI fails a send once it has exited */
    bool is_unattended;   /* at one end or both, no helper thread may serve the way to it */
    uint64_t process;     /* unique among all processes */
    struct table_entry hashed;
    struct peer *next;
};

/* What the layer above does with events, which may come inside any transport call, and the epoll
   set that an arrival makes readable while listening. */
extern struct transport_client {
    void (*arrive)(struct peer *peer, const struct header *header, const char *payload,
                   int64_t bytes);
    void (*fail)(struct peer *peer);
    int watch_fd;
} transport_client;

/* Every peer, by `next`. */
extern struct peer *all_peers;

/* This process's identity, once transports_start has succeeded. It is random, but for one bit. */
extern uint64_t this_process;
enum { PROCESS_IS_THREADED = 1 };

/* `peer` is the first member of a zeroed allocation, which the table of peers now owns. */
void peer_add(struct peer *peer, const struct transport *transport, uint64_t process);
struct peer *peer_find(const struct transport *transport, uint64_t process);

/* Gives the peer up. Everything that waits for it fails with `reason`, a constant string. */
void peer_fail(struct peer *peer, const char *reason);

/* A peer that has always failed, to stand in where there was no memory for a real one. */
struct peer *peer_out_of_memory(void);

/* Starting gives shared memory alone. A transport that starts later adds itself. */
int transports_start(struct transport_client client);
void transports_add(const struct transport *transport);
void transports_stop(void);

/* Delivers some arrivals. True if anything moved. */
bool transports_poll(void);

/* Asks for the next arrival to wake `watch_fd`, or unless `for_all`, the next that cannot wait. */
enum listening {
    LISTENING_NOT, /* polling must go on, and nothing was asked */
    LISTENING_FOR_ALL,
    LISTENING_LIGHTLY, /* and polling meanwhile is harmless */
};
enum listening transports_listen(bool for_all);
void transports_stop_listening(void);

/* Some packet will not get to its receiver unless this process polls. */
bool transports_are_busy(void);

/* ---- Inside a node: an inbox for each process, in shared memory ---- */

extern struct transport shm_transport;

/* A call through the table, which the compiler can inline where it leads to shared memory. */
#define TRANSPORT_CALL(member, peer, ...)                                                          \
    (likely((peer)->transport->member == shm_##member)                                             \
         ? shm_##member(peer, __VA_ARGS__)                                                         \
         : (peer)->transport->member(peer, __VA_ARGS__))
char *shm_claim(struct peer *peer, const struct header *header, int64_t bytes);
void shm_commit(struct peer *peer, const struct header *header, int64_t bytes);
struct peer *shm_peek(const struct peer *peer, int64_t expected, struct packet *next);
void shm_pop(const struct peer *peer, int64_t bytes);

/* Links every pair in `node`. Collective, without the lock. */
int shm_link(MPI_Comm node);

/* NULL if the process is not linked. This process always is, memory permitting. */
struct peer *shm_peer(uint64_t process);

/* ---- Between nodes: UCX active messages, on one worker of Accrue's own ---- */

#ifdef HAVE_UCX
extern struct transport ucx_transport;

/* Makes the worker, the first time, and gives its address. `job_size` guides UCX's choice among a
   network's transports. */
int ucx_start(int job_size, const char **address, size_t *length);

/* Never NULL. The address is used only the first time. */
struct peer *ucx_peer(uint64_t process, const char *address, size_t length);
#else
#define ucx_start(job_size, address, length)                                                       \
    error_set(MPI_ERR_OTHER, "this library was configured --without-ucx")
#define ucx_peer(process, address, length) ((void)(address), peer_out_of_memory())
#endif

/* ---- Between nodes: messages of the host MPI's ---- */

extern struct transport mpi_transport;

/* Links every pair in `comm`, whose ranks are these processes. Collective, without the lock. */
int mpi_link(MPI_Comm comm, const uint64_t processes[], int size);

/* Never NULL. */
struct peer *mpi_peer(uint64_t process);

/* MPI is called only by these, without the lock, on a thread that may call it. The first hands over
   what has been queued. The second also finds what has come and gone, and is true if any has. */
void mpi_flush(void);
bool mpi_pump(bool is_helper);

/* Whether those have any cause to be called, and whether the helper thread may call them. */
extern atomic_bool mpi_is_open, mpi_has_queued, mpi_takes_helper;

/* Inside MPI_Finalize, without the lock. Its peers fail. */
void mpi_close(void);

/* A prompt packet is taken in as soon as it is seen. A held one stays with MPI, at its sender,
   until there is a room for it: a receive that is posted in advance, which MPI can fill unaided. */
enum lane { LANE_PROMPT, LANE_HELD, LANES };

/* Changes the number of packets from `peer` for which rooms are kept. */
void mpi_expect(struct peer *peer, enum lane lane, int64_t change);

/* How many packets have been sent to `peer`, and of those, how many need nothing more from here. */
struct tally {
    uint64_t sent, gone;
    int64_t backlog; /* the bytes of the rest */
};
struct tally mpi_tally(const struct peer *peer, enum lane lane);

#endif
