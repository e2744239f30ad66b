/* Accrue's UCX context and worker. */
#ifndef ACCRUE_TRANSPORT_UCX_WORKER_H
#define ACCRUE_TRANSPORT_UCX_WORKER_H

#include <stdbool.h>
#include <ucp/api/ucp.h>

enum { UCX_MESSAGE_ID = 0, UCX_MAX_PAYLOAD = 256 * 1024 };

struct ucx_worker {
    ucp_context_h context;
    ucp_worker_h handle;
    ucp_address_t *address;
    size_t address_length;
    int fd;
    bool wakes;           /* an arrival makes `fd` readable */
    bool is_tcp;          /* it has no other network */
    int64_t best_payload; /* the most that arrives as one fragment */
};

int ucx_worker_create(struct ucx_worker *worker, int job_size, ucp_am_recv_callback_t on_message);
void ucx_worker_destroy(struct ucx_worker *worker);

#endif
