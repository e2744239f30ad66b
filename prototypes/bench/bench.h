/* The benchmark's framework. A suite describes a case and its contenders; the framework gives each
 * its own buffers, checks the results, times whole steps and prints rows. Calls are collective. */
#ifndef ACCRUE_BENCH_BENCH_H
#define ACCRUE_BENCH_BENCH_H

#include "loops.h"

#include <accrue.h>

enum { MAX_CONTENDERS = 5 };

enum role {
    SUBJECT,  /* compared with the fastest baseline */
    BASELINE, /* also gets a scratch buffer */
    REFERENCE /* compared only with its `versus` */
};

enum route {
    PLAIN,  /* no Accrue */
    HOST,   /* MPI_COMM_WORLD */
    ENGINE, /* a communicator from Accrue_Comm_dup */
    SHARED, /* the same, and the source comes from Accrue_Alloc_shared */
    DIRECT  /* as SHARED, but read in place whatever ACCRUE_DIRECT_MIN says */
};

/* What one contender works on. No other touches it, so none finds its buffers warmed or taken. */
struct workspace {
    double *source, *result, *scratch;
    enum route route;
    MPI_Comm comm;
    MPI_Win window;
    Accrue_Halo halo; /* freed with the workspace */
    int step;
};

typedef void action(struct workspace *own);

/* A list of these ends with one that has no name. The first one's result is the right one. */
struct contender {
    const char *name;
    enum role role;
    enum route route;
    action *run;        /* a step, after its write */
    action *finish;     /* optional: ends a series of steps, inside the timer */
    const char *versus; /* optional: another contender to compare with */
};

enum window { NO_WINDOW, CREATED, ALLOCATED };

/* One case. Only `group` is required. */
struct trial {
    const char *group; /* the cases that share a line in the summary */
    char label[64];
    MPI_Count bytes;        /* sent in a step: the size of the source and the scratch buffer */
    MPI_Count result_bytes; /* if not the same */
    enum window window;     /* over the result, and attached unless the route is PLAIN */
    action *open;           /* completes a new workspace */
    action *write;          /* starts a step, if what is sent is not the whole source */
    action *pause;          /* precedes each step, outside the timer */
    action *check;          /* replaces the comparison of results */
    int least_steps;        /* in a sample */
    double earlier;         /* the time of a baseline that could not take turns */
    bool memory;            /* measure the first step's memory, and no time */
    bool small_pages;       /* do not repeat a long case on huge pages */
};

struct options {
    double seconds; /* to spend on a case */
    MPI_Count min_bytes, max_bytes;
    const char *pattern; /* that a label or its group must contain */
    const char *suite;   /* now running */
};

extern struct options options;
/* The other rank of two. */
extern int peer;

/* Labels the trial. False if the command line leaves it out, so call this before any set-up. */
__attribute__((format(printf, 3, 4))) bool trial_select(struct trial *trial, MPI_Count bytes,
                                                        const char *format, ...);
/* Prints the rows, and returns the first contender's figure. Ends the job on a wrong result. */
double trial_run(const struct trial *next, const struct contender contenders[]);

/* False if huge pages were asked for and the kernel gave too few. Free it even then. */
bool workspace_create(struct workspace *own, const struct trial *trial,
                      const struct contender *contender, bool huge);
void workspace_free(struct workspace *own, const struct trial *trial);

/* Made at the first call, so that a suite can run before Accrue has started. */
MPI_Comm route_comm(enum route route);
void routes_free(void);

/* "8 B", "16 KiB" and so on. The text lasts until the next call. */
const char *size_text(MPI_Count bytes);
void compute_for(double seconds);
/* A new committed type of `width` doubles. */
MPI_Datatype entry_type(int width);

static inline MPI_Count doubles_bytes(MPI_Count count)
{
    return count * (MPI_Count)sizeof(double);
}

static inline MPI_Count trial_result_bytes(const struct trial *trial)
{
    return trial->result_bytes ? trial->result_bytes : trial->bytes;
}

/* For a step that sends nothing of its own. */
static inline void nothing_write(struct workspace *own)
{
    (void)own;
}

/* Plain MPI's exchange with the peer. */
static inline void doubles_swap(const double *outgoing, double *incoming, int count)
{
    MPI_Sendrecv(outgoing, count, MPI_DOUBLE, peer, 0, incoming, count, MPI_DOUBLE, peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void suite_bystander(void);
void suite_exchange(void);
void suite_datatypes(void);
void suite_forms(void);
void suite_crowd(void);
void suite_halos(void);
void suite_images(void);
void suite_meshes(void);
void suite_setup(void);
void suite_onesided(void);
void suite_memory(void);
void suite_fortran(void);
/* The halos' part of the memory suite. */
void halos_weigh(void);

#endif
