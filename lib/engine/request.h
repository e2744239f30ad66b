/* A request is some sends and some receives. Each face embeds it in a struct of its own. */
#ifndef ACCRUE_ENGINE_REQUEST_H
#define ACCRUE_ENGINE_REQUEST_H

#include "engine/progress.h"

#include <accrue.h>
#include <stdbool.h>

struct request_kind {
    /* Under the lock, on any thread: one of the request's sources was read further, or one of its
       transfers arrived or is done. Moves limits. It is never re-entered, runs again if it causes
       such an event itself, and may run inside send_start and receive_start. Optional. */
    void (*advance)(struct Accrue_Request_s *request);

    /* Under the lock: could `commit` complete it with no waiting? Without it: pending == 0. */
    bool (*is_ready)(const struct Accrue_Request_s *request);

    /* Under the lock, in the user's call that is certain to complete the request. Optional. */
    void (*commit)(struct Accrue_Request_s *request);

    /* Without the lock, for requests that the host MPI carries. Clears `pending` when complete;
       if `block`, it may wait for that. Optional. */
    void (*poll)(struct Accrue_Request_s *request, bool block);

    /* Without the lock: a wait has been idle for long. True if it printed why. Optional. */
    bool (*explain)(struct Accrue_Request_s *request);

    /* Without the lock, once pending == 0. Fills `status` unless it is MPI_STATUS_IGNORE, frees
       the request, and raises any error in the name of `call`. */
    int (*finish)(struct Accrue_Request_s *request, const char *call, MPI_Status *status);
};

struct Accrue_Request_s {
    const struct request_kind *kind;
    int pending; /* transfers that are not done, plus any holds that the face adds */
    bool blocks; /* its call does not return until it is complete */
    bool advancing, advance_again;
    bool awaited;             /* the user waits for it, or has tested it */
    bool complete_from_start; /* so waiting for it needs no lock */
};

static inline void request_init(struct Accrue_Request_s *request, const struct request_kind *kind,
                                bool blocks)
{
    *request = (struct Accrue_Request_s){.kind = kind, .blocks = blocks};
}

/* Runs `advance`, guarded against re-entry. Under the lock. */
void request_advance(struct Accrue_Request_s *request);

/* Commits and waits until pending == 0, between engine_enter and engine_leave. */
void request_wait(struct Accrue_Request_s *request);

/* The same for one that the host MPI carries, without the lock. */
void request_wait_on_host(struct Accrue_Request_s *request);

/* Both ignore MPI_STATUS_IGNORE. */
void status_set(MPI_Status *status, int source, int tag, MPI_Count bytes);
void status_set_empty(MPI_Status *status);

#endif
