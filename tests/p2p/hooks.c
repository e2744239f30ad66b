/* A host-route result never depends on what the receive hook sees, or on the sender's help. Two
 * ranks. */
#include "support.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mount.h>
#include <sys/uio.h>
#include <unistd.h>

enum { COUNT = 1000003, BYTES = COUNT * ITEM_BYTES };

/* Collective. */
static bool reads_or_skips(void)
{
    if (!host_reads_senders()) {
        harness_skip("this MPI does not read a sender's memory here");
        return false;
    }
    return true;
}

static char *area;

#pragma GCC visibility push(default)
int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    area = buf;
    return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}
#pragma GCC visibility pop

/* As the host would, from a copy of the message in this process, and in two blocks. */
static ssize_t read_into_area(const uint64_t *message, int64_t offset, int64_t bytes)
{
    char *from = (char *)(uintptr_t)message + offset;
    const struct iovec remote[] = {{from, (size_t)bytes / 3},
                                   {from + bytes / 3, (size_t)(bytes - bytes / 3)}};
    return process_vm_readv(getpid(), &(struct iovec){area + offset, (size_t)bytes}, 1, remote, 2,
                            0);
}

/* Pieces split elements, overlap and come in any order. The host then delivers all of it again. */
static void a_message_may_come_partly_through_the_hook(void)
{
    MPI_Comm comm = harness_comm();
    const bool may_read = host_reads_senders();
    uint64_t *sent = items_new(COUNT, sent_by(harness.rank));
    uint64_t *coming = items_new(COUNT, sent_by(next_rank()));
    uint64_t *held = items_new(COUNT, 1);
    struct rng rng = rng_stream((uint64_t)harness.rank);
    for (uint64_t round = 1; round <= 8; round++) {
        const int64_t before = harness_stat("host_streamed_bytes");
        Accrue_Request request;
        EXPECT_OK(
            MPIX_Irecv_accumulate(held, COUNT, ITEM, MPI_SUM, next_rank(), 0, comm, &request));
        for (int64_t i = 0, end = 0; i < 1 << round && may_read; i++) {
            const int64_t bytes = rng_between(&rng, 1, BYTES >> round);
            const bool adjoins = rng_one_in(&rng, 2) && end + bytes <= BYTES;
            const int64_t offset = adjoins ? end : rng_between(&rng, 0, BYTES - bytes);
            EXPECT_EQ(read_into_area(coming, offset, bytes), bytes);
            end = offset + bytes;
        }
        harness_barrier();
        MPI_Send(sent, COUNT, ITEM, next_rank(), 0, comm);
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
        EXPECT_ITEMS(held, COUNT, 1 + round * sent_by(next_rank()));
        EXPECT(!may_read || harness_stat("host_streamed_bytes") > before);
    }
    free(sent);
    free(coming);
    free(held);
}

static void other_reads_are_left_alone(void)
{
    if (!reads_or_skips())
        return;
    uint64_t *held = items_new(COUNT, 1), *copy = items_new(COUNT, 0);
    Accrue_Request request;
    EXPECT_OK(MPIX_Irecv_accumulate(held, COUNT, ITEM, MPI_SUM, next_rank(), 0, harness_comm(),
                                    &request));
    const struct iovec local = {copy, BYTES}, remote = {held, BYTES}, nowhere = {NULL, BYTES};
    errno = EDOM;
    EXPECT_EQ(process_vm_readv(getpid(), &local, 1, &remote, 1, 0), BYTES);
    EXPECT_EQ(errno, EDOM);
    EXPECT_ITEMS(copy, COUNT, 1);
    EXPECT(process_vm_readv(getpid(), &local, 1, &nowhere, 1, 0) == -1 && errno == EFAULT);
    EXPECT(process_vm_readv(getpid(), &local, 1, &remote, 1, 1) == -1 && errno == EINVAL);
    /* A read for the receive fails as the kernel's does, and changes nothing. */
    EXPECT(read_into_area(NULL, 0, BYTES) == -1 && errno == EFAULT);
    harness_barrier();
    MPI_Send(copy, COUNT, ITEM, next_rank(), 0, harness_comm());
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT_ITEMS(held, COUNT, 2);
    free(held);
    free(copy);
}

static void exchanging_ranks_push(void)
{
    if (!reads_or_skips())
        return;
    const int64_t before = harness_stat("host_pushed_bytes");
    for (int i = 0; i < 10; i++)
        ring_exchange(harness_comm(), COUNT);
    EXPECT(harness_stat("host_pushed_bytes") > before);
}

/* What was copied ahead for a receiver that did not take it must not stand in for the next send. */
static void a_buffer_that_was_offered_may_change(void)
{
    MPI_Comm comm = harness_comm();
    uint64_t *items = items_new(COUNT, 0);
    ring_exchange(comm, COUNT);
    if (harness.rank == 0) {
        items_fill(items, COUNT, 3);
        EXPECT_OK(MPIX_Send_accumulate(items, COUNT, ITEM, 1, 0, comm));
        items_fill(items, COUNT, 50);
        MPI_Send(items, COUNT, ITEM, 1, 0, comm);
    } else {
        MPI_Recv(items, COUNT, ITEM, 0, 0, comm, MPI_STATUS_IGNORE);
        EXPECT_OK(MPIX_Recv_accumulate(items, COUNT, ITEM, MPI_SUM, 0, 0, comm, MPI_STATUS_IGNORE));
        EXPECT_ITEMS(items, COUNT, 53);
    }
    free(items);
}

static atomic_bool was_signalled;

static void on_signal(int number)
{
    was_signalled = number;
}

/* The sender calls nothing until the receiver says, by a signal, that it has finished. */
static void a_sender_that_computes_delays_nothing(void)
{
    MPI_Comm comm = harness_comm();
    if (!reads_or_skips())
        return;
    const pid_t sender = process_of(0);
    uint64_t *items = items_new(COUNT, 1);
    signal(SIGRTMIN, on_signal);
    ring_exchange(comm, COUNT);
    for (int is_plain = 0; is_plain < 2; is_plain++) {
        MPI_Request plain = MPI_REQUEST_NULL;
        Accrue_Request request = ACCRUE_REQUEST_NULL;
        harness_barrier();
        if (harness.rank == 1) {
            EXPECT_OK(
                MPIX_Recv_accumulate(items, COUNT, ITEM, MPI_SUM, 0, 0, comm, MPI_STATUS_IGNORE));
            EXPECT_ITEMS(items, COUNT, 2 + (uint64_t)is_plain);
            kill(sender, SIGRTMIN);
            continue;
        }
        EXPECT_OK(is_plain ? MPI_Isend(items, COUNT, ITEM, 1, 0, comm, &plain)
                           : MPIX_Isend_accumulate(items, COUNT, ITEM, 1, 0, comm, &request));
        while (!atomic_exchange(&was_signalled, false))
            harness_sleep(0.001);
        MPI_Wait(&plain, MPI_STATUS_IGNORE);
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    }
    free(items);
}

static pid_t to_stop;
static int64_t items_before_stop;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void add_and_stop(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((uint64_t *)inout)[i] += ((const uint64_t *)in)[i];
    if (items_before_stop > 0 && (items_before_stop -= *count) <= 0)
        kill(to_stop, SIGSTOP);
}

static void a_sender_may_stop_in_mid_message(void)
{
    MPI_Comm comm = harness_comm();
    if (!reads_or_skips())
        return;
    MPI_Op op;
    MPI_Op_create(add_and_stop, 1, &op);
    to_stop = process_of(0);
    items_before_stop = COUNT / 10;
    uint64_t *items = items_new(COUNT, 1);
    ring_exchange(comm, COUNT);
    if (harness.rank == 0) {
        EXPECT_OK(MPIX_Send_accumulate(items, COUNT, ITEM, 1, 0, comm));
    } else {
        const int64_t staged = harness_stat("host_staged_bytes");
        EXPECT_OK(MPIX_Recv_accumulate(items, COUNT, ITEM, op, 0, 0, comm, MPI_STATUS_IGNORE));
        kill(to_stop, SIGCONT);
        EXPECT_ITEMS(items, COUNT, 2);
        EXPECT_EQ(harness_stat("host_staged_bytes"), staged);
    }
    MPI_Op_free(&op);
    free(items);
}

/* The host has made its own connections by then, some of them through /proc. */
static void without_proc_a_receiver_reads_for_itself(void)
{
    MPI_Comm comm = harness_comm();
    uint64_t *items = items_new(COUNT, 1);
    MPI_Sendrecv_replace(items, COUNT, ITEM, next_rank(), 0, next_rank(), 0, comm,
                         MPI_STATUS_IGNORE);
    free(items);
    if (!reads_or_skips())
        return;
    int is_hidden = unshare(CLONE_NEWNS) == 0 &&
                    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                    mount("none", "/proc", "tmpfs", 0, NULL) == 0;
    if (!is_hidden)
        harness_skip("cannot make a mount namespace");
    ring_exchange(comm, 100000);
    ring_exchange(comm, 100000);
    EXPECT_EQ(harness_stat("host_streamed_messages"), 2);
    if (is_hidden) {
        EXPECT_EQ(harness_stat("host_pushed_messages"), 0);
        umount("/proc");
    }
}

HARNESS_MAIN(
    "2 host, 2 host no-reads, 2 host multiple only=a_message_may_come_partly_through_the_hook, "
    "2 host multiple only=exchanging_ranks_push, "
    "2 host only=without_proc_a_receiver_reads_for_itself",
    TEST(a_message_may_come_partly_through_the_hook), TEST(other_reads_are_left_alone),
    TEST(exchanging_ranks_push), TEST(a_buffer_that_was_offered_may_change),
    TEST(a_sender_that_computes_delays_nothing), TEST(a_sender_may_stop_in_mid_message),
    LONE_TEST(without_proc_a_receiver_reads_for_itself))
