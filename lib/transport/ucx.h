/* The transport between nodes: UCX active messages, on one worker of Accrue's own. */
#ifndef ACCRUE_TRANSPORT_UCX_H
#define ACCRUE_TRANSPORT_UCX_H

#include "transport/transport.h"

/* The epoll set that the worker's descriptor joins while listening. */
void ucx_set_watch(int watch_fd);

/* Makes the worker, the first time, and gives its address. `job_size` guides UCX's choice among a
   network's transports. Under the lock. */
int ucx_start(int job_size, const char **address, size_t *length);

/* Never NULL. The address is used only the first time. */
struct peer *ucx_peer(uint64_t process, const char *address, size_t length);

/* Whether a message has come from a peer that ucx_peer gave. */
bool ucx_has_answered(const struct peer *peer);

bool ucx_poll(void);
bool ucx_is_sending(void);
bool ucx_listen(void);
void ucx_stop_listening(void);

/* Without the lock, when nothing else runs. */
void ucx_stop(void);

#endif
