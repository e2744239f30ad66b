/* Making, finding and freeing a halo's exchanges. */
#include "halo/pool.h"

#include <stdlib.h>

static bool exchange_is_in_flight(const struct exchange *exchange)
{
    return atomic_load_explicit(&exchange->in_flight, memory_order_acquire);
}

static void exchange_free_room(struct exchange *exchange)
{
    free(exchange->sends);
    free(exchange->inflows);
    free(exchange->views);
    free(exchange->parts);
}

/* Enough for either schedule. */
static bool exchange_make_room(struct exchange *exchange, int nfields)
{
    int64_t sends = 1, steps = 1, views = 1;
    for (int i = 0; i < SCHEDULES; i++) {
        const struct schedule *schedule = &exchange->halo->plan.schedules[i];
        sends = max64(sends, schedule->nsends);
        steps = max64(steps, schedule->nsteps);
        views = max64(views, (int64_t)schedule->nstretches * nfields);
    }
    exchange_free_room(exchange);
    exchange->sends = calloc((size_t)sends, sizeof *exchange->sends);
    exchange->inflows = calloc((size_t)steps, sizeof *exchange->inflows);
    exchange->views = calloc((size_t)views, sizeof *exchange->views);
    exchange->parts = calloc((size_t)views, sizeof *exchange->parts);
    const bool made = exchange->sends && exchange->inflows && exchange->views && exchange->parts;
    exchange->field_capacity = made ? nfields : -1;
    return made;
}

static struct exchange *pool_grow(Accrue_Halo halo)
{
    struct exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange)
        return NULL;
    atomic_init(&exchange->in_flight, false);
    exchange->halo = halo;
    exchange->field_capacity = -1;
    exchange->next = halo->exchanges;
    halo->exchanges = exchange;
    return exchange;
}

struct exchange *pool_take(Accrue_Halo halo, int nfields)
{
    struct exchange *exchange = halo->exchanges;
    while (exchange && exchange_is_in_flight(exchange))
        exchange = exchange->next;
    if (unlikely(!exchange))
        exchange = pool_grow(halo);
    if (!exchange || (exchange->field_capacity < nfields && !exchange_make_room(exchange, nfields)))
        return NULL;
    atomic_store_explicit(&exchange->in_flight, true, memory_order_relaxed);
    return exchange;
}

int pool_count_in_flight(Accrue_Halo halo)
{
    int count = 0;
    for (const struct exchange *exchange = halo->exchanges; exchange; exchange = exchange->next)
        count += exchange_is_in_flight(exchange);
    return count;
}

void pool_free(Accrue_Halo halo)
{
    while (halo->exchanges) {
        struct exchange *exchange = halo->exchanges;
        halo->exchanges = exchange->next;
        exchange_free_room(exchange);
        free((void *)exchange->shadow.fields);
        free(exchange);
    }
}
