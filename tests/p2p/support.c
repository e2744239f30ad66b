/* What the point-to-point tests share. */
#include "support.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

uint64_t item_value(uint64_t salt, int64_t index)
{
    const uint64_t mixed = ((uint64_t)index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return salt * ((mixed ^ mixed >> 29) | 1);
}

void items_fill(uint64_t *items, int64_t count, uint64_t salt)
{
    for (int64_t i = 0; i < count; i++)
        items[i] = item_value(salt, i);
}

uint64_t *items_new(int64_t count, uint64_t salt)
{
    uint64_t *items = harness_alloc((size_t)count * sizeof *items);
    items_fill(items, count, salt);
    return items;
}

bool items_expect(const uint64_t *items, int64_t first, int64_t end, uint64_t salt,
                  const char *file, int line)
{
    for (int64_t i = first; i < end; i++)
        if (items[i] != item_value(salt, i))
            return harness_fail(file, line,
                                "item %" PRId64 " of %" PRId64 " is %#" PRIx64 ", not %#" PRIx64, i,
                                end, items[i], item_value(salt, i));
    return true;
}

uint64_t sent_by(int rank)
{
    return rng_stream(2 * (uint64_t)rank).state;
}

uint64_t held_by(int rank)
{
    return rng_stream(2 * (uint64_t)rank + 1).state;
}

bool status_expect(const MPI_Status *status, int source, int tag, int64_t items, const char *file,
                   int line)
{
    MPI_Count count = -1;
    int cancelled = 1;
    MPI_Get_elements_x(status, ITEM, &count);
    MPI_Test_cancelled(status, &cancelled);
    return harness_expect_equal(status->MPI_SOURCE, source, "the status's source", file, line) &&
           harness_expect_equal(status->MPI_TAG, tag, "the status's tag", file, line) &&
           harness_expect_equal(count, items, "the status's count", file, line) &&
           harness_expect_equal(cancelled, 0, "the status's cancelled flag", file, line);
}

int next_rank(void)
{
    return (harness.rank + 1) % harness.size;
}

int previous_rank(void)
{
    return (harness.rank + harness.size - 1) % harness.size;
}

int64_t length_at(int index)
{
    static const int64_t usual[LENGTHS] = {0,    1,    3,     5,     127,   1023,
                                           1024, 2049, 32767, 32768, 32769, 300007};
    static const int64_t tiny[LENGTHS] = {0, 1, 3, 8, 31, 32, 74, 75, 76, 511, 513, 5003};
    return harness.tiny ? tiny[index] : usual[index];
}

int64_t long_length(void)
{
    return length_at(LENGTHS - 1);
}

void ring_exchange(MPI_Comm comm, int64_t count)
{
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    const int source = (rank + size - 1) % size;
    uint64_t *sent = items_new(count, sent_by(rank));
    uint64_t *held = items_new(count, held_by(rank));
    MPI_Status status;
    if (EXPECT_OK(MPIX_Sendrecv_accumulate(sent, count, ITEM, (rank + 1) % size, 5, held, count,
                                           ITEM, MPI_SUM, source, 5, comm, &status)))
        EXPECT_STATUS(&status, source, 5, count);
    EXPECT_ITEMS(held, count, held_by(rank) + sent_by(source));
    EXPECT_ITEMS(sent, count, sent_by(rank));
    free(sent);
    free(held);
}

static atomic_int_fast64_t twist_items, twist_calls;
static _Thread_local int64_t twist_calls_here;

uint64_t twisted(uint64_t incoming, uint64_t held)
{
    return 3 * incoming - held;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void twist(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int bytes = 0;
    MPI_Type_size(*type, &bytes);
    const int64_t items = (int64_t)*count * (bytes / ITEM_BYTES);
    const uint64_t *incoming = in;
    uint64_t *held = inout;
    for (int64_t i = 0; i < items; i++)
        held[i] = twisted(incoming[i], held[i]);
    twist_items += items;
    twist_calls++;
    twist_calls_here++;
}

MPI_Op twist_create(void)
{
    MPI_Op op = MPI_OP_NULL;
    MPI_Op_create(twist, 0, &op);
    return op;
}

struct twist_usage twist_usage(void)
{
    return (struct twist_usage){twist_items, twist_calls_here, twist_calls};
}

static atomic_int tagged_sends;

/* UCX's own prototype, with its structures left opaque. Only a host MPI sends tagged messages. */
typedef void *tag_send(void *endpoint, const void *buffer, size_t count, uint64_t tag,
                       const void *parameters);
__attribute__((visibility("default"))) tag_send ucp_tag_send_nbx;

void *ucp_tag_send_nbx(void *endpoint, const void *buffer, size_t count, uint64_t tag,
                       const void *parameters)
{
    static _Thread_local tag_send *send;
    if (!send)
        *(void **)&send = dlsym(RTLD_NEXT, "ucp_tag_send_nbx");
    tagged_sends++;
    return send(endpoint, buffer, count, tag, parameters);
}

static bool host_runs_on_ucx(void)
{
    char message[4 * KIB] = {0};
    const int before = tagged_sends;
    MPI_Sendrecv_replace(message, sizeof message, MPI_BYTE, next_rank(), 0, previous_rank(), 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int through_ucx = tagged_sends > before;
    MPI_Sendrecv_replace(&through_ucx, 1, MPI_INT, next_rank(), 0, previous_rank(), 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return through_ucx;
}

bool host_shares_ucx(void)
{
#ifdef HAVE_UCX
    return host_runs_on_ucx();
#else
    return false;
#endif
}

pid_t process_of(int rank)
{
    int *processes = harness_alloc((size_t)harness.size * sizeof *processes);
    MPI_Allgather(&(int){getpid()}, 1, MPI_INT, processes, 1, MPI_INT, MPI_COMM_WORLD);
    const pid_t process = processes[rank];
    free(processes);
    return process;
}

/* Every MPI tested does so wherever it may, but for MPICH 3's own device. */
bool host_reads_senders(void)
{
    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    char byte;
    struct iovec theirs = {library, 1};
    MPI_Get_library_version(library, &(int){0});
    MPI_Sendrecv_replace(&theirs, sizeof theirs, MPI_BYTE, next_rank(), 0, previous_rank(), 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const bool may = process_vm_readv(process_of(previous_rank()), &(struct iovec){&byte, 1}, 1,
                                      &theirs, 1, 0) == 1;
    const bool is_on_tcp = host_runs_on_ucx() && getenv("UCX_TLS");
    return may && !is_on_tcp && !strstr(library, "ch3:");
}

static FILE *captured;
static int real_stderr;

void capture_begin(void)
{
    captured = tmpfile();
    real_stderr = dup(STDERR_FILENO);
    if (!captured || real_stderr < 0 || dup2(fileno(captured), STDERR_FILENO) < 0) {
        FAIL("cannot capture stderr");
        abort();
    }
}

const char *capture_end(void)
{
    static char text[16 * KIB];
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    rewind(captured);
    text[fread(text, 1, sizeof text - 1, captured)] = '\0';
    fclose(captured);
    fputs(text, stderr);
    return text;
}

int count_occurrences(const char *text, const char *part)
{
    int count = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part))
        count++;
    return count;
}

int engine_comm_with(const char *key, const char *value, MPI_Comm *comm)
{
    MPI_Comm parent = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    const int code = Accrue_Comm_dup(parent, info, comm);
    MPI_Info_free(&info);
    MPI_Comm_free(&parent);
    return code;
}
