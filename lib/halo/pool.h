/* A halo's exchanges, kept so that the steady state allocates nothing. */
#ifndef ACCRUE_HALO_POOL_H
#define ACCRUE_HALO_POOL_H

#include "halo/exchange.h"

/* An exchange with room for `nfields`, now in flight, or NULL. Under the lock. */
struct exchange *pool_take(Accrue_Halo halo, int nfields);

/* After this the exchange may be reused, and its halo freed, by another thread. */
static inline void pool_return(struct exchange *exchange)
{
    atomic_store_explicit(&exchange->in_flight, false, memory_order_release);
}

int pool_count_in_flight(Accrue_Halo halo);
void pool_free(Accrue_Halo halo);

#endif
