/* Seeded random numbers, by SplitMix64. */
#include "harness.h"

#include <string.h>

uint64_t rng_next(struct rng *rng)
{
    uint64_t bits = rng->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

struct rng rng_stream(uint64_t stream)
{
    struct rng rng = {harness.seed};
    rng.state = rng_next(&rng) ^ stream;
    rng.state = rng_next(&rng);
    return rng;
}

int64_t rng_between(struct rng *rng, int64_t least, int64_t most)
{
    return least + (int64_t)(rng_next(rng) % (uint64_t)(most - least + 1));
}

bool rng_one_in(struct rng *rng, int64_t chances)
{
    return rng_between(rng, 1, chances) == 1;
}

void rng_fill(struct rng *rng, void *memory, size_t bytes)
{
    char *next = memory;
    for (; bytes >= sizeof(uint64_t); bytes -= sizeof(uint64_t), next += sizeof(uint64_t)) {
        const uint64_t bits = rng_next(rng);
        memcpy(next, &bits, sizeof bits);
    }
    const uint64_t bits = rng_next(rng);
    if (bytes > 0)
        memcpy(next, &bits, bytes);
}
