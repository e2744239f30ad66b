/* Decodes a datatype's constructor. */
#include "data/contents.h"

#include "util/error.h"

#include <stdlib.h>

struct envelope {
    MPI_Count ints, addresses, counts, types;
    int combiner;
};

/* MPI gives the numbers in three arrays, by their C type. */
struct numbers {
    int *ints;
    MPI_Aint *addresses;
    MPI_Count *counts;
};

static int envelope_get(MPI_Datatype type, struct envelope *envelope)
{
#if MPI_VERSION >= 4
    return CHECK_MPI(MPI_Type_get_envelope_c(type, &envelope->ints, &envelope->addresses,
                                             &envelope->counts, &envelope->types,
                                             &envelope->combiner));
#else
    int ints = 0, addresses = 0, types = 0, combiner = 0;
    TRY_MPI(MPI_Type_get_envelope(type, &ints, &addresses, &types, &combiner));
    *envelope = (struct envelope){ints, addresses, 0, types, combiner};
    return MPI_SUCCESS;
#endif
}

static int numbers_get(MPI_Datatype type, const struct envelope *envelope,
                       const struct numbers *numbers, MPI_Datatype types[])
{
#if MPI_VERSION >= 4
    return CHECK_MPI(MPI_Type_get_contents_c(type, envelope->ints, envelope->addresses,
                                             envelope->counts, envelope->types, numbers->ints,
                                             numbers->addresses, numbers->counts, types));
#else
    return CHECK_MPI(MPI_Type_get_contents(type, (int)envelope->ints, (int)envelope->addresses,
                                           (int)envelope->types, numbers->ints, numbers->addresses,
                                           types));
#endif
}

/* Addresses are always the last arguments. Large counts are the first, but for the array types. */
static void numbers_merge(const struct envelope *envelope, const struct numbers *numbers,
                          int64_t *merged)
{
    const int leading = envelope->combiner == MPI_COMBINER_SUBARRAY ? 1
                        : envelope->combiner == MPI_COMBINER_DARRAY ? 3
                                                                    : 0;
    for (MPI_Count i = 0; i < envelope->ints; i++)
        merged[i < leading ? i : envelope->counts + i] = numbers->ints[i];
    for (MPI_Count i = 0; i < envelope->counts; i++)
        merged[leading + i] = numbers->counts[i];
    for (MPI_Count i = 0; i < envelope->addresses; i++)
        merged[envelope->ints + envelope->counts + i] = numbers->addresses[i];
}

int contents_get(MPI_Datatype type, struct contents *contents)
{
    struct envelope envelope = {0};
    *contents = (struct contents){0};
    TRY(envelope_get(type, &envelope));
    contents->combiner = envelope.combiner;
    if (envelope.combiner == MPI_COMBINER_NAMED)
        return MPI_SUCCESS;
    const struct numbers numbers = {calloc((size_t)envelope.ints + 1, sizeof(int)),
                                    calloc((size_t)envelope.addresses + 1, sizeof(MPI_Aint)),
                                    calloc((size_t)envelope.counts + 1, sizeof(MPI_Count))};
    contents->numbers =
        calloc((size_t)(envelope.ints + envelope.addresses + envelope.counts) + 1, sizeof(int64_t));
    contents->types = calloc((size_t)envelope.types + 1, sizeof(MPI_Datatype));
    const int code =
        numbers.ints && numbers.addresses && numbers.counts && contents->numbers && contents->types
            ? numbers_get(type, &envelope, &numbers, contents->types)
            : error_no_memory("a datatype's contents");
    if (code == MPI_SUCCESS) {
        numbers_merge(&envelope, &numbers, contents->numbers);
        contents->type_count = envelope.types;
    }
    free(numbers.ints);
    free(numbers.addresses);
    free(numbers.counts);
    return code;
}

static bool is_derived(int combiner)
{
    return combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_REAL &&
           combiner != MPI_COMBINER_F90_COMPLEX && combiner != MPI_COMBINER_F90_INTEGER;
}

void contents_free(struct contents *contents)
{
    for (int64_t i = 0; i < contents->type_count; i++) {
        struct envelope envelope = {0};
        if (envelope_get(contents->types[i], &envelope) == MPI_SUCCESS &&
            is_derived(envelope.combiner))
            (void)CHECK_MPI(MPI_Type_free(&contents->types[i]));
    }
    free(contents->numbers);
    free(contents->types);
}
