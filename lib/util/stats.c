/* This process's counters, by name. */
#include "util/stats.h"

#include "util/error.h"
#include "util/lock.h"

#include <accrue.h>
#include <string.h>

int64_t stats[STAT_COUNT];

static int stat_read(const char *name, MPI_Count *value)
{
#define STAT_NAME(name) #name,
    static const char *const names[] = {STATS(STAT_NAME)};
#undef STAT_NAME
    if (!name || !value)
        return error_set(MPI_ERR_ARG, "%s is NULL", name ? "value" : "name");
    for (int i = 0; i < STAT_COUNT; i++) {
        if (strcmp(name, names[i]) == 0) {
            lock_acquire();
            *value = __atomic_load_n(&stats[i], __ATOMIC_RELAXED);
            lock_release();
            return MPI_SUCCESS;
        }
    }
    return error_set(MPI_ERR_ARG, "name is \"%s\", and there is no such statistic", name);
}

/* No communicator is involved, so the error is only returned, as with MPI's tool interface. */
int Accrue_Get_stat(const char *name, MPI_Count *value)
{
    return error_name_call(__func__, stat_read(name, value));
}
