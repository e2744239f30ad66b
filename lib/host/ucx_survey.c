/* Makes UCX contexts, and finds out what they have. */
#include "host/ucx_survey.h"

#include "util/base.h"
#include "util/float_mode.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>
#include <unistd.h>

/* A message longer than a segment is assembled and copied before its callback runs. TCP's segments
   are raised to hold a whole packet; on other networks packets shrink to fit. */
#define TCP_SEGMENT "257k"

int error_from_ucx(ucs_status_t status, const char *call)
{
    if (status == UCS_OK)
        return MPI_SUCCESS;
    return error_set(status == UCS_ERR_NO_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_OTHER,
                     "%.*s failed: %s", (int)strcspn(call, "("), call, ucs_status_string(status));
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* UCX aborts or hangs if it runs out of descriptors, address space or threads while it starts. */
static int check_headroom(void)
{
    enum { DESCRIPTORS = 64, ADDRESS_SPACE = 64 * MIB };
    int descriptors[DESCRIPTORS], count = 0;
    while (count < DESCRIPTORS && (descriptors[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        close(descriptors[i]);
    if (count < DESCRIPTORS)
        return error_set(MPI_ERR_OTHER, "UCX needs %d free file descriptors, and %d are left",
                         DESCRIPTORS, count);
    void *space = mmap(NULL, ADDRESS_SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED)
        return error_set(MPI_ERR_NO_MEM, "UCX needs %d MiB of free address space",
                         ADDRESS_SPACE / MIB);
    munmap(space, ADDRESS_SPACE);
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, do_nothing, NULL);
    if (error != 0)
        return error_set(MPI_ERR_OTHER, "UCX cannot start its thread: %s", strerror(error));
    pthread_join(thread, NULL);
    return MPI_SUCCESS;
}

static void on_open_mpi_unmap(void *address, size_t length, void *unused, bool from_allocator)
{
    (void)unused, (void)from_allocator;
    ucm_vm_munmap(address, length);
}

/* Open MPI tells UCX to rely on it for news of munmap, and stops giving that news when it closes
   its own UCX components. A registration cache would then keep stale pages. */
static void follow_open_mpi_unmaps(void)
{
    typedef int register_function(__typeof__(on_open_mpi_unmap) *callback, void *argument);
    register_function *register_release =
        (register_function *)(uintptr_t)dlsym(RTLD_DEFAULT, "opal_mem_hooks_register_release");
    if (register_release)
        (void)register_release(on_open_mpi_unmap, NULL); /* refused where UCX does not rely on it */
}

/* False before UCX 1.12, which takes no transport's settings this way. */
static bool widen_tcp_segments(ucp_config_t *config)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    const bool prefixed = major > 1 || minor >= 17;
    return ucp_config_modify(config, prefixed ? "TCP_RX_SEG_SIZE" : "RX_SEG_SIZE", TCP_SEGMENT) ==
               UCS_OK &&
           ucp_config_modify(config, prefixed ? "TCP_TX_SEG_SIZE" : "TX_SEG_SIZE", TCP_SEGMENT) ==
               UCS_OK;
}

int ucx_context_create(int job_size, bool *widen, ucp_context_h *context)
{
    const ucp_params_t params = {.field_mask =
                                     UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                                 .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
                                 .estimated_num_eps = (size_t)job_size};
    ucp_config_t *config;
    TRY_UCX(ucp_config_read(NULL, NULL, &config));
    if (widen)
        *widen = widen_tcp_segments(config);
    const int code = error_from_ucx(ucp_init(&params, config, context), "ucp_init");
    ucp_config_release(config);
    return code;
}

static bool starts_with_any(const char *text, const char *const prefixes[])
{
    while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes;
}

#define IS_ONE_OF(transport, ...)                                                                  \
    starts_with_any(transport, (const char *const[]){__VA_ARGS__, NULL})

/* UCX lists its transports only as text: "resource 1 : md 1 dev 1 flags -- tcp/lo". One that is not
   known here is taken for a network that registers memory. */
static void context_list_transports(ucp_context_h context, struct ucx_survey *survey)
{
    char *text = NULL;
    size_t length = 0;
    bool has_other_reader = false; /* which UCX would prefer */
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return;
    ucp_context_print_info(context, stream);
    const bool whole = fclose(stream) == 0;
    for (const char *line = text; whole && (line = strstr(line, " resource ")); line++) {
        const char *name = line + strcspn(line, "/\n");
        while (name[-1] != ' ')
            name--;
        if (IS_ONE_OF(name, "tcp/"))
            survey->has_tcp = true;
        else if (IS_ONE_OF(name, "cma/"))
            survey->has_cma = true;
        else if (IS_ONE_OF(name, "posix/", "sysv/"))
            survey->has_shm = true;
        else if (IS_ONE_OF(name, "knem/", "xpmem/"))
            has_other_reader = true;
        else if (!IS_ONE_OF(name, "self/", "cuda_", "rocm_", "gdr_", "ze_"))
            survey->has_rdma = true;
    }
    survey->has_cma &= !has_other_reader;
    free(text);
}

int ucx_survey(struct ucx_survey *survey)
{
    ucp_context_h context;
    struct float_visit visit;
    *survey = (struct ucx_survey){0};
    TRY(check_headroom());
    follow_open_mpi_unmaps();
    float_mode_mask_traps(&visit);
    const int code = ucx_context_create(1, NULL, &context);
    if (code == MPI_SUCCESS) {
        context_list_transports(context, survey);
        ucp_cleanup(context);
    }
    float_mode_leave(&visit);
    return code;
}
