/* accrue-info: what this installation runs on, and its settings as the environment leaves them. */
#include "data/reduce.h"
#include "engine/channel.h"
#include "util/settings.h"

#include <accrue.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_UCX
#include <ucp/api/ucp.h>
#endif

static const char USAGE[] =
    "Usage: accrue-info [--job | --version | --help]\n"
    "Prints Accrue's version, the MPI, UCX and instruction set in use, and every setting.\n"
    "Under mpiexec, --job also prints the transports that the engine chooses for those ranks.\n";

/* MPI answers this before MPI_Init, so no launcher is needed. */
static void print_mpi(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "unknown";
    int length = 0;
    (void)MPI_Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    printf("MPI:            ");
    char *rest = NULL;
    for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        if (strcmp(word, "Version:") != 0)
            printf(" %s", word);
    }
    printf(" (MPI %d.%d)\n", MPI_VERSION, MPI_SUBVERSION);
}

static void print_platform(void)
{
    print_mpi();
#ifdef HAVE_UCX
    printf("UCX:             %s\n", ucp_get_version_string());
#else
    puts("UCX:             none (built --without-ucx)");
#endif
    printf("Instruction set: %s\n", reducer_instruction_set());
}

static void print_settings(void)
{
    for (int i = 0; i < SETTINGS_COUNT; i++) {
        char value[SETTING_TEXT_MAX];
        setting_format(&settings, i, value);
        printf("\n%s=%s\n    %s\n", setting_name(i), value, setting_help(i));
    }
}

/* It depends on where the ranks are, and on the network that the MPI has chosen. */
static int print_job(void)
{
    static const char *const names[][2] = {
        [NETWORK_NONE] = {"none, for one rank", "shared memory"},
        [NETWORK_UCX] = {"UCX", "shared memory inside a node, UCX between nodes"},
        [NETWORK_MPI] = {"the host MPI",
                         "shared memory inside a node, the host MPI between nodes"}};
    struct channel *channel = NULL;
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int code = channel_open(MPI_COMM_WORLD, MPI_INFO_NULL, false, &channel);
    if (rank == 0 && code != MPI_SUCCESS) {
        (void)fprintf(stderr, "accrue-info: %s\n", Accrue_Last_error());
    } else if (rank == 0) {
        puts("Accrue " ACCRUE_VERSION);
        print_platform();
        printf("Transport:       %s\n",
               names[channel->directory->network][channel->directory->shares_memory]);
        print_settings();
    }
    if (code == MPI_SUCCESS)
        channel_release(channel);
    MPI_Finalize();
    return code == MPI_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char *argv[])
{
    const bool version_only = argc == 2 && strcmp(argv[1], "--version") == 0;
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        return fputs(USAGE, stdout) == EOF;
    if (argc == 2 && strcmp(argv[1], "--job") == 0)
        return print_job();
    if (argc > 1 && !version_only) {
        (void)fprintf(stderr, "accrue-info: unexpected argument \"%s\"\n%s", argv[argc - 1], USAGE);
        return 2;
    }
    if (!version_only && settings_load() != MPI_SUCCESS) {
        (void)fprintf(stderr, "accrue-info: %s\n", Accrue_Last_error());
        return EXIT_FAILURE;
    }
    puts("Accrue " ACCRUE_VERSION);
    if (!version_only) {
        print_platform();
        puts("Transport:       chosen for each job; see mpiexec accrue-info --job");
        print_settings();
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
