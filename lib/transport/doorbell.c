/* A doorbell wakes the helper thread of another process on this node. */
#include "transport/doorbell.h"

#include "transport/transport.h"
#include "util/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int bell = -1;

static struct sockaddr_un address_of(uint64_t process)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "accrue-%" PRIx64, process);
    return address;
}

int doorbell_open(int watch_fd)
{
    const struct sockaddr_un address = address_of(this_process);
    struct epoll_event event = {.events = EPOLLIN};
    bell = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (bell >= 0 && bind(bell, (const struct sockaddr *)&address, sizeof address) == 0 &&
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
void doorbell_ring(uint64_t process)
{
    const struct sockaddr_un address = address_of(process);
    ssize_t sent;
    do
        sent = sendto(bell, "", 1, MSG_NOSIGNAL, (const struct sockaddr *)&address, sizeof address);
    while (sent < 0 && errno == EINTR);
}

void doorbell_answer(void)
{
    char ring;
    (void)recv(bell, &ring, 1, MSG_DONTWAIT);
}
