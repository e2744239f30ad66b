/* The one table of settings, read from the environment and from info objects. */
#ifndef ACCRUE_UTIL_SETTINGS_H
#define ACCRUE_UTIL_SETTINGS_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

enum transport_choice {
    TRANSPORT_AUTO,
    TRANSPORT_SHM,
    TRANSPORT_UCX,
    TRANSPORT_MPI,
    TRANSPORT_SHM_UCX,
    TRANSPORT_SHM_MPI,
    TRANSPORT_CHOICES
};

/* KERNELS_BASE and above cap the instruction set. */
enum kernels_choice { KERNELS_AUTO, KERNELS_MPI, KERNELS_BASE, KERNELS_AVX2, KERNELS_AVX512 };

enum take_choice { TAKE_AUTO, TAKE_ALL, TAKE_NONE };

/* Every value is an int64_t, so that one parser and one comparison serve them all. */
struct settings {
    int64_t buffer;
    int64_t eager_limit;
    int64_t chunk_size; /* 0: the transport's own */
    int64_t direct_min;
    int64_t transport;
    int64_t kernels;
    int64_t inbox_size;
    int64_t streaming;
    int64_t stream_min;
    int64_t stall_warning; /* seconds; 0: never */
    int64_t stats;
    int64_t check;
    int64_t take;
};

enum { SETTINGS_COUNT = sizeof(struct settings) / sizeof(int64_t), SETTING_TEXT_MAX = 64 };

/* The first CHANNEL_SETTINGS rows may also come from info, and must agree on all ranks. */
enum { CHANNEL_SETTINGS = 6, INBOX_SIZE_MIN = 16384 };

/* The environment's values, once settings_load has succeeded. */
extern struct settings settings;

/* Reads the environment the first time, and gives the same answer ever after. Needs no MPI. */
int settings_load(void);

/* The environment's values, overridden by the `accrue_*` keys of `info`. */
int settings_from_info(MPI_Info info, struct settings *result);

/* Row `index` of the table, for 0 <= index < SETTINGS_COUNT. */
const char *setting_name(int index);
const char *setting_help(int index);
int64_t setting_value(const struct settings *values, int index);
void setting_format(const struct settings *values, int index, char text[SETTING_TEXT_MAX]);

#endif
