/* This thread's error text. */
#include "util/error.h"

#include "util/base.h"

#include <accrue.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_TEXT_MAX];

const char *Accrue_Last_error(void)
{
    return last_error;
}

OUT_OF_LINE void error_describe(const char *format, ...)
{
    char text[ERROR_TEXT_MAX]; /* an argument may be last_error itself */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, sizeof text);
}

OUT_OF_LINE int error_describe_mpi(int code, const char *call)
{
    int class = MPI_ERR_OTHER;
    int length = 0;
    char text[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_class(code, &class);
    MPI_Error_string(code, text, &length);
    error_describe("%.*s failed: %s", (int)strcspn(call, "("), call, text);
    return class;
}

int error_name_call(const char *call, int code)
{
    if (code != MPI_SUCCESS)
        error_describe("%s: %s", call, last_error);
    return code;
}

OUT_OF_LINE void rank_refuse(int rank, int size, const char *name, int index, const char *group)
{
    char subscript[16] = "";
    if (index >= 0)
        (void)snprintf(subscript, sizeof subscript, "[%d]", index);
    error_describe("%s%s is %d, but the %s has ranks 0 to %d", name, subscript, rank, group,
                   size - 1);
}

void error_warn(const char *format, ...)
{
    char text[2 * ERROR_TEXT_MAX]; /* one write, so that ranks do not interleave */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "accrue: %s\n", text);
}
