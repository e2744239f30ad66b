/* A random program for all ranks, which cannot deadlock and has only one right result.
 *
 * Every rank goes through the same numbered steps. A blocking call is made at its own step. A
 * non-blocking one starts then or earlier, and is completed then or later. So by MPI's progress
 * rule the earliest unfinished step can always finish. */
#ifndef ACCRUE_TESTS_PROPERTY_PROGRAM_H
#define ACCRUE_TESTS_PROPERTY_PROGRAM_H

#include "model.h"

enum { RANKS_MAX = 8, STEPS_MAX = 12, MESSAGES_MAX = STEPS_MAX * RANKS_MAX };

/* Two communicators on the job's route, and an ordinary one. */
enum { COMMS = 3, HOST_COMM = 2 };

/* Ranks must meet this often, as tags come round again. */
enum { PROGRAMS_PER_MEETING = 256 };

struct message {
    int step, comm, reduction;
    int source, dest, tag;
    int wanted_source, wanted_tag; /* as the receive names them */
    int64_t count;                 /* of elements */
    struct region from, into;
};

/* What one rank does for one step. */
struct call {
    const struct message *send, *receive; /* either or both may be NULL */
    bool in_place, blocking;
    bool plain;  /* MPI_Send or MPI_Recv */
    bool polled; /* completed by Accrue_Test */
    int start;   /* the step at which it starts */
    int finish;  /* the step after which it is completed; `steps` for the program's end */
    int delay;   /* microseconds to wait before the step */
};

enum ending { BY_WAITALL, BY_WAITANY, BY_TESTALL, ENDINGS };

struct program {
    int steps, message_count;
    int barrier_before; /* a step, `steps` for after the end, or -1 */
    enum ending ending;
    bool shared;              /* runs in memory from Accrue_Alloc_shared */
    int64_t bytes[RANKS_MAX]; /* of each rank's memory that it uses, guards included */
    int64_t image[RANKS_MAX]; /* where in the random pool that memory's first contents are */
    struct call calls[STEPS_MAX][RANKS_MAX];
    struct message messages[MESSAGES_MAX];
};

enum { MEMORY_BYTES = 20 << 20, SHARED_BYTES = 2 << 20, POOL_BYTES = MEMORY_BYTES + (1 << 20) };

/* The same on every rank, from the seed and `number`. */
void program_generate(struct program *result, int64_t number);

#endif
