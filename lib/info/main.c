/* accrue-info: what this installation runs on, and its settings as the environment leaves them. */
#include "data/reduce.h"
#include "util/settings.h"

#include <accrue.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_UCX
#include <ucp/api/ucp.h>
#endif

static const char USAGE[] =
    "Usage: accrue-info [--version | --help]\n"
    "Prints Accrue's version, the MPI, UCX and instruction set in use, and every setting.\n";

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
    puts("UCX:             none (built --without-ucx: the engine works only inside a node)");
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

int main(int argc, char *argv[])
{
    const bool version_only = argc == 2 && strcmp(argv[1], "--version") == 0;
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        return fputs(USAGE, stdout) == EOF;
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
        print_settings();
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
