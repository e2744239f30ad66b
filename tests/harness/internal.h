/* What the harness's own files share. */
#ifndef ACCRUE_TESTS_HARNESS_INTERNAL_H
#define ACCRUE_TESTS_HARNESS_INTERNAL_H

#include "harness.h"

/* Applies one word of a job, before MPI_Init. False if it is not known. */
bool job_apply(const char *word);

/* After the last word: UCX or the host MPI, between nodes. */
void job_choose_network(void);

/* Once the host MPI has read UCX's settings, holds the engine alone to TCP if the job says so. */
void job_confine_engine(void);

/* If a word asks for the test transport, starts the program again with the library that has it. */
void job_load_chaos(char *const argv[]);

/* The host MPI has started, and has polled its network. */
void host_started(bool over_tcp);

/* A test's failures on this rank. */
struct verdict {
    int failures;
    int line; /* of the first, like what follows */
    char file[128];
    char text[512];
};

/* Also starts the clock of its time limit. */
void verdict_begin(const char *test);
const struct verdict *verdict_end(void);

#endif
