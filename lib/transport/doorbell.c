/* A doorbell wakes the helper thread of another process on this node. */
#include "transport/doorbell.h"

#include "transport/transport.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

uint64_t doorbell_key;
static int bell = -1;

static struct sockaddr_un address_of(uint64_t process)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "accrue-%" PRIx64, process);
    return address;
}

/* Anyone may write to a socket in that namespace. The kernel drops what does not start with the
   key, before it can wake anybody. */
static bool admit_only_key(void)
{
    uint32_t halves[2];
    memcpy(halves, &doorbell_key, sizeof halves);
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(halves[0]), 0, 3),
                                 BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof halves[0]),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(halves[1]), 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, sizeof halves),
                                 BPF_STMT(BPF_RET | BPF_K, 0)};
    const struct sock_fprog filter = {.len = sizeof code / sizeof code[0], .filter = code};
    return setsockopt(bell, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0;
}

int doorbell_open(int watch_fd)
{
    const struct sockaddr_un address = address_of(this_process);
    struct epoll_event event = {.events = EPOLLIN};
    bell = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (bell >= 0 && getentropy(&doorbell_key, sizeof doorbell_key) == 0 && admit_only_key() &&
        bind(bell, (const struct sockaddr *)&address, sizeof address) == 0 &&
        epoll_ctl(watch_fd, EPOLL_CTL_ADD, bell, &event) == 0)
        return MPI_SUCCESS;
    const int code =
        error_set(MPI_ERR_OTHER, "cannot open the helper thread's socket: %s", strerror(errno));
    doorbell_close();
    return code;
}

void doorbell_close(void)
{
    if (bell >= 0)
        close(bell);
    bell = -1;
}

bool doorbell_reaches(uint64_t process)
{
    const struct sockaddr_un address = address_of(process);
    const int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    const bool reached = connect(probe, (const struct sockaddr *)&address, sizeof address) == 0;
    close(probe);
    return reached;
}

/* It may block on a full socket, but briefly: helpers answer without taking the lock. */
void doorbell_ring(uint64_t process, uint64_t key)
{
    const struct sockaddr_un address = address_of(process);
    ssize_t sent;
    do
        sent = sendto(bell, &key, sizeof key, MSG_NOSIGNAL, (const struct sockaddr *)&address,
                      sizeof address);
    while (sent < 0 && errno == EINTR);
}

void doorbell_answer(void)
{
    char ring;
    (void)recv(bell, &ring, 1, MSG_DONTWAIT);
}
