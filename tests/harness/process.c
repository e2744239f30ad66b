/* Waiting, memory and options. */
#include "harness.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int64_t resident_at_mark;

void harness_barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

void harness_sleep(double seconds)
{
    struct timespec left = {.tv_sec = (time_t)seconds};
    left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

void *harness_alloc(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory) {
        FAIL("no memory for %zu bytes", bytes);
        abort();
    }
    return memory;
}

int64_t harness_option(const char *name, int64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoll(text, NULL, 0) : otherwise;
}

static int64_t status_bytes(const char *field)
{
    int64_t kibibytes = -1;
    FILE *status = fopen("/proc/self/status", "r");
    if (status) {
        char line[256];
        while (fgets(line, sizeof line, status))
            if (strncmp(line, field, strlen(field)) == 0)
                kibibytes = strtoll(line + strlen(field), NULL, 10);
        fclose(status);
    }
    EXPECT(kibibytes >= 0);
    return kibibytes * 1024;
}

int64_t harness_resident_bytes(void)
{
    return status_bytes("VmRSS:");
}

int64_t harness_address_space(void)
{
    return status_bytes("VmSize:");
}

void harness_peak_mark(void)
{
    /* Writing 5 lowers the kernel's high-water mark to the present size. */
    FILE *control = fopen("/proc/self/clear_refs", "w");
    EXPECT(control);
    if (control) {
        fputs("5", control);
        EXPECT(fclose(control) == 0);
    }
    resident_at_mark = harness_resident_bytes();
}

int64_t harness_peak_growth(void)
{
    const int64_t growth = status_bytes("VmHWM:") - resident_at_mark;
    return growth > 0 ? growth : 0;
}
