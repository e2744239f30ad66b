/* The benchmark's command line, and the list of suites. */
#include "bench.h"

#include <limits.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const struct suite {
    const char *name;
    void (*run)(void);
    const char *summary;
} suites[] = {
    {"bystander", suite_bystander, "plain MPI before and after Accrue starts; name it first"},
    {"memory", suite_memory, "peak memory of a long exchange and of a large halo"},
    {"exchange", suite_exchange, "contiguous doubles, 8 B to 128 MiB"},
    {"datatypes", suite_datatypes, "faces of a 3-D array, and indexed types"},
    {"forms", suite_forms, "other types and ops, non-blocking calls, queues and uneven ranks"},
    {"crowd", suite_crowd, "a ring of any size, for more ranks than cores"},
    {"halos", suite_halos, "ghost atoms, shared mesh nodes and guard cells"},
    {"images", suite_images, "ghosts of a rank's own entries, and entries of 1 to 16 values"},
    {"meshes", suite_meshes, "sums on spectral-element meshes"},
    {"setup", suite_setup, "making a halo and changing its lists"},
    {"onesided", suite_onesided, "updates with a flush, in streams and with notification"},
#ifdef HAVE_MPI_F08
    {"fortran", suite_fortran, "the same calls from C and from Fortran"},
#endif
};

struct options options = {.seconds = 0.1, .max_bytes = INT64_MAX, .pattern = ""};
int peer;

bool trial_select(struct trial *trial, MPI_Count bytes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(trial->label, sizeof trial->label, format, arguments);
    va_end(arguments);
    trial->bytes = bytes;
    return bytes >= options.min_bytes && bytes <= options.max_bytes &&
           (strstr(trial->label, options.pattern) || strstr(trial->group, options.pattern));
}

const char *size_text(MPI_Count bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    static char text[32];
    int unit = 0;
    for (; unit + 1 < LENGTH(units) && bytes > 0 && bytes % KIB == 0; unit++)
        bytes /= KIB;
    (void)snprintf(text, sizeof text, "%lld %s", (long long)bytes, units[unit]);
    return text;
}

static void usage_print(void)
{
    world_print("usage: mpiexec -n 2 --bind-to core bench [options] SUITE...\n"
                "  -t SECONDS  time to spend on each case (%g)\n"
                "  -m BYTES    only cases of at least this size; K, M and G multiply\n"
                "  -M BYTES    only cases of at most this size\n"
                "  -c TEXT     only cases whose label or group contains this\n"
                "  -v          alone: name the MPI\n"
                "suites, or \"all\":\n",
                options.seconds);
    for (int i = 0; i < LENGTH(suites); i++)
        world_print("  %-10s  %s\n", suites[i].name, suites[i].summary);
}

static double number_parse(int option, const char *text)
{
    static const char units[] = "KMG";
    char *end;
    double value = strtod(text, &end);
    const char *unit = end != text && *end ? strchr(units, *end) : NULL;
    if (unit) {
        value *= (double)(KIB << (10 * (unit - units)));
        end++;
    }
    if (end == text || *end || !(value >= 0 && value < 1e18))
        world_fail("-%c takes a number from 0, not \"%s\"", option, text);
    return value;
}

static bool suite_named(const struct suite *suite, const char *name)
{
    return strcmp(name, suite->name) == 0 || strcmp(name, "all") == 0;
}

static bool options_parse(int argc, char *argv[])
{
    opterr = world_rank() == 0;
    for (int option; (option = getopt(argc, argv, "t:m:M:c:")) != -1;) {
        if (option == 't')
            options.seconds = number_parse(option, optarg);
        else if (option == 'm')
            options.min_bytes = (MPI_Count)number_parse(option, optarg);
        else if (option == 'M')
            options.max_bytes = (MPI_Count)number_parse(option, optarg);
        else if (option == 'c')
            options.pattern = optarg;
        else
            return false;
    }
    for (int i = optind; i < argc; i++) {
        int k = 0;
        while (k < LENGTH(suites) && !suite_named(&suites[k], argv[i]))
            k++;
        if (k == LENGTH(suites))
            world_print("there is no suite \"%s\"\n", argv[i]);
        else if (suites[k].run != suite_crowd && world_size() != 2)
            world_print("%s needs 2 ranks, not %d\n", argv[i], world_size());
        else
            continue;
        return false;
    }
    return optind < argc;
}

static void suites_run(int count, char *const names[])
{
    world_print("suite,group,case,bytes,pages,contender,value,unit,against,gain\n");
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < LENGTH(suites); k++) {
            options.suite = suites[k].name;
            if (suite_named(&suites[k], names[i]))
                suites[k].run();
        }
    }
    routes_free();
}

int main(int argc, char *argv[])
{
    MPI_Init(&argc, &argv);
    peer = world_rank() ^ 1;
    /* An MPI that allocates for each message must not pay page faults for it. The mmap threshold
     * stops at 32 MiB, so malloc is kept from mmap altogether. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    int status = EXIT_SUCCESS;
    if (argc == 2 && strcmp(argv[1], "-v") == 0) {
        char version[MPI_MAX_LIBRARY_VERSION_STRING];
        int length;
        MPI_Get_library_version(version, &length);
        world_print("%.*s\n", (int)strcspn(version, "\n"), version);
    } else if (options_parse(argc, argv)) {
        suites_run(argc - optind, argv + optind);
    } else {
        usage_print();
        status = EXIT_FAILURE;
    }
    /* Without a pause MPICH 4.0 can hang in MPI_Finalize over TCP (pmodels/mpich PR 6596). */
    MPI_Barrier(MPI_COMM_WORLD);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    MPI_Finalize();
    return status;
}
