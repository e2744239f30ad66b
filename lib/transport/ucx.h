/* The transport between nodes: UCX active messages, on one worker of Accrue's own. */
#ifndef ACCRUE_TRANSPORT_UCX_H
#define ACCRUE_TRANSPORT_UCX_H

#include "transport/transport.h"

/* The epoll set that the worker's descriptor joins while listening. */
void ucx_set_watch(int watch_fd);

/* Makes the worker, the first time, and gives its address. */
int ucx_start(const char **address, size_t *length);

/* Never NULL. The address is used only the first time. */
struct peer *ucx_peer(uint64_t process, const char *address, size_t length);

/* Names a neighbour in a tree over the whole job, used only to take leave. False if there is no
   memory. */
enum kinship { KIN_NONE, KIN_PARENT, KIN_CHILD };
bool ucx_add_kin(enum kinship kinship, uint64_t process, const char *address, size_t length);

bool ucx_poll(void);
bool ucx_is_sending(void);
bool ucx_listen(void);
void ucx_stop_listening(void);

/* Tells each peer that this process is finishing. True once all have said the same, or failed;
   until then, poll and call it again. */
bool ucx_take_leave(void);

/* Without the lock, when nothing else runs. */
void ucx_stop(void);

#endif
