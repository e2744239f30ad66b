/* The host MPI: which one is running, what it gets wrong, and its error handlers.
 *
 * All of it is found at run time. The standard ABI and MPICH's both let a program run on another
 * MPI than the one whose header it saw. Called without the lock. */
#ifndef ACCRUE_HOST_HOST_H
#define ACCRUE_HOST_HOST_H

#include "util/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* UCX's segment in shared memory. */
enum { READ_MIN_LIMIT = 8256 };

extern struct host {
    bool is_threaded; /* it provides MPI_THREAD_MULTIPLE */

    /* A shorter message is pushed by its sender, and not read by its receiver. */
    int64_t read_min;

    /* A message that is too long is written past the end of a contiguous buffer: Open MPI 4.1 and
       5.0. From another process the kernel makes that copy, and a page that cannot be written stops
       it. From the same process it would not. */
    bool overruns, overruns_from_self;

    /* A request's error is raised on MPI_COMM_WORLD and not on its own communicator: MPICH 4.0 and
       4.1. */
    bool raises_on_world;

    /* Later releases raise it on MPI_COMM_SELF, if its communicator has just one process. */
    bool raises_on_self;

    /* Over TCP, MPI_Finalize hangs if one rank makes progress while another is already closing its
       connections: MPICH 4.0 and 4.1 (pmodels/mpich PR 6596). They delete MPI_COMM_WORLD's
       attributes after MPI_COMM_SELF's, and then wait for every rank. */
    bool hangs_if_apart;

    /* A call returns MPI_SUCCESS once a handler of the user's has seen its error: MPICH 5.0. */
    bool forgets_errors;

    /* A receive from any source never completes if UCX has its message already: MPICH 5.0. */
    bool loses_early_messages;

    /* MPI_WIN_BASE may be where UCX's registration starts, before the window: MPICH 4.0. */
    bool may_move_bases;

    /* MPI_Win_shared_query may be asked about an allocated window: MPI 4.1, and Open MPI 5. */
    bool locates_windows;

    /* Inside a node, a created window is slow, may print errors, or fails: Open MPI. */
    bool creates_badly;

    /* MPI_Win_free releases the window's memory before it deletes attributes: Open MPI. */
    bool frees_windows_first;

    /* A copy of MPI_COMM_SELF that returns errors, for asking what could be refused. */
    MPI_Comm self;
} host;

/* Changes a count that only the application's threads use, and gives its new value. */
static inline int references_add(atomic_int *references, int change)
{
    if (host.is_threaded)
        return atomic_fetch_add(references, change) + change;
    const int value = atomic_load_explicit(references, memory_order_relaxed) + change;
    atomic_store_explicit(references, value, memory_order_relaxed);
    return value;
}

/* For the library's start and end. */
int host_identify(void);
void host_forget(void);

/* Between MPI_Init and the end of MPI_Finalize. */
bool host_is_running(void);

/* A guess, from what the launcher says, at whether a rank of `comm` is on this node; or for
   MPI_ANY_SOURCE, every rank. MPI itself tells that only collectively. */
bool host_seems_near(MPI_Comm comm, int rank);

/* Put the public call's name in front of the text, call the object's error handler and return
   `code`. Both pass MPI_SUCCESS through, and take a null handle for an error that has no object. */
int error_raise(MPI_Comm comm, const char *call, int code);
int error_raise_win(MPI_Win win, const char *call, int code);

bool error_is_fatal(MPI_Comm comm);

/* Whether a call on `comm` could fail and still return MPI_SUCCESS. */
bool error_could_be_lost(MPI_Comm comm);

/* Takes the errors that the host raises on `comm`, until error_release gives the first. The user's
   handler is set aside meanwhile, so this is only for a process in which no other thread can be
   calling MPI. If the communicator ceases to exist, set `comm` to null before the release. */
struct interception {
    struct interception *outer;
    MPI_Comm comm;
    MPI_Errhandler users;
    int code;
};

/* Begins one if an error in a call on `comm`, or in completing a request of it, would go astray. */
bool error_intercept_for(struct interception *interception, MPI_Comm comm, bool by_request,
                         bool has_one_process);
int error_release(struct interception *interception);

/* Gives the host MPI a turn to make progress, as a call that waits or polls must. Called without
 * the lock. */

int host_progress_start(void);
void host_progress_stop(void);

/* Does nothing outside those two. */
void host_progress(void);

/* ---- Start-up on first use, and clean-up inside MPI_Finalize ---- */

/* Checks that MPI is running, loads the settings, identifies the host and hooks MPI_Finalize. Cheap
   after the first call. Called without the lock. */
int lifetime_begin(void);

/* Accrue has cleaned up, though the user's own callbacks in MPI_Finalize may be still to come. */
bool lifetime_has_ended(void);

/* Has `cleanup` run at the start of MPI_Finalize, without the lock, the latest first. A second
   request for the same function is ignored.

   It must not wait for another rank to get there: that rank may be in another library's clean-up,
   waiting for this one. */
void lifetime_at_end(void (*cleanup)(void));

/* The same, but on the way into MPI_Finalize: before any library's clean-up, and while MPI still
   takes calls from several threads. If no hook sees that call, it comes just before the others. */
void lifetime_before_end(void (*farewell)(void));

#endif
