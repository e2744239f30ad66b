/* Turns the words of a job into the environment that MPI, UCX and Accrue read. */
#include "internal.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct harness harness = {.nodes = 1, .thread_level = MPI_THREAD_SINGLE};

static bool set_variable(const char *word)
{
    const char *equals = strchr(word, '=');
    if (!equals)
        return false;
    char name[128];
    snprintf(name, sizeof name, "%.*s", (int)(equals - word), word);
    return setenv(name, equals + 1, 1) == 0;
}

static bool set_route(const char *word)
{
    static const struct {
        const char *word;
        enum route route;
        int nodes;
        const char *variables[2];
    } routes[] = {
        {"host", ROUTE_HOST, 1, {NULL}},
        {"streamed", ROUTE_STREAMED, 1, {"ACCRUE_STREAM_MIN=1"}},
        {"staged", ROUTE_STAGED, 1, {"ACCRUE_STREAMING=off"}},
        {"shm", ROUTE_SHM, 1, {NULL}},
        {"tcp", ROUTE_TCP, 1, {"ACCRUE_TRANSPORT=ucx"}},
        {"nodes", ROUTE_NODES, 2, {NULL}},
        {"four-nodes", ROUTE_NODES, 4, {NULL}},
    };
    for (int i = 0; i < LENGTH_OF(routes); i++) {
        if (strcmp(word, routes[i].word) != 0)
            continue;
        harness.route = routes[i].route;
        harness.engine = harness.route >= ROUTE_SHM;
        harness.nodes = routes[i].nodes;
        for (int k = 0; k < LENGTH_OF(routes[i].variables) && routes[i].variables[k]; k++)
            set_variable(routes[i].variables[k]);
        return true;
    }
    return false;
}

static bool set_thread_level(const char *word)
{
    static const struct {
        const char *word;
        int level;
    } levels[] = {{"funneled", MPI_THREAD_FUNNELED},
                  {"serialized", MPI_THREAD_SERIALIZED},
                  {"multiple", MPI_THREAD_MULTIPLE}};
    for (int i = 0; i < LENGTH_OF(levels); i++) {
        if (strcmp(word, levels[i].word) == 0) {
            harness.thread_level = levels[i].level;
            return true;
        }
    }
    return false;
}

/* The chunk size is odd, so that packets split elements of every type. */
static void set_tiny(void)
{
    harness.tiny = true;
    set_variable("ACCRUE_BUFFER=4K");
    set_variable("ACCRUE_EAGER_LIMIT=600");
    set_variable("ACCRUE_CHUNK_SIZE=251");
    set_variable("ACCRUE_INBOX_SIZE=16K");
    set_variable("ACCRUE_DIRECT_MIN=64");
}

void job_load_chaos(char *const argv[])
{
    bool is_asked = false;
    for (char *const *word = argv; *word; word++)
        is_asked |= strcmp(*word, "chaos") == 0;
    if (!is_asked || dlopen(CHAOS_LIBRARY, RTLD_LAZY | RTLD_NOLOAD))
        return;
    setenv("LD_PRELOAD", CHAOS_LIBRARY, 1);
    if (access(CHAOS_LIBRARY, R_OK) == 0)
        execv("/proc/self/exe", argv);
    perror(CHAOS_LIBRARY);
    exit(EXIT_FAILURE);
}

void job_confine_engine(void)
{
    if (harness.route == ROUTE_TCP || harness.route == ROUTE_NODES)
        setenv("UCX_TLS", "tcp,self", 0);
}

bool job_apply(const char *word)
{
    if (strcmp(word, "tiny") == 0)
        set_tiny();
    else if (strcmp(word, "chaos") == 0)
        harness.chaos = true;
    else if (strcmp(word, "large") == 0)
        harness.large = true;
    else
        return set_route(word) || set_thread_level(word) || set_variable(word);
    return true;
}
