/* Matching, in MPI's order: receives against messages, by channel, rank and tag. Under the lock. */
#ifndef ACCRUE_ENGINE_MATCH_H
#define ACCRUE_ENGINE_MATCH_H

#include "data/spill.h"
#include "util/table.h"

/* A pattern says which parts of a receive's envelope are wildcards. */
enum { MATCH_ANY_SOURCE = 1, MATCH_ANY_TAG = 2, MATCH_PATTERNS = 4 };

/* One channel's part of the queues. */
struct matcher {
    int64_t postings[MATCH_PATTERNS];
    struct list unexpected; /* in order of arrival */
    unsigned patterns;      /* a bit for each under which those are hashed */
};

struct envelope {
    struct matcher *matcher;
    int rank, tag;
};

struct match_entry {
    struct table_entry hashed;
    struct envelope envelope;
};

/* A receive that waits for a message. */
struct posting {
    struct match_entry entry;
    uint64_t serial;
};

/* A message, from its envelope's arrival until its last byte's. */
struct inbound {
    struct envelope envelope;
    struct flow *flow;
    struct receive *receive; /* once matched */
    int64_t bytes, received;
    int64_t allowed;    /* bytes pushed or granted; -1 while the sender waits for a first grant */
    int64_t cost;       /* the credit that matching it returns */
    const char *direct; /* the sender's buffer, if it is read in place */
    struct spill spill; /* while unexpected */
    uint32_t handle;
    bool in_table; /* in its flow's `incoming` */
    bool is_held;  /* its sender is unattended, and sends the rest by LANE_HELD with no grant */
    int error;
};

/* A message that waits for a receive. */
struct unexpected {
    struct inbound message;
    struct list link;
    struct match_entry entries[MATCH_PATTERNS];
    int64_t since; /* under ACCRUE_CHECK: when it came; 0 once it has been reported */
};

static inline bool matcher_is_idle(const struct matcher *matcher)
{
    const int64_t *postings = matcher->postings;
    return (postings[0] | postings[1] | postings[2] | postings[3]) == 0 &&
           list_is_empty(&matcher->unexpected);
}

void match_add_posting(struct posting *posting);
void match_add_message(struct unexpected *early);

/* Each removes and gives the earliest match, or NULL. */
struct posting *match_take_posting(const struct envelope *envelope);
struct unexpected *match_take_message(const struct envelope *wanted);

/* Harmless on a posting whose link is in no list. */
void match_remove_posting(struct posting *posting);
void match_remove_message(struct unexpected *early);

#endif
