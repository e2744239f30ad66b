/* This thread's error text, and its way to MPI's error handlers. */
#include "util/error.h"

#include "util/base.h"
#include "util/lifetime.h"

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

/* Consumes the handle. */
static bool handler_is_fatal(MPI_Errhandler handler)
{
    bool fatal = handler == MPI_ERRORS_ARE_FATAL;
#if MPI_VERSION >= 4
    fatal = fatal || handler == MPI_ERRORS_ABORT;
#endif
    MPI_Errhandler_free(&handler);
    return fatal;
}

bool error_is_fatal(MPI_Comm comm)
{
    MPI_Errhandler handler;
    return MPI_Comm_get_errhandler(comm, &handler) == MPI_SUCCESS && handler_is_fatal(handler);
}

/* A handler gets only the class, so a fatal one would end the job with the cause untold. */
OUT_OF_LINE int error_raise(MPI_Comm comm, const char *call, int code)
{
    if (error_name_call(call, code) == MPI_SUCCESS || !lifetime_mpi_is_running())
        return code;
    if (comm == MPI_COMM_NULL)
        comm = MPI_COMM_WORLD;
    if (error_is_fatal(comm))
        error_warn("%s", last_error);
    MPI_Comm_call_errhandler(comm, code);
    return code;
}

int error_raise_win(MPI_Win win, const char *call, int code)
{
    if (win == MPI_WIN_NULL)
        return error_raise(MPI_COMM_NULL, call, code);
    if (error_name_call(call, code) == MPI_SUCCESS || !lifetime_mpi_is_running())
        return code;
    MPI_Errhandler handler;
    if (MPI_Win_get_errhandler(win, &handler) == MPI_SUCCESS && handler_is_fatal(handler))
        error_warn("%s", last_error);
    MPI_Win_call_errhandler(win, code);
    return code;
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
