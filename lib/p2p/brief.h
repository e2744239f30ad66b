/* The short way through the commonest calls: a short message under a predefined op.
 *
 * At that size a whole exchange takes about as long as describing it as an operation would. These
 * report no errors of their own: whatever is unusual or wrong, they leave to the general way. */
#ifndef ACCRUE_P2P_BRIEF_H
#define ACCRUE_P2P_BRIEF_H

#include "p2p/operation.h"

#include <accrue.h>

enum brief_progress {
    BRIEF_NOTHING,
    BRIEF_SENT, /* only the receive is left */
    BRIEF_DONE  /* and `code` is the call's result */
};

/* A blocking call. Either half may be NULL. */
enum brief_progress brief_run(const struct half *send, const struct half *receive, MPI_Op op,
                              const struct communicator *communicator, MPI_Comm comm,
                              const char *call, MPI_Status *status, int *code);

/* A non-blocking send. True if it has been dealt with, and `code` is the call's result. */
__attribute__((nonnull(1))) bool brief_start_send(const struct half *send, MPI_Comm comm,
                                                  const char *call, Accrue_Request *request,
                                                  int *code);

#endif
