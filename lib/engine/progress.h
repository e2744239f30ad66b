/* Progress: entering the engine, waiting in it, and work put off until later. */
#ifndef ACCRUE_ENGINE_PROGRESS_H
#define ACCRUE_ENGINE_PROGRESS_H

#include "util/list.h"
#include "util/wait.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

/* Take and give up the lock for a user's call. Leaving hands unfinished work to the helper. */
void engine_enter(void);
void engine_leave(void);

/* The lock's holder is inside a user's call, and not the helper thread. */
extern bool engine_may_call_mpi;

/* While this is above zero, packets are served when the application is elsewhere. */
extern int64_t engine_active_count;

/* For a user's call, without the lock: no other thread can be changing a user's array. */
bool engine_is_left_alone(void);

/* The part of that count which only a user's call can do. It may be read without the lock. While it
   is above zero, a wait on the host MPI must test instead, and call engine_serve between tests. */
extern _Atomic int64_t engine_caller_count;
void engine_serve(struct wait *wait);

/* One pass over pending work and arrivals, between enter and leave. True if anything moved. It
   may give up the lock for a moment. */
bool engine_progress(void);

/* Whether some packets that were posted will set off only at engine_leave. */
bool engine_must_flush(void);

/* One step of a wait, between enter and leave. May give up the lock for a moment. */
void engine_wait(struct wait *wait);

/* Whether a caller may poll for a moment without serving anything else. */
bool engine_may_spin(void);

/* For a test that has failed: whether to call host_progress this time. Under the lock. */
bool engine_host_progress_is_due(void);

/* Work that every pass retries, on any thread, until it cancels itself. If the application leaves
   first, the helper runs it within about half a millisecond. */
struct pending_work {
    struct list link, *queue;
    bool (*run)(struct pending_work *work); /* true if anything moved */
};

void work_init(struct pending_work *work, bool (*run)(struct pending_work *work));
void work_schedule(struct pending_work *work); /* harmless if it is scheduled */
void work_cancel(struct pending_work *work);   /* harmless if it is not */

/* Schedules it to run only inside a user's call, so that the helper may sleep. */
void work_schedule_for_caller(struct pending_work *work);

/* For the helper: some work that it can run is pending. */
bool work_is_pending(void);

/* ---- The helper thread, which works while the application is elsewhere ---- */

/* Both without the lock. Starting gives the epoll set that the helper sleeps on. */
int helper_start(int *watch_fd);
void helper_stop(void);

/* Under the lock: the application has come in, and does the work itself. */
void helper_note_entry(void);

/* Under the lock: and it has more than a packet or two to move. */
void helper_note_work(void);

/* Under the lock: the application is leaving. The helper looks in soon if `urgent`. */
void helper_cover(bool urgent);

/* ---- The start, on a process's first channel, and the stop; without the lock ---- */

/* Local. Does nothing the second time. */
int engine_start(void);

/* For a team that has a new directory. Where the host needs it and this is the first team of the
   whole world, its ranks will go on into MPI's own clean-up together. */
struct team;
struct directory;
int engine_plan_finale(struct team *team, struct directory *directory);

/* Under the lock: a bit for each PACKET_FINALE that has come. */
extern int64_t engine_finale_rounds;

/* Keeps a started engine serving packets past MPI_Finalize, if need be until the process exits. */
void engine_retain(void);
void engine_release(void);

#endif
