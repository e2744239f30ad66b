/* Folds twins where they lie. Each run is reduced and copied back while it is still in cache. */
#include "halo/twins.h"

#include "util/list.h"

struct twins {
    struct cursor cursor;
    const struct kernel *kernel;
    const char *base;
    int64_t distance; /* in bytes */
};

/* The twins stand in for packed data whose blocks are as far apart as those in memory. */
static void twins_fold_run(const struct twins *twins, struct run run, int64_t offset)
{
    char *heads = address_add(twins->base, offset), *others = address_add(heads, twins->distance);
    run.step = run.stride;
    twins->kernel->run(heads, others, &run);
    copy_kernel.run(others, heads, &run);
}

static void twins_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                        int64_t position)
{
    (void)position;
    const struct twins *twins = container_of(cursor, struct twins, cursor);
    if (!run->indices) {
        twins_fold_run(twins, *run, offset);
        return;
    }
    for (int64_t i = 0; i < run->count; i++)
        twins_fold_run(twins, (struct run){.count = 1, .bytes = run->bytes},
                       offset + run->stride * run->indices[i]);
}

void twins_fold(const struct view *view, int64_t distance, const struct reducer *reducer)
{
    struct twins twins = {
        {twins_visit, true}, reducer->kernel, view->base, distance * view->layout->extent};
    struct shape levels[BOX_AXES];
    cursor_walk(&twins.cursor, view_shape(view, view->layout->shape, levels), 0, view_bytes(view));
}
