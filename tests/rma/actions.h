/* An action is one random one-sided call, and what it does to a model of its target. */
#ifndef ACCRUE_TESTS_RMA_ACTIONS_H
#define ACCRUE_TESTS_RMA_ACTIONS_H

#include "elements.h"

enum { FROM, TO };

struct action {
    const struct element *element;
    MPI_Op op;     /* may be MPI_NO_OP if it fetches */
    bool fetches;  /* into a result with the origin's layout */
    int64_t start; /* in the target, in elements */
    struct pattern patterns[2];
    int repeats[2];
    int *indices; /* of an indexed update, whose two patterns are equal */
    uint64_t data;

    /* Its arguments, once it is open. */
    char *origin, *result, *expected;
    int counts[2];
    MPI_Datatype types[2], derived[2];
};

/* From 1 to `most`, with every order of magnitude as likely. */
int size_draw(struct rng *rng, int most);

/* Of up to `most` elements, somewhere among the `room` from `first` on: four times as many. */
struct action action_draw(const struct element *element, struct rng *rng, int most, int64_t first,
                          int64_t room, bool may_be_indexed);

void action_open(struct action *action);

/* Changes a model of the target's window. If it is open, that also gives what it should fetch. */
void action_model(const struct action *action, char *window);

/* Once the call has been made. */
void action_free_types(struct action *action);

/* Checks what it fetched, if anything. */
void action_free(struct action *action);

#endif
