/* What UCX has on this node, under the settings that the MPI's own use of it has too. */
#ifndef ACCRUE_HOST_UCX_SURVEY_H
#define ACCRUE_HOST_UCX_SURVEY_H

#include "util/error.h"

#pragma GCC visibility push(default)
#include <ucp/api/ucp.h>
#pragma GCC visibility pop

struct ucx_survey {
    bool has_tcp;
    bool has_rdma; /* any other network */
    bool has_shm;
    bool has_cma; /* it reads a neighbour's long message with process_vm_readv */
};

/* Makes a context and drops it, which takes milliseconds. Needs no MPI. */
int ucx_survey(struct ucx_survey *survey);

/* If `widen` is given, it is told whether TCP's segments could be raised to hold a whole packet. */
int ucx_context_create(int job_size, bool *widen, ucp_context_h *context);

#define TRY_UCX(call) TRY(error_from_ucx((call), #call))
int error_from_ucx(ucs_status_t status, const char *call);

#endif
