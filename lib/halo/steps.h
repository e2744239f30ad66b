/* Deciding when each step of an exchange may change the arrays. Under the lock. */
#ifndef ACCRUE_HALO_STEPS_H
#define ACCRUE_HALO_STEPS_H

#include "halo/exchange.h"

/* Holds the request until every step is done. Call it before starting the transfers. */
void steps_init(struct exchange *exchange);

/* Starts the receives, once the sends are started and the steps bound. If it `blocks`, steps may
   be taken at once, and there may be nothing left to commit. */
void steps_start(struct exchange *exchange, bool blocks);

/* As in struct request_kind. */
void steps_advance(struct Accrue_Request_s *request);
bool steps_are_ready(const struct Accrue_Request_s *request);
void steps_commit(struct Accrue_Request_s *request);

#endif
