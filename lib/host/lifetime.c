/* Start-up on first use, and the end in MPI_Finalize: the summary of ACCRUE_STATS, and clean-up. */
#include "host/hook.h"
#include "host/host.h"
#include "util/base.h"
#include "util/error.h"
#include "util/lock.h"
#include "util/pool.h"
#include "util/settings.h"
#include "util/stats.h"
#include "util/wait.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* ---- The summary ---- */

/* A rank may never join in: it has no hook in MPI_Finalize if it never called Accrue, and another
   library's clean-up may be holding it up until this rank gets there too. */
static const int64_t PATIENCE = 5 * (int64_t)SECOND;

static const struct summary_row {
    enum statistic first;
    const char *label, *unit, *advice;
} rows[] = {
    {STAT_host_streamed_messages, "host route, streamed", "messages", ""},
    {STAT_host_pushed_messages, "  pushed by the sender", "messages", ""},
    {STAT_host_stored_messages, "host route, stored in place", "messages", ""},
    {STAT_host_staged_messages, "host route, staged", "messages", ""},
    {STAT_staged_short_messages, "  too short to gain", "messages", ""},
    {STAT_staged_op_messages, "  op needs MPI_Reduce_local", "messages", "; use Accrue_Comm_dup"},
    {STAT_staged_overlap_messages, "  send and receive overlap", "messages",
     "; use Accrue_Comm_dup"},
    {STAT_staged_off_messages, "  streaming is off", "messages", "; set ACCRUE_STREAMING=on"},
    {STAT_staged_no_ucx_messages, "  MPI went past both hooks", "messages",
     "; use Accrue_Comm_dup"},
    {STAT_eager_messages, "engine, eager", "messages", ""},
    {STAT_rendezvous_messages, "engine, rendezvous", "messages", ""},
    {STAT_direct_messages, "engine, read in place", "messages", ""},
    {STAT_rma_messages, "engine, one-sided", "messages", ""},
    {STAT_rma_direct_messages, "one-sided, applied directly", "calls", ""},
    {STAT_taken_windows, "taken from MPI", "windows", ""},
    {STAT_left_dynamic_windows, "left: dynamic", "windows", ""},
    {STAT_left_off_windows, "left: turned off", "windows", "; set ACCRUE_TAKE=auto"},
    {STAT_left_unseen_windows, "left: Fortran or PMPI calls", "windows", ""},
    {STAT_left_device_windows, "left: not host memory", "windows", ""},
    {STAT_left_network_windows, "left: across an RDMA network", "windows", "; try ACCRUE_TAKE=all"},
    {STAT_left_failed_windows, "left: could not be attached", "windows", ""},
    {STAT_self_packets, "transport, self", "packets", ""},
    {STAT_shm_packets, "transport, shm", "packets", ""},
    {STAT_ucx_packets, "transport, ucx", "packets", ""},
    {STAT_mpi_packets, "transport, mpi", "packets", ""},
};

static void print_table(const char *whose, const int64_t totals[], int64_t peak)
{
    error_warn("summary of %s", whose);
    for (const struct summary_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (totals[row->first] > 0)
            error_warn("  %-31s %10" PRId64 " %-8s %14" PRId64 " bytes%s", row->label,
                       totals[row->first], row->unit, totals[row->first + 1], row->advice);
    }
    error_warn("  peak buffering on one rank: %" PRId64 " bytes", peak);
}

static bool wait_for_everyone(MPI_Request requests[2])
{
    const int64_t deadline = clock_now() + PATIENCE;
    struct wait wait = {0};
    MPI_Status statuses[2];
    int done = 0;
    while (MPI_Testall(2, requests, &done, statuses) == MPI_SUCCESS && !done && wait.now < deadline)
        wait_pause(&wait, false);
    return done;
}

/* Prints the job's statistics. */
static void summary_print(void)
{
    /* Static, because a reduction that is given up on still owns its buffers. */
    static int64_t mine[STAT_COUNT];
    static int64_t totals[STAT_COUNT];
    static int64_t peak;
    lock_acquire();
    memcpy(mine, stats, sizeof mine);
    lock_release();

    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Iallreduce(mine, totals, STAT_COUNT, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
    MPI_Iallreduce(&mine[STAT_buffered_bytes_peak], &peak, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD,
                   &requests[1]);

    char whose[96];
    if (!wait_for_everyone(requests)) {
        (void)snprintf(whose, sizeof whose,
                       "rank %d alone (some rank is late or never used Accrue)", rank);
        print_table(whose, mine, mine[STAT_buffered_bytes_peak]);
    } else if (rank == 0) {
        (void)snprintf(whose, sizeof whose, "%d rank%s", size, size == 1 ? "" : "s");
        print_table(whose, totals, peak);
    }
}

/* ---- Start-up and clean-up ---- */

enum phase { NOT_BEGUN, RUNNING, ENDED };

static _Atomic enum phase phase;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct duties {
    void (*functions[32])(void);
    int count;
} farewells, cleanups;

static void duties_run(struct duties *duties)
{
    while (duties->count > 0)
        duties->functions[--duties->count]();
}

bool lifetime_has_ended(void)
{
    return phase == ENDED;
}

/* MPI_Finalize deletes MPI_COMM_SELF's attributes first, while MPI is still usable. */
static int on_finalize(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)value, (void)extra;
    duties_run(&farewells);
    if (settings.stats)
        summary_print();
    duties_run(&cleanups);
    pool_drain(&call_pool);
    lock_acquire();
    pool_drain(&engine_pool);
    lock_release();
    host_forget();
    phase = ENDED;
    return MPI_Comm_free_keyval(&key);
}

OUT_OF_LINE static int hook_finalize(void)
{
    if (phase == RUNNING)
        return MPI_SUCCESS;
    if (phase == ENDED || !host_is_running())
        return error_set(MPI_ERR_OTHER, "called before MPI_Init or after MPI_Finalize began");
    (void)settings_load(); /* a bad value is reported by each call, collectively where need be */
    int key;
    static pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
    TRY(host_identify());
    call_pool.mutex = host.is_threaded ? &pool_mutex : NULL;
    TRY_MPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL));
    TRY_MPI(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
    phase = RUNNING;
    return MPI_SUCCESS;
}

int lifetime_begin(void)
{
    if (likely(atomic_load_explicit(&phase, memory_order_acquire) == RUNNING))
        return MPI_SUCCESS;
    pthread_mutex_lock(&mutex);
    const int code = hook_finalize();
    pthread_mutex_unlock(&mutex);
    return code;
}

static void duties_add(struct duties *duties, void (*function)(void))
{
    /* Not the mutex above: that one is held across MPI calls, and this may run inside one. */
    static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&list_mutex);
    int i = 0;
    while (i < duties->count && duties->functions[i] != function)
        i++;
    if (i == duties->count) {
        assert(duties->count < COUNT_OF(duties->functions));
        duties->functions[duties->count++] = function;
    }
    pthread_mutex_unlock(&list_mutex);
}

void lifetime_at_end(void (*cleanup)(void))
{
    duties_add(&cleanups, cleanup);
}

static __typeof__(MPI_Finalize) enter_finalize, enter_pmpi_finalize;
HIDDEN_HOOK(MPI_Finalize, enter_finalize);
HIDDEN_HOOK(PMPI_Finalize, enter_pmpi_finalize);

static int enter_finalize(void)
{
    duties_run(&farewells);
    return HOOK_NEXT(MPI_Finalize)();
}

static int enter_pmpi_finalize(void)
{
    duties_run(&farewells);
    return HOOK_NEXT(PMPI_Finalize)();
}

void lifetime_before_end(void (*farewell)(void))
{
    duties_add(&farewells, farewell);
    hook_enforce(&MPI_Finalize_hook);
    hook_enforce(&PMPI_Finalize_hook);
}
