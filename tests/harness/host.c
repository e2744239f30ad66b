/* Fits the host MPI to one small machine: emulated nodes, and waits that give way. */
#include "internal.h"

#include <dlfcn.h>
#include <sched.h>

#define EXPORTED __attribute__((visibility("default")))

static bool started, uses_tcp;

void host_started(bool over_tcp)
{
    uses_tcp = over_tcp;
    started = true;
}

/* Accrue finds its node with this call, which MPI's profiling interface lets a program replace. */
EXPORTED int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info,
                                 MPI_Comm *newcomm)
{
    if (harness.nodes == 1 || split_type != MPI_COMM_TYPE_SHARED)
        return PMPI_Comm_split_type(comm, split_type, key, info, newcomm);
    return PMPI_Comm_split(comm, harness.rank % harness.nodes, key, newcomm);
}

#ifndef OPEN_MPI
/* MPICH spins in every wait, so with more ranks than cores each host call costs a time slice. This
   yields when MPICH's own worker, the one polled during start-up, stays idle. Accrue's worker is
   left alone. Open MPI has a setting for the same. */
struct ucp_worker;
EXPORTED unsigned ucp_worker_progress(struct ucp_worker *worker);

unsigned ucp_worker_progress(struct ucp_worker *worker)
{
    enum { POLLS_BEFORE_YIELD = 32 };
    static unsigned (*progress)(struct ucp_worker *);
    static const struct ucp_worker *host_worker;
    static _Thread_local int idle_polls;

    if (!progress)
        *(void **)&progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
    if (!started)
        host_worker = worker;
    const unsigned events = progress(worker);
    if (worker == host_worker) {
        idle_polls = events ? 0 : idle_polls + 1;
        if (idle_polls == POLLS_BEFORE_YIELD) {
            idle_polls = 0;
            sched_yield();
        }
    }
    return events;
}

/* In MPI_Finalize over TCP, MPICH 4.0 waits for each peer to answer a close, but stops answering
   once its own are done (pmodels/mpich pull request 6596). Destroying the worker closes them all
   anyway. */
struct ucp_ep;
EXPORTED void *ucp_disconnect_nb(struct ucp_ep *endpoint);

void *ucp_disconnect_nb(struct ucp_ep *endpoint)
{
    void *(*disconnect)(struct ucp_ep *) = NULL;
    *(void **)&disconnect = dlsym(RTLD_NEXT, "ucp_disconnect_nb");
    return uses_tcp ? NULL : disconnect(endpoint);
}
#endif
