/* A hook is a function of MPI's or UCX's that Accrue defines too, in order to see calls to it. */
#ifndef ACCRUE_HOST_HOOK_H
#define ACCRUE_HOST_HOOK_H

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef void hook_function(void);

struct hook {
    const char *name;
    const char *library; /* the one whose function it is; NULL for the host MPI */
    hook_function *ours;
    bool is_hidden;
    _Atomic(hook_function *) next;
    atomic_ullong loads; /* how many objects had been loaded when it was last enforced */
};

#define HOOK_UCX "libucp.so.0"

/* Exports the static function `function` as `symbol`, and defines `symbol##_hook`. */
#define HOOK(symbol, owner, function)                                                              \
    __attribute__((alias(#function), visibility("default"))) __typeof__(function)(symbol);         \
    static struct hook symbol##_hook = {                                                           \
        .name = #symbol, .library = (owner), .ours = (hook_function *)(function)}

/* The same without the export, so that only hook_enforce brings calls to it. */
#define HIDDEN_HOOK(symbol, function)                                                              \
    static struct hook symbol##_hook = {                                                           \
        .name = #symbol, .ours = (hook_function *)(function), .is_hidden = true}

/* The definition that the call goes on to: a profiler's, or the library's own. */
hook_function *hook_next(struct hook *hook);
#define HOOK_NEXT(symbol) ((__typeof__(symbol) *)hook_next(&symbol##_hook))

/* Where the dynamic linker finds the library's definition before Accrue's, as it does after dlopen,
   points the calls of every object that is loaded by now at Accrue's. */
void hook_enforce(struct hook *hook);

/* Whether a loaded object, other than MPI's and Accrue's, refers to a symbol that `matches`, which
   must be the same function each time. */
bool program_imports(bool (*matches)(const char *name));

/* The program's ops and windows, where MPI gives a library no hold on them. Without the lock. */

/* While a user op is held, MPI_Op_free on it is put off, as MPI does for its own operations. */
int op_hold(MPI_Op op);
void op_release(MPI_Op op);

/* From now on, `callback` runs at the start of every MPI_Win_free, while the window is whole. */
void window_on_free(void (*callback)(MPI_Win win));

/* Refuses a window whose MPI_WIN_BASE, given here, may not be where its memory starts. */
int window_check_base(const void *base, size_t bytes);

#endif
