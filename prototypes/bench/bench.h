/* The benchmark's framework. A suite describes a table of contenders and then its cases; the
 * framework checks the results, takes the times and prints. Every call here is collective. */
#ifndef ACCRUE_BENCH_BENCH_H
#define ACCRUE_BENCH_BENCH_H

#include "../support.h"
#include "loops.h"

#include <accrue.h>
#include <stdio.h>

enum { MAX_CONTENDERS = 8, LABEL_SIZE = 48 };

enum role {
    BASELINE,  /* a plain-MPI way; each case's ratios are taken against the fastest of these */
    SUBJECT,   /* an Accrue way, which gets a ratio column */
    REFERENCE, /* shown beside them */
    FLOOR      /* the local work alone: shown, but its result is not checked */
};

struct contender {
    const char *name;
    enum role role;
    void (*run)(void);         /* one operation, complete on this rank when it returns */
    void (*rewrite)(int step); /* replaces the case's, if it sends from other memory */
    const char *versus;        /* a contender to take one more ratio against */
};

struct table {
    const char *name;
    const char *title; /* says what the numbers are; measured cases are in microseconds */
    struct contender contenders[MAX_CONTENDERS]; /* the first one's result is the right one */
    bool worst_first;
};

struct trial {
    char label[LABEL_SIZE];
    MPI_Count bytes;           /* that one run sends */
    void (*rewrite)(int step); /* gives the send buffer new values before each run; may be NULL */
    void *result;              /* what a run changes, which must be the same for all contenders */
    MPI_Count result_bytes;
    int operations;  /* in one run, if more than one: times are for each */
    unsigned absent; /* bit k is set if contender k does not take part */
    bool singly;     /* never run back to back, as when the ranks do unlike things */
};

struct options {
    double seconds; /* to spend on a case */
    MPI_Count min_bytes, max_bytes;
    const char *pattern; /* that labels must contain */
    FILE *rows;          /* on rank 0, for tab-separated results */
};

extern struct options options;

/* Labels the trial. False if the command line leaves it out, so call this before any set-up. */
__attribute__((format(printf, 3, 4))) bool trial_select(struct trial *trial, MPI_Count bytes,
                                                        const char *format, ...);

/* "8 B", "16 KiB" and so on. The text lasts until the next call. */
const char *size_text(MPI_Count bytes);

/* Gives each contender's median in microseconds, or NAN. Ends the job if results differ. */
void trial_measure(const struct trial *trial, const struct contender contenders[], int count,
                   double medians[]);

/* Sorts the values. */
double median_take(double values[], int count);

void table_begin(const struct table *next);
void table_measure(const struct trial *trial);
/* A row that the suite measured itself: a value, or NAN, for each contender. */
void table_add(const struct trial *trial, const double values[]);
void table_end(void);

/* The other rank of two. */
extern int peer;
/* MPI_COMM_WORLD's duplicate on Accrue's engine, made at the first call. */
MPI_Comm engine_comm(void);
/* A new committed type of `width` doubles. */
MPI_Datatype entry_type(int width);

static inline MPI_Count doubles_bytes(MPI_Count count)
{
    return count * (MPI_Count)sizeof(double);
}

/* Plain MPI's exchange with the peer. */
static inline void doubles_swap(const double *outgoing, double *incoming, int count)
{
    MPI_Sendrecv(outgoing, count, MPI_DOUBLE, peer, 0, incoming, count, MPI_DOUBLE, peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Adds a row to the survey's table. A way that does not apply is NULL. */
void survey_measure(const struct trial *trial, void (*plain)(void), void (*host)(void),
                    void (*on_engine)(void));
void survey_halos(void);

void suite_exchange(void);
void suite_memory(void);
void suite_faces(void);
void suite_ghosts(void);
void suite_shared(void);
void suite_grid(void);
void suite_setup(void);
void suite_scaling(void);
void suite_survey(void);
void suite_accumulate(void);
void suite_allocated(void);
void suite_stream(void);
void suite_notify(void);
void suite_busy(void);
void suite_crowd(void);
void suite_bystander(void);
void suite_fortran(void);

#endif
