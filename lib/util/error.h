/* Errors: described once where they are diagnosed, raised once where the public call returns. */
#ifndef ACCRUE_UTIL_ERROR_H
#define ACCRUE_UTIL_ERROR_H

#include <mpi.h>
#include <stdbool.h>

enum { ERROR_TEXT_MAX = 512 };

/* Returns from the caller if `call` gives an error. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const int try_code = (call);                                                               \
        if (__builtin_expect(try_code != MPI_SUCCESS, 0))                                          \
            return try_code;                                                                       \
    } while (0)

/* Describes the failure of an MPI call, and gives its class. */
#define CHECK_MPI(call) error_from_mpi((call), #call)
#define TRY_MPI(call) TRY(CHECK_MPI(call))

/* Records this thread's error text and gives `class`. Name the argument and its value. */
#define error_set(class, ...) (error_describe(__VA_ARGS__), (class))
#define error_no_memory(what) error_set(MPI_ERR_NO_MEM, "no memory for %s", (what))

void error_describe(const char *format, ...) __attribute__((format(printf, 1, 2), cold));
int error_describe_mpi(int code, const char *call) __attribute__((cold));

static inline int error_from_mpi(int code, const char *call)
{
    if (code == MPI_SUCCESS)
        return MPI_SUCCESS;
    const int class = error_describe_mpi(code, call);
    return class == MPI_SUCCESS ? MPI_ERR_OTHER : class;
}

/* Puts the public call's name in front of the text, and returns `code`. */
int error_name_call(const char *call, int code);

/* The check of every rank that a user gives, which passes MPI_PROC_NULL. `name` is that of the
   argument, or of the array if `index` is not negative. The ranks are those of `group`. */
void rank_refuse(int rank, int size, const char *name, int index, const char *group)
    __attribute__((cold));

static inline int rank_check(int rank, int size, const char *name, int index, const char *group)
{
    if (__builtin_expect((unsigned)rank < (unsigned)size, 1) || rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    rank_refuse(rank, size, name, index, group);
    return MPI_ERR_RANK;
}

/* One line on stderr. */
void error_warn(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

#endif
