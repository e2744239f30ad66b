/* A hook is a function of MPI's or UCX's that Accrue defines too, in order to see calls to it. */
#ifndef ACCRUE_HOST_HOOK_H
#define ACCRUE_HOST_HOOK_H

#include <stdatomic.h>

typedef void hook_function(void);

struct hook {
    const char *name;
    const char *library; /* the one whose function it is; NULL for the host MPI */
    hook_function *ours;
    _Atomic(hook_function *) next;
    atomic_ullong loads; /* how many objects had been loaded when it was last enforced */
};

#define HOOK_UCX "libucp.so.0"

/* Exports the static function `function` as `symbol`, and defines `symbol##_hook`. */
#define HOOK(symbol, owner, function)                                                              \
    __attribute__((alias(#function), visibility("default"))) __typeof__(function)(symbol);         \
    static struct hook symbol##_hook = {                                                           \
        .name = #symbol, .library = (owner), .ours = (hook_function *)(function)}

/* The definition that the call goes on to: a profiler's, or the library's own. */
hook_function *hook_next(struct hook *hook);
#define HOOK_NEXT(symbol) ((__typeof__(symbol) *)hook_next(&symbol##_hook))

/* Where the dynamic linker finds the library's definition before Accrue's, as it does after dlopen,
   points the calls of every object that is loaded by now at Accrue's. */
void hook_enforce(struct hook *hook);

#endif
