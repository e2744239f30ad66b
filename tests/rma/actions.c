/* Random one-sided calls, and what they should do. */
#include "actions.h"

#include <stdlib.h>
#include <string.h>

int size_draw(struct rng *rng, int most)
{
    int bits = 0;
    while (most >> bits > 1)
        bits++;
    return (int)rng_between(rng, 1, most >> rng_between(rng, 0, bits));
}

struct action action_draw(const struct element *element, struct rng *rng, int most, int64_t first,
                          int64_t room, bool may_be_indexed)
{
    const int a = rng_one_in(rng, 2) ? size_draw(rng, most < 4 ? most : 4) : size_draw(rng, most);
    const int b = size_draw(rng, most / a), c = size_draw(rng, most / a / b);
    struct rng same = *rng;
    struct action action = {element, element->ops[0], .repeats = {a, c}};
    action.patterns[TO] = pattern_draw(rng, b, a);
    if (may_be_indexed && rng_one_in(rng, 4)) {
        action.patterns[FROM] = pattern_draw(&same, b, a);
        action.repeats[FROM] = c;
        action.indices = harness_alloc((size_t)c * sizeof(int));
        for (int i = 0; i < c; i++)
            action.indices[i] = (int)rng_between(rng, 0, c - 1);
    } else {
        action.patterns[FROM] = pattern_draw(rng, c, b);
    }
    const int64_t slack = room - (int64_t)c * action.patterns[TO].extent;
    action.start = first + rng_between(rng, 0, rng_one_in(rng, 2) ? slack : slack % 16) / 4 * 4;
    action.data = rng_next(rng);
    return action;
}

static int64_t action_length(const struct action *action)
{
    return (int64_t)action->repeats[TO] * action->patterns[TO].size;
}

/* Where its k-th element lies on one side, in bytes. */
static int64_t action_place(const struct action *action, int side, int64_t k)
{
    const struct pattern *pattern = &action->patterns[side];
    const int64_t i = k / pattern->size,
                  entry = side == TO && action->indices ? action->indices[i] : i;
    return (entry * pattern->extent + pattern->places[k % pattern->size] +
            (side == TO ? action->start : 0)) *
           action->element->extent;
}

static size_t action_origin_bytes(const struct action *action)
{
    return (size_t)action->element->extent * (size_t)action->repeats[FROM] *
           (size_t)action->patterns[FROM].extent;
}

/* A plain pattern is given as the predefined type itself, with a larger count. */
void action_open(struct action *action)
{
    const size_t bytes = action_origin_bytes(action);
    action->origin = memset(harness_alloc(3 * bytes), 0x5a, 3 * bytes);
    action->result = action->origin + bytes;
    action->expected = action->result + bytes;
    struct rng data = {action->data};
    for (int64_t k = 0; k < action_length(action); k++)
        action->element->apply(action->origin + action_place(action, FROM, k), rng_next(&data),
                               MPI_REPLACE);
    for (int side = FROM; side <= TO; side++) {
        const struct pattern *pattern = &action->patterns[side];
        action->derived[side] = pattern_commit(pattern, action->element);
        action->types[side] =
            pattern->kind == PLAIN ? action->element->type : action->derived[side];
        action->counts[side] = action->repeats[side] * (pattern->kind == PLAIN ? pattern->size : 1);
    }
}

/* Only the bytes of its value, and not those of a pair's padding. */
static void element_copy(const struct element *element, char *to, const char *from)
{
    char low[ELEMENT_MAX] = {0}, high[ELEMENT_MAX];
    memset(high, -1, sizeof high);
    element->apply(low, 1, MPI_REPLACE);
    element->apply(high, 1, MPI_REPLACE);
    for (int i = 0; i < element->extent; i++)
        if (low[i] == high[i])
            to[i] = from[i];
}

void action_model(const struct action *action, char *window)
{
    struct rng data = {action->data};
    for (int64_t k = 0; k < action_length(action); k++) {
        char *held = window + action_place(action, TO, k);
        if (action->fetches && action->expected)
            element_copy(action->element, action->expected + action_place(action, FROM, k), held);
        if (action->op != MPI_NO_OP)
            action->element->apply(held, rng_next(&data), action->op);
    }
}

void action_free_types(struct action *action)
{
    MPI_Type_free(&action->derived[FROM]);
    MPI_Type_free(&action->derived[TO]);
}

void action_free(struct action *action)
{
    if (action->origin)
        EXPECT_BYTES(action->result, action->expected, action_origin_bytes(action));
    free(action->origin);
    free(action->indices);
    pattern_free(&action->patterns[FROM]);
    pattern_free(&action->patterns[TO]);
    *action = (struct action){0};
}
