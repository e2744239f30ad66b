/* Matching, in MPI's order: receives against messages, by channel, rank and tag. Under the lock. */
#ifndef ACCRUE_ENGINE_MATCH_H
#define ACCRUE_ENGINE_MATCH_H

#include "data/spill.h"
#include "util/list.h"

/* One channel's part of the queues. */
struct matcher {
    struct list wild_postings; /* those with a wildcard, in order */
    struct list unexpected;    /* all its messages, in order of arrival */
    int64_t postings;          /* of either sort */
};

struct envelope {
    struct matcher *matcher;
    int rank, tag;
};

/* A receive that waits for a message. */
struct posting {
    struct list link;
    struct envelope envelope;
    uint64_t serial;
};

/* A message, from its envelope's arrival until its last byte's. */
struct inbound {
    struct list link, bin_link; /* while unexpected */
    struct envelope envelope;
    struct flow *flow;
    struct receive *receive; /* once matched */
    int64_t bytes, received;
    int64_t allowed;    /* bytes pushed or granted; -1 while the sender waits for a first grant */
    int64_t cost;       /* the credit that matching it returns */
    const char *direct; /* the sender's buffer, if it is read in place */
    struct spill spill; /* while unexpected */
    int64_t since;      /* under ACCRUE_CHECK: when it came; 0 once it has been reported */
    uint32_t handle;
    bool in_table; /* in its flow's `incoming` */
    int error;
};

void matcher_init(struct matcher *matcher);

static inline bool matcher_is_idle(const struct matcher *matcher)
{
    return matcher->postings == 0 && list_is_empty(&matcher->unexpected);
}

void match_add_posting(struct posting *posting);
void match_add_message(struct inbound *message);

/* Each removes and gives the earliest match, or NULL. */
struct posting *match_take_posting(const struct envelope *envelope);
struct inbound *match_take_message(const struct envelope *wanted);

/* Harmless on a posting whose link is in no list. */
void match_remove_posting(struct posting *posting);
void match_remove_message(struct inbound *message);

#endif
