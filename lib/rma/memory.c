/* Carries out operations on a part of a window, stripe by stripe. */
#include "rma/memory.h"

#include "util/wait.h"

enum { STRIPE_BYTES = 1 << STRIPE_BITS };

OUT_OF_LINE void stripe_wait(struct stripe *stripe)
{
    struct wait wait = {0};
    while (atomic_load_explicit(&stripe->turns, memory_order_relaxed) & 1 || !stripe_try(stripe))
        wait_pause(&wait, false);
}

OUT_OF_LINE void hold_move(struct hold *hold, int64_t first, int64_t end)
{
    struct stripe *stripes = hold->memory->stripes;
    if (first < hold->first || first > hold->end || hold->first == hold->end) {
        hold_release(hold);
        hold->first = hold->end = first;
    }
    for (; hold->end < end; hold->end++)
        stripe_lock(&stripes[hold->end]);
    hold_release(&(struct hold){hold->memory, hold->first, first});
    hold->first = first;
}

/* Its stripes are held. A value with a hole is a block of its own, and has an int after the hole.
 */
static void run_apply(char *memory, const struct run *run, struct effect effect)
{
    const int64_t hole = effect.kernel->overhang;
    if (effect.old) {
        struct run member = *run;
        member.bytes -= hole ? (int64_t)sizeof(int) : 0;
        run_pack(memory, effect.old, &member);
        const int64_t head = member.bytes;
        member.bytes = sizeof(int);
        if (hole)
            run_pack(memory + head + hole, effect.old + head, &member);
    }
    if (effect.data)
        run_reduce(effect.kernel, memory, effect.data, run);
}

static void hold_apply_block(struct hold *hold, int64_t offset, int64_t bytes, struct effect effect)
{
    const struct kernel *kernel = effect.kernel;
    for (int64_t part; bytes > 0; offset += part, bytes -= part) {
        part = min64(bytes, round_up(STRIPE_BYTES - offset % STRIPE_BYTES, kernel->width));
        hold_cover(hold, offset, offset + part + kernel->overhang);
        run_apply(hold->memory->base + offset, &(struct run){.count = 1, .bytes = part}, effect);
        effect = effect_after(effect, part);
    }
}

/* False if they lie so far apart that locking each one's stripe is quicker. */
static bool hold_cover_run(struct hold *hold, int64_t offset, const struct run *run, int overhang)
{
    int64_t least = 0, most = run->count - 1;
    for (int64_t i = 0; run->indices && i < run->count; i++) {
        least = i == 0 ? run->indices[0] : min64(least, run->indices[i]);
        most = i == 0 ? run->indices[0] : max64(most, run->indices[i]);
    }
    const int64_t low = offset + min64(least * run->stride, most * run->stride);
    const int64_t high =
        offset + max64(least * run->stride, most * run->stride) + run->bytes + overhang;
    if ((high - low) >> STRIPE_BITS >= run->count)
        return false;
    hold_cover(hold, low, high);
    return true;
}

/* Blocks go in groups of up to a stripe's worth, so that nobody waits long. */
OUT_OF_LINE void hold_apply_run(struct hold *hold, int64_t offset, const struct run *run,
                                struct effect effect)
{
    if (!hold->memory->stripes && !effect.old) {
        run_apply(address_add(hold->memory->base, offset), run, effect);
        return;
    }
    struct run group = *run;
    const int64_t most = run->count > 1 ? max64(STRIPE_BYTES / run->bytes, 1) : 1;
    for (int64_t done = 0; done < run->count; done += group.count) {
        const int64_t start = run->indices ? offset : offset + done * run->stride;
        const struct effect next = effect_after(effect, done * run->bytes);
        group.count = min64(most, run->count - done);
        group.indices = run->indices ? run->indices + done : NULL;
        if (group.count > 1 && hold_cover_run(hold, start, &group, effect.kernel->overhang))
            run_apply(address_add(hold->memory->base, start), &group, next);
        else
            for (int64_t i = 0; i < group.count; i++)
                hold_apply_block(hold, start + run_place(&group, i), run->bytes,
                                 effect_after(next, i * run->bytes));
    }
}
