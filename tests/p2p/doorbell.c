/* Only the job can wake a rank's helper thread. Each rank tries its own socket, without the key. */
#include "support.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static bool find_own_doorbell(struct sockaddr_un *address)
{
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        socklen_t length = sizeof *address;
        *address = (struct sockaddr_un){0};
        if (getsockname(descriptor, (struct sockaddr *)address, &length) == 0 &&
            address->sun_family == AF_UNIX && strncmp(address->sun_path + 1, "accrue-", 7) == 0)
            return true;
    }
    return false;
}

static void a_stranger_cannot_ring(void)
{
    struct sockaddr_un address;
    ring_exchange(harness_comm(), 1);
    if (!EXPECT(find_own_doorbell(&address)))
        return;
    harness_sleep(0.1);
    const int64_t wakeups = harness_stat("helper_wakeups");
    const int stranger = socket(AF_UNIX, SOCK_DGRAM, 0);
    struct rng rng = rng_stream(0);
    for (size_t i = 0; i < 100; i++) {
        char noise[16];
        rng_fill(&rng, noise, sizeof noise);
        sendto(stranger, noise, i % sizeof noise, MSG_DONTWAIT, (const struct sockaddr *)&address,
               sizeof address);
        harness_sleep(0.001);
    }
    close(stranger);
    EXPECT_BETWEEN(harness_stat("helper_wakeups") - wakeups, 0, 3);
}

HARNESS_MAIN("2 shm", TEST(a_stranger_cannot_ring))
