/* Progress: entering the engine, waiting in it, and work put off until later. */
#ifndef ACCRUE_ENGINE_PROGRESS_H
#define ACCRUE_ENGINE_PROGRESS_H

#include "util/list.h"

#include <mpi.h>
#include <stdint.h>

struct wait;

/* Take and give up the lock for a user's call. Leaving hands unfinished work to the helper. */
void engine_enter(void);
void engine_leave(void);

/* The lock's holder is inside a user's call, and not the helper thread. */
extern bool engine_may_call_mpi;

/* While this is above zero, packets are served when the application is elsewhere. */
extern int64_t engine_duties;

/* Whether there were any when the application last left. If not, the helper changes no user's
   array. A lone application thread may read it without the lock. */
extern bool engine_left_with_duties;

/* The part of those that only a user's call can do. It may be read without the lock. While it is
   above zero, a wait on the host MPI must test instead, and call engine_serve between tests. */
extern _Atomic int64_t engine_caller_duties;
void engine_serve(struct wait *wait);

/* One pass over chores and arrivals, between enter and leave. True if anything moved. */
bool engine_progress(void);

/* All zeros to start: `struct wait wait = {0}; while (!done) engine_wait(&wait);` */
struct wait {
    unsigned passes;
    int64_t idle_since; /* 0 until the wait has been idle for a while */
    int64_t idle_time;  /* nanoseconds since anything moved, roughly */
    int64_t last_poke;
};

/* One step of a wait, between enter and leave. May give up the lock for a moment. */
void engine_wait(struct wait *wait);

/* Whether a caller may poll for a moment without serving anything else. */
bool engine_may_spin(void);

/* For a test that has failed: whether to poke the host MPI this time. Under the lock. */
bool engine_poke_is_due(void);

/* MPI_Wait that serves the engine and gives way to other ranks. Called without the lock. */
int engine_wait_mpi(MPI_Request *request, MPI_Status *status);

/* Work that every pass retries, on any thread, until it cancels itself. If the application leaves
   first, the helper runs it within about half a millisecond. */
struct chore {
    struct list link, *queue;
    bool (*run)(struct chore *chore); /* true if anything moved */
};

void chore_init(struct chore *chore, bool (*run)(struct chore *chore));
void chore_schedule(struct chore *chore); /* harmless if it is scheduled */
void chore_cancel(struct chore *chore);   /* harmless if it is not */

/* Schedules it to run only inside a user's call, so that the helper may sleep. */
void chore_schedule_for_caller(struct chore *chore);

/* For the helper: some chore that it can run is scheduled. */
bool chores_are_waiting(void);

#endif
