/* Keeps UCX from completing a receive inside the call that posts it. */
#ifndef ACCRUE_HOST_UCX_COMPLETION_H
#define ACCRUE_HOST_UCX_COMPLETION_H

#include <stdbool.h>

#pragma GCC visibility push(default)
#include <ucp/api/ucp.h>
#pragma GCC visibility pop

/* While this is on, what this thread posts completes in its worker's next progress at the soonest.
 */
void completions_postpone(bool postpones);

/* The callback to post a receive with, in place of `callback`. */
ucp_tag_recv_nbx_callback_t completion_wrap(ucp_worker_h worker,
                                            ucp_tag_recv_nbx_callback_t callback);

/* The call that posts it has returned. */
void completion_posted(void);

#endif
