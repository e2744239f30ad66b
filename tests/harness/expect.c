/* The checks, and this rank's verdict on the running test. */
#include "internal.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FAILURES_SHOWN = 5 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct verdict verdict;
static const char *test_name;
static char note[256];

/* Ready beforehand, as a signal handler may not format. */
static char time_out_line[512];

static void prepare_time_out(void)
{
    snprintf(time_out_line, sizeof time_out_line,
             "FAILED on rank %d: %s timed out (TEST_SEED=%" PRIu64 ") %s\n", harness.rank,
             test_name, harness.seed, note);
}

static void time_out(int number)
{
    if (write(STDERR_FILENO, time_out_line, strlen(time_out_line)) > 0)
        sleep(1); /* so that the other ranks say where they are, too */
    _exit(128 + number);
}

void harness_restart_clock(void)
{
    const int64_t usual = harness.large || harness.sanitized ? 300 : 60;
    signal(SIGALRM, time_out);
    alarm((unsigned)harness_option("TEST_TIMEOUT", usual));
}

void verdict_begin(const char *test)
{
    test_name = test;
    verdict = (struct verdict){0};
    note[0] = '\0';
    prepare_time_out();
    harness_restart_clock();
}

const struct verdict *verdict_end(void)
{
    return &verdict;
}

void harness_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&mutex);
    vsnprintf(note, sizeof note, format, arguments);
    prepare_time_out();
    pthread_mutex_unlock(&mutex);
    va_end(arguments);
}

bool harness_failed(void)
{
    pthread_mutex_lock(&mutex);
    const bool failed = verdict.failures > 0;
    pthread_mutex_unlock(&mutex);
    return failed;
}

bool harness_fail(const char *file, int line, const char *format, ...)
{
    char text[sizeof verdict.text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&mutex);
    if (verdict.failures == 0) {
        verdict.line = line;
        snprintf(verdict.file, sizeof verdict.file, "%s", file);
        memcpy(verdict.text, text, sizeof text);
    }
    if (verdict.failures++ < FAILURES_SHOWN)
        fprintf(stderr, "FAILED on rank %d: %s, %s:%d: %s (TEST_SEED=%" PRIu64 ") %s\n",
                harness.rank, test_name, file, line, text, harness.seed, note);
    pthread_mutex_unlock(&mutex);
    return false;
}

bool harness_expect(bool held, const char *what, const char *file, int line)
{
    return held || harness_fail(file, line, "%s is false", what);
}

bool harness_expect_equal(int64_t actual, int64_t expected, const char *what, const char *file,
                          int line)
{
    return actual == expected ||
           harness_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
}

bool harness_expect_range(int64_t actual, int64_t least, int64_t most, const char *what,
                          const char *file, int line)
{
    return (actual >= least && actual <= most) ||
           harness_fail(file, line, "%s is %" PRId64 ", not from %" PRId64 " to %" PRId64, what,
                        actual, least, most);
}

bool harness_expect_bytes(const void *actual, const void *expected, size_t bytes, const char *what,
                          const char *file, int line)
{
    if (bytes == 0 || memcmp(actual, expected, bytes) == 0)
        return true;
    const unsigned char *got = actual;
    const unsigned char *wanted = expected;
    size_t at = 0;
    while (at < bytes - 1 && got[at] == wanted[at])
        at++;
    return harness_fail(file, line, "byte %zu of %zu in %s is 0x%02x, not 0x%02x", at, bytes, what,
                        got[at], wanted[at]);
}
