/* The helper thread.
 *
 * Waking a thread costs more than most exchanges, so packets do not wake it while the application
 * keeps calling Accrue: a timer has it look in now and then instead. Once the application has
 * stayed away for a whole period, the helper stops the timer and listens for arrivals, which costs
 * nothing until one comes. With nothing pending it only dozes: short messages do not wake it, and
 * the application can exchange them without a system call on either side. */
#include "engine/progress.h"
#include "transport/doorbell.h"
#include "transport/transport.h"
#include "util/base.h"
#include "util/error.h"
#include "util/lock.h"
#include "util/settings.h"
#include "util/stats.h"

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    URGENT_PERIOD = 500 * MICROSECOND,
    LAZY_PERIOD = 10 * MILLISECOND,
    LINGER = 50 * MICROSECOND, /* after work, in case more follows */
    SPARE_SPACE = 4 * MIB,
    TIMER_EVENT = 1
};

/* Ordered by how soon the helper would notice a packet without being woken. */
enum state { UNCOVERED, LAZY, DOZING, URGENT, LISTENING, ABSENT };

static enum state state = ABSENT;
static bool visited; /* by the application, since the helper last looked */
static pthread_t thread;
static int watch = -1;
static int timer = -1;

static void set_timer(long period)
{
    const struct itimerspec setting = {{.tv_nsec = period}, {.tv_nsec = period}};
    timerfd_settime(timer, 0, &setting, NULL);
}

OUT_OF_LINE static void set_state(enum state next)
{
    if (state == DOZING)
        transports_stop_listening();
    if (next != state && (next == LAZY || next == URGENT || state == LAZY || state == URGENT))
        set_timer(next == URGENT ? URGENT_PERIOD : next == LAZY ? LAZY_PERIOD : 0);
    state = next;
}

void helper_note_entry(void)
{
    visited = true;
    if (unlikely(state == LISTENING)) {
        transports_stop_listening();
        state = UNCOVERED;
    }
}

void helper_note_work(void)
{
    if (unlikely(state == DOZING))
        set_state(UNCOVERED);
}

void helper_cover(bool urgent)
{
    const enum state needed = urgent ? URGENT : LAZY;
    if (unlikely(state < needed))
        set_state(needed);
}

/* Works until nothing has moved for `linger`, or the application wants to come in. */
static void work(int64_t linger)
{
    int64_t last_moved = 0;
    engine_may_call_mpi = false;
    do {
        if (engine_progress())
            last_moved = clock_now();
        else if (last_moved == 0 || clock_now() - last_moved >= linger)
            break;
    } while (!lock_is_wanted() && !visited && state != ABSENT);
}

static void look_in(void)
{
    stats[STAT_helper_wakeups]++;
    if (state == LISTENING || state == DOZING) {
        transports_stop_listening();
        state = UNCOVERED;
    }
    const bool away = !visited;
    visited = false;
    /* An application that is about to come back takes its own packets faster than this can. */
    const bool is_active = engine_active_count > 0 || work_is_pending() || transports_are_busy();
    if (away || is_active)
        work(away && is_active ? LINGER : 0);
    if (state == ABSENT) /* since a pass let go of the lock */
        return;
    const bool unfinished = work_is_pending() || transports_are_busy();
    const enum listening listening =
        away && !visited && !unfinished
            ? transports_listen(engine_active_count > 0 || settings.check)
            : LISTENING_NOT;
    if (listening != LISTENING_NOT)
        set_state(listening == LISTENING_LIGHTLY ? DOZING : LISTENING);
    else
        set_state(unfinished || engine_active_count > 0 ? URGENT : LAZY);
}

/* Since Linux 6.12 a thread with a shorter slice preempts on waking. Without that, a busy
   application on the same core keeps the helper waiting for milliseconds. */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.runtime = 100 * (uint64_t)MICROSECOND;
    (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *helper_main(void *unused)
{
    fesetenv(FE_DFL_ENV); /* not its creator's: each sum brings its own mode */
    ask_for_short_slices();
    for (bool running = true; running;) {
        struct epoll_event event;
        if (epoll_wait(watch, &event, 1, -1) != 1)
            continue;
        if (event.data.u32 == TIMER_EVENT) {
            uint64_t ticks;
            /* Whoever holds the lock is inside Accrue, and the timer will tick again. */
            if (read(timer, &ticks, sizeof ticks) < 0 || !lock_try())
                continue;
        } else {
            doorbell_answer();
            lock_acquire();
        }
        running = state != ABSENT;
        if (running)
            look_in();
        lock_release();
    }
    return unused;
}

static void close_descriptors(void)
{
    close(timer);
    close(watch);
    timer = watch = -1;
}

/* The application's signals go to its own threads, but a fault here must reach its handler. */
static int create_thread(void)
{
    sigset_t all;
    sigset_t before;
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigfillset(&all);
    for (int i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&all, faults[i]);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* Its stack must not take the last of a limited address space: MPICH 5 crashes without any. */
    void *spare = mmap(NULL, SPARE_SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int error =
        spare == MAP_FAILED ? errno : pthread_create(&thread, NULL, helper_main, NULL);
    if (spare != MAP_FAILED)
        munmap(spare, SPARE_SPACE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int helper_start(int *watch_fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = TIMER_EVENT};
    watch = epoll_create1(EPOLL_CLOEXEC);
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    const int error = watch < 0 || timer < 0 || epoll_ctl(watch, EPOLL_CTL_ADD, timer, &event) != 0
                          ? errno
                          : create_thread();
    if (error != 0) {
        close_descriptors();
        return error_set(MPI_ERR_OTHER, "cannot start the helper thread: %s", strerror(error));
    }
    pthread_setname_np(thread, "accrue-helper");
    lock_acquire();
    state = UNCOVERED;
    lock_release();
    *watch_fd = watch;
    return MPI_SUCCESS;
}

void helper_stop(void)
{
    lock_acquire();
    transports_stop_listening();
    state = ABSENT;
    set_timer(10 * (long)MICROSECOND);
    lock_release();
    pthread_join(thread, NULL);
    close_descriptors();
}
