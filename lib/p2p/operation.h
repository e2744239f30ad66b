/* An operation is a point-to-point call's arguments, checked: a send, a receive or both. */
#ifndef ACCRUE_P2P_OPERATION_H
#define ACCRUE_P2P_OPERATION_H

#include "data/sink.h"
#include "engine/channel.h"

/* One direction as the user gave it, with the names that errors call its parts. */
struct half {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int rank, tag;
    const struct half_names {
        const char *view[3];
        const char *rank, *tag;
    } * names;
};

/* What a Sendrecv sends when its sendbuf is MPI_IN_PLACE. */
static inline struct half half_in_place(const struct half *send, const struct half *receive)
{
    return (struct half){receive->buffer, receive->count, receive->type,
                         send->rank,      send->tag,      send->names};
}

/* ACCRUE_KERNELS=mpi holds for it. */
static inline bool communicator_prefers_mpi(const struct communicator *communicator)
{
    const struct channel *channel = communicator->channel;
    return (channel ? channel->settings.kernels : settings.kernels) == KERNELS_MPI;
}

struct operation {
    MPI_Comm comm;
    struct communicator *communicator;
    bool has_receive;     /* in the call, if only from MPI_PROC_NULL */
    bool sends, receives; /* to or from a real rank */
    struct half send;     /* with MPI_IN_PLACE resolved */
    int source, receive_tag;
    struct view send_view;
    struct sink_part target; /* its reducer is set by operation_open_sink */
    struct reducer reducer;
    enum view_overlap overlap;
    struct check *check; /* under ACCRUE_CHECK, if it outlives its call */
};

/* Either half may be NULL. All of these are called without the lock. */
int operation_init(struct operation *operation, const struct half *send, const struct half *receive,
                   MPI_Op op, struct communicator *communicator, MPI_Comm comm);
void operation_clear(struct operation *operation);

/* For an operation that outlives its call: keeps what the user may free meanwhile. Clears the
   operation if it fails. */
int operation_keep(struct operation *operation, const char *call, const struct half *receive);

/* Clears a kept operation and gives `code`, raised on its communicator unless `call` is NULL. */
int operation_end(struct operation *operation, const char *call, int code);

/* The operation must stay in place from here on. */
void operation_open_sink(struct operation *operation, struct sink *sink);

/* The status of an operation that receives from no real rank. */
void operation_set_idle_status(const struct operation *operation, MPI_Status *status);

#endif
