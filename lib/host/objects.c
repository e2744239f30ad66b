/* The program's ops and windows, where MPI gives a library no hold on them.
 *
 * Each MPI call is hooked under both of its names: Fortran bindings and profilers use the second.
 */
#include "host/hook.h"

#include "host/host.h"
#include "util/list.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* no other is taken under it */

/* ---- Ops ---- */

typedef int op_free_function(MPI_Op *op);

/* Records are reused, and there are as many as ops were ever held at once. */
static struct held_op {
    struct held_op *next;
    MPI_Op op;
    int64_t holds;
    op_free_function *free; /* the call that was put off */
} * held_ops;

/* The op's record if it is held, or else any that is not in use. */
static struct held_op *held_op_find(MPI_Op op)
{
    struct held_op *unused = NULL;
    for (struct held_op *held = held_ops; held; held = held->next) {
        if (held->holds == 0)
            unused = held;
        else if (held->op == op)
            return held;
    }
    return unused;
}

static int op_free(MPI_Op *op, op_free_function *next)
{
    pthread_mutex_lock(&mutex);
    struct held_op *held = op ? held_op_find(*op) : NULL;
    const bool put_off = held && held->holds > 0;
    if (put_off) {
        held->free = next;
        *op = MPI_OP_NULL;
    }
    pthread_mutex_unlock(&mutex);
    return put_off ? MPI_SUCCESS : next(op);
}

static op_free_function on_op_free, on_pmpi_op_free;
HOOK(MPI_Op_free, NULL, on_op_free);
HOOK(PMPI_Op_free, NULL, on_pmpi_op_free);

static int on_op_free(MPI_Op *op)
{
    return op_free(op, HOOK_NEXT(MPI_Op_free));
}

static int on_pmpi_op_free(MPI_Op *op)
{
    return op_free(op, HOOK_NEXT(PMPI_Op_free));
}

int op_hold(MPI_Op op)
{
    hook_enforce(&MPI_Op_free_hook);
    hook_enforce(&PMPI_Op_free_hook);
    pthread_mutex_lock(&mutex);
    struct held_op *held = held_op_find(op);
    if (!held && (held = calloc(1, sizeof *held))) {
        held->next = held_ops;
        held_ops = held;
    }
    if (held && held->holds++ == 0) {
        held->op = op;
        held->free = NULL;
    }
    pthread_mutex_unlock(&mutex);
    return held ? MPI_SUCCESS : error_no_memory("a hold on the op");
}

void op_release(MPI_Op op)
{
    pthread_mutex_lock(&mutex);
    struct held_op *held = held_op_find(op);
    op_free_function *due = --held->holds == 0 ? held->free : NULL;
    pthread_mutex_unlock(&mutex);
    if (due)
        (void)due(&op); /* the caller of MPI_Op_free is long gone */
}

/* ---- Freeing windows ---- */

typedef int win_free_function(MPI_Win *win);

static void (*_Atomic before_free)(MPI_Win win);

static int win_free(MPI_Win *win, win_free_function *next)
{
    void (*callback)(MPI_Win) = before_free;
    if (callback && win)
        callback(*win);
    return next(win);
}

static win_free_function on_win_free, on_pmpi_win_free;
HOOK(MPI_Win_free, NULL, on_win_free);
HOOK(PMPI_Win_free, NULL, on_pmpi_win_free);

static int on_win_free(MPI_Win *win)
{
    return win_free(win, HOOK_NEXT(MPI_Win_free));
}

static int on_pmpi_win_free(MPI_Win *win)
{
    return win_free(win, HOOK_NEXT(PMPI_Win_free));
}

void window_on_free(void (*callback)(MPI_Win win))
{
    before_free = callback;
    hook_enforce(&MPI_Win_free_hook);
    hook_enforce(&PMPI_Win_free_hook);
}

/* ---- Windows' bases ----
 *
 * MPICH 4.0 registers a window with UCX, asks UCX for the address, and takes the answer as the
 * base. UCX 1.13 answers with the start of its cached registration, which is rounded down or merged
 * with a neighbour's. The hooks answer with what was asked for, which also mends MPI's own calls.
 * They are needed in a build without UCX too, so they declare the leading members of UCX's structs.
 */

struct ucx_range {
    uint64_t fields;
    const void *address;
    size_t length;
};

enum { UCX_HAS_ADDRESS = 1, UCX_HAS_LENGTH = 2 };

typedef int8_t mem_map_function(void *context, const struct ucx_range *wanted, const void **handle);
typedef int8_t mem_query_function(const void *handle, struct ucx_range *answer);

static mem_map_function on_mem_map;
static mem_query_function on_mem_query;
HOOK(ucp_mem_map, HOOK_UCX, on_mem_map);
HOOK(ucp_mem_query, HOOK_UCX, on_mem_query);

static _Thread_local struct {
    const void *handle;
    struct ucx_range range;
    bool is_probing;
} last_map;

static bool loaded_late; /* after MPI_Init, so some windows may be older than the hooks */
static atomic_bool hooks_ran;

/* The windows that the hooks have seen, if the library was loaded late. */
static struct seen_range {
    struct seen_range *next;
    struct ucx_range range;
} * seen_ranges;

__attribute__((constructor)) static void base_hooks_enforce(void)
{
    int initialized = 0;
    PMPI_Initialized(&initialized);
    loaded_late = initialized;
    hook_enforce(&ucp_mem_map_hook);
    hook_enforce(&ucp_mem_query_hook);
}

static bool range_was_seen(const void *address, size_t length)
{
    pthread_mutex_lock(&mutex);
    const struct seen_range *seen = seen_ranges;
    while (seen && (seen->range.address != address || seen->range.length != length))
        seen = seen->next;
    pthread_mutex_unlock(&mutex);
    return seen;
}

/* Without memory for the note, the window is refused. */
static void range_note(struct ucx_range range)
{
    hooks_ran = true;
    if (!loaded_late || range_was_seen(range.address, range.length))
        return;
    struct seen_range *seen = malloc(sizeof *seen);
    if (!seen)
        return;
    pthread_mutex_lock(&mutex);
    *seen = (struct seen_range){seen_ranges, range};
    seen_ranges = seen;
    pthread_mutex_unlock(&mutex);
}

static int8_t on_mem_map(void *context, const struct ucx_range *wanted, const void **handle)
{
    const int8_t status = HOOK_NEXT(ucp_mem_map)(context, wanted, handle);
    const bool is_given = status == 0 && (wanted->fields & UCX_HAS_ADDRESS) && wanted->address;
    last_map.handle = is_given && !last_map.is_probing ? *handle : NULL;
    last_map.range = *wanted;
    return status;
}

static int8_t on_mem_query(const void *handle, struct ucx_range *answer)
{
    const int8_t status = HOOK_NEXT(ucp_mem_query)(handle, answer);
    const struct ucx_range asked = last_map.range;
    const bool follows_map = handle && handle == last_map.handle;
    last_map.handle = NULL;
    /* Memory that UCX allocated itself need not be where it was asked to be. */
    if (status != 0 || !follows_map || !(answer->fields & UCX_HAS_ADDRESS) ||
        !(answer->fields & UCX_HAS_LENGTH) ||
        (uintptr_t)asked.address - (uintptr_t)answer->address > answer->length)
        return status;
    answer->address = asked.address;
    answer->length = asked.length;
    range_note(asked);
    return status;
}

static bool host_moves_bases;

static void probe_bases(void)
{
    alignas(16) static char memory[16];
    const char *base = NULL;
    int found = 0;
    MPI_Win win;
    last_map.is_probing = true;
    const int code = PMPI_Win_create(memory + 1, 1, 1, MPI_INFO_NULL, host.self, &win);
    last_map.is_probing = false;
    if (code == MPI_SUCCESS) {
        PMPI_Win_get_attr(win, MPI_WIN_BASE, (void *)&base, &found);
        PMPI_Win_free(&win);
    }
    host_moves_bases = base != memory + 1;
}

int window_check_base(const void *base, size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!host.may_move_bases || bytes == 0 ||
        (loaded_late ? range_was_seen(base, bytes) : hooks_ran))
        return MPI_SUCCESS;
    pthread_once(&once, probe_bases);
    if (!host_moves_bases)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_WIN,
                     "this MPI loses the true base of a window, and Accrue did not see win being "
                     "made: load Accrue before making it, or set UCX_RCACHE_ENABLE=n");
}
