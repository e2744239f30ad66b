/* A pool keeps freed memory by size, so that the steady state allocates nothing and touches no
 * fresh pages. */
#ifndef ACCRUE_UTIL_POOL_H
#define ACCRUE_UTIL_POOL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pool {
    int64_t limit;                  /* on the bytes that it keeps */
    pthread_mutex_t *mutex;         /* NULL if its users exclude each other */
    void *(*allocate)(size_t size); /* these two stand in for malloc and free; optional */
    void (*release)(void *memory, size_t size);

    int64_t kept;
    struct pool_block *spare[64];
};

/* The first is for any thread that holds the lock. The second is for the application's threads,
   with or without it. */
extern struct pool engine_pool, call_pool;

/* NULL if there is no memory. It is aligned as malloc's is. */
void *pool_get(struct pool *pool, int64_t bytes);
void pool_put(struct pool *pool, void *memory);

/* How many bytes `memory` really has. */
int64_t pool_room(const void *memory);

/* Frees what is kept. */
void pool_drain(struct pool *pool);

#endif
