/* Turns the words of a job into the environment that MPI, UCX and Accrue read. */
#include "internal.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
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
        {"tcp", ROUTE_TCP, 1, {NULL}},
        {"mpi", ROUTE_TCP, 1, {"TEST_NETWORK=mpi"}},
        {"nodes", ROUTE_NODES, 2, {NULL}},
        {"mpi-nodes", ROUTE_NODES, 2, {"TEST_NETWORK=mpi"}},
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

/* As a container's filter does. MPICH 5 alone does not look whether it may, and has to be told. */
static void forbid_cross_memory_attach(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {LENGTH_OF(code), code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        perror("seccomp");
        exit(EXIT_FAILURE);
    }
    set_variable("MPIR_CVAR_CH4_CMA_ENABLE=0");
}

static bool has_windows;

void job_choose_network(void)
{
    if (harness.route != ROUTE_TCP && harness.route != ROUTE_NODES)
        return;
#ifdef HAVE_UCX
    const char *network = getenv("TEST_NETWORK");
    harness.carried = network && strcmp(network, "mpi") == 0;
#else
    harness.carried = true;
#endif
    const char *choice = harness.carried ? "shm+mpi" : "shm+ucx";
    setenv("ACCRUE_TRANSPORT", choice + (harness.route == ROUTE_TCP ? strlen("shm+") : 0), 0);
    if (harness.carried && has_windows)
        harness.thread_level = MPI_THREAD_MULTIPLE;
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
    else if (strcmp(word, "windows") == 0)
        has_windows = true;
    else if (strcmp(word, "no-reads") == 0)
        forbid_cross_memory_attach();
    else if (strcmp(word, "large") == 0)
        harness.large = true;
    else
        return set_route(word) || set_thread_level(word) || set_variable(word);
    return true;
}
