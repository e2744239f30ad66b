/* Deciding when each step of an exchange may change the arrays. Under the lock. */
#ifndef ACCRUE_HALO_STEPS_H
#define ACCRUE_HALO_STEPS_H

#include "halo/exchange.h"

/* Holds the request until every step is done. Call it before starting the transfers. */
void steps_init(struct exchange *exchange);

/* As in struct request_kind. */
void steps_advance(struct Accrue_Request_s *request);
bool steps_are_ready(const struct Accrue_Request_s *request);
void steps_commit(struct Accrue_Request_s *request);

#endif
