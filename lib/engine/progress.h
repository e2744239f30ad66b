/* Progress: entering the engine, waiting in it, and work put off until later. */
#ifndef ACCRUE_ENGINE_PROGRESS_H
#define ACCRUE_ENGINE_PROGRESS_H

#include "util/list.h"
#include "util/wait.h"

#include <mpi.h>
#include <stdint.h>

/* Take and give up the lock for a user's call. Leaving hands unfinished work to the helper. */
void engine_enter(void);
void engine_leave(void);

/* The lock's holder is inside a user's call, and not the helper thread. */
extern bool engine_may_call_mpi;

/* While this is above zero, packets are served when the application is elsewhere. */
extern int64_t engine_duties;

/* For a user's call, without the lock: no other thread can be changing a user's array. */
bool engine_is_left_alone(void);

/* The part of those that only a user's call can do. It may be read without the lock. While it is
   above zero, a wait on the host MPI must test instead, and call engine_serve between tests. */
extern _Atomic int64_t engine_caller_duties;
void engine_serve(struct wait *wait);

/* One pass over chores and arrivals, between enter and leave. True if anything moved. */
bool engine_progress(void);

/* One step of a wait, between enter and leave. May give up the lock for a moment. */
void engine_wait(struct wait *wait);

/* Whether a caller may poll for a moment without serving anything else. */
bool engine_may_spin(void);

/* For a test that has failed: whether to poke the host MPI this time. Under the lock. */
bool engine_poke_is_due(void);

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
