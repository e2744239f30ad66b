/* The benchmark's command line, and the list of suites. */
#include "bench.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const struct suite {
    const char *name;
    void (*run)(void);
    const char *summary;
    bool any_ranks;
} suites[] = {
    {"exchange", suite_exchange, "contiguous doubles, 8 B to 128 MiB", false},
    {"memory", suite_memory, "peak memory for a 1 GiB message", false},
    {"faces", suite_faces, "faces of a 3-D array, and indexed types", false},
    {"ghosts", suite_ghosts, "ghost forces through a halo", false},
    {"shared", suite_shared, "sums of shared mesh nodes", false},
    {"grid", suite_grid, "sums of guard cells", false},
    {"setup", suite_setup, "making a halo and changing its lists", false},
    {"scaling", suite_scaling, "making a halo of up to 10 million entries", false},
    {"accumulate", suite_accumulate, "one-sided updates with a flush, 24 B to 64 MiB", false},
    {"allocated", suite_allocated, "the same on memory from MPI_Win_allocate", false},
    {"stream", suite_stream, "streams of 24-byte one-sided updates", false},
    {"notify", suite_notify, "one-sided updates with notification, there and back", false},
    {"busy", suite_busy, "a flush to a target that computes", false},
    {"survey", suite_survey, "every other call and pattern, worst first", false},
#ifdef HAVE_FORTRAN
    {"fortran", suite_fortran, "the same calls from C and from Fortran", false},
#endif
    {"crowd", suite_crowd, "a ring, for more ranks than cores", true},
    {"bystander", suite_bystander, "plain MPI with and without Accrue in use; name it first",
     false},
};

struct options options = {.seconds = 0.08, .max_bytes = INT64_MAX, .pattern = ""};
int peer;

static MPI_Comm engine = MPI_COMM_NULL;

MPI_Comm engine_comm(void)
{
    if (engine == MPI_COMM_NULL)
        Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, &engine);
    return engine;
}

MPI_Datatype entry_type(int width)
{
    MPI_Datatype type;
    MPI_Type_contiguous(width, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

bool trial_select(struct trial *trial, MPI_Count bytes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(trial->label, sizeof trial->label, format, arguments);
    va_end(arguments);
    trial->bytes = bytes;
    return bytes >= options.min_bytes && bytes <= options.max_bytes &&
           strstr(trial->label, options.pattern);
}

static void usage_print(void)
{
    world_print("usage: mpiexec -n 2 -bind-to core bench [options] SUITE...\n"
                "  -t SECONDS  time to spend on each case (%g)\n"
                "  -m BYTES    only cases of at least this size; K, M and G multiply\n"
                "  -M BYTES    only cases of at most this size\n"
                "  -c TEXT     only cases whose label contains this\n"
                "  -o FILE     also write rows of table, case, bytes, column and value\n"
                "  -v          alone: name the MPI\n"
                "suites:\n",
                options.seconds);
    for (int i = 0; i < LENGTH(suites); i++)
        world_print("  %-10s  %s\n", suites[i].name, suites[i].summary);
}

static void version_print(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    world_print("%.*s\n", (int)strcspn(version, "\n"), version);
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

static void rows_open(const char *path)
{
    if (world_rank() != 0)
        return;
    options.rows = fopen(path, "w");
    if (!options.rows)
        world_fail("cannot write %s", path);
}

static const struct suite *suite_find(const char *name)
{
    for (int i = 0; i < LENGTH(suites); i++)
        if (strcmp(suites[i].name, name) == 0)
            return &suites[i];
    return NULL;
}

static bool suites_valid(int count, char *const names[])
{
    for (int i = 0; i < count; i++) {
        const struct suite *suite = suite_find(names[i]);
        if (!suite)
            world_print("there is no suite \"%s\"\n", names[i]);
        else if (!suite->any_ranks && world_size() != 2)
            world_print("suite %s needs 2 ranks, not %d\n", names[i], world_size());
        else
            continue;
        return false;
    }
    return count > 0;
}

static bool options_parse(int argc, char *argv[])
{
    opterr = world_rank() == 0;
    for (int option; (option = getopt(argc, argv, "t:m:M:c:o:")) != -1;) {
        if (option == 't')
            options.seconds = number_parse(option, optarg);
        else if (option == 'm')
            options.min_bytes = (MPI_Count)number_parse(option, optarg);
        else if (option == 'M')
            options.max_bytes = (MPI_Count)number_parse(option, optarg);
        else if (option == 'c')
            options.pattern = optarg;
        else if (option == 'o')
            rows_open(optarg);
        else
            return false;
    }
    return suites_valid(argc - optind, argv + optind);
}

int main(int argc, char *argv[])
{
    MPI_Init(&argc, &argv);
    peer = world_rank() ^ 1;
    if (argc == 2 && strcmp(argv[1], "-v") == 0) {
        version_print();
        return MPI_Finalize();
    }
    const bool valid = options_parse(argc, argv);
    if (!valid)
        usage_print();
    for (int i = optind; valid && i < argc; i++)
        suite_find(argv[i])->run();

    if (options.rows && fclose(options.rows) != 0)
        world_fail("cannot finish writing the rows");
    if (engine != MPI_COMM_NULL)
        MPI_Comm_free(&engine);
    /* Without a pause MPICH 4.0 can hang in MPI_Finalize over TCP (pmodels/mpich PR 6596). */
    MPI_Barrier(MPI_COMM_WORLD);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    MPI_Finalize();
    return valid ? EXIT_SUCCESS : EXIT_FAILURE;
}
