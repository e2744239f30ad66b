/* A passage is an operation on its way through the host MPI. Called without the lock. */
#ifndef ACCRUE_P2P_PASSAGE_H
#define ACCRUE_P2P_PASSAGE_H

#include "p2p/host_mpi.h"
#include "p2p/intake.h"

enum { RECEIVE, SEND };

struct passage {
    struct operation *operation;
    struct intake intake;
    const void *outgoing;
    struct staging packed; /* a send that has gaps */
    struct amount amounts[2];
    MPI_Request requests[2];
    MPI_Status status;
    bool serves;    /* its wait must serve the engine */
    bool has_slack; /* the receive is for a byte more, which shows a message that is too long */
    int code;       /* MPI's first error */
    bool raised;    /* by MPI itself, so the handler must not run again */
};

int passage_open(struct passage *passage, struct operation *operation, bool blocking);

/* Either run it whole, or post it and then poll until that gives true. */
void passage_run(struct passage *passage);
void passage_post(struct passage *passage);
bool passage_poll(struct passage *passage, bool block);

/* Reduces what was staged, frees what the passage holds, and describes any error. */
int passage_finish(struct passage *passage, MPI_Status *status);

#endif
