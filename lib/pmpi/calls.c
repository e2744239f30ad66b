/* libaccrue_pmpi: MPI's one-sided calls. Each goes to Accrue if that has taken the window, and else
 * on to MPI. The calls that are not here, as for attributes, info and error handlers, need no help:
 * a window that was taken is still one of MPI's. */
#include "rma/takeover.h"

#include <stddef.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): types and lists as arguments. */

#define UNWRAP(...) __VA_ARGS__

#define SERVED(name, parameters, arguments, attempt)                                               \
    int name parameters                                                                            \
    {                                                                                              \
        const int code = (attempt);                                                                \
        return code == NOT_TAKEN ? P##name arguments : code;                                       \
    }

#define FOLLOWED(name, parameters, arguments, sequel)                                              \
    int name parameters                                                                            \
    {                                                                                              \
        const int code = P##name arguments;                                                        \
        if (code == MPI_SUCCESS)                                                                   \
            (sequel);                                                                              \
        return code;                                                                               \
    }

/* ---- Starting, and making windows ---- */

FOLLOWED(MPI_Init, (int *argc, char ***argv), (argc, argv), accrue_takeover_begin())
FOLLOWED(MPI_Init_thread, (int *argc, char ***argv, int required, int *provided),
         (argc, argv, required, provided), accrue_takeover_begin())
FOLLOWED(MPI_Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *win), (info, comm, win),
         accrue_takeover_offer(*win, comm))

#define WINDOW_CALLS(UNIT, SUFFIX)                                                                 \
    FOLLOWED(                                                                                      \
        MPI_Win_create##SUFFIX,                                                                    \
        (void *base, MPI_Aint size, UNIT disp_unit, MPI_Info info, MPI_Comm comm, MPI_Win *win),   \
        (base, size, disp_unit, info, comm, win), accrue_takeover_offer(*win, comm))               \
    FOLLOWED(MPI_Win_allocate_shared##SUFFIX,                                                      \
             (MPI_Aint size, UNIT disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr,          \
              MPI_Win *win),                                                                       \
             (size, disp_unit, info, comm, baseptr, win), accrue_takeover_offer(*win, comm))       \
    int MPI_Win_allocate##SUFFIX(MPI_Aint size, UNIT disp_unit, MPI_Info info, MPI_Comm comm,      \
                                 void *baseptr, MPI_Win *win)                                      \
    {                                                                                              \
        if (accrue_takeover_allocate(size, disp_unit, info, comm, baseptr, win))                   \
            return MPI_SUCCESS;                                                                    \
        const int code = PMPI_Win_allocate##SUFFIX(size, disp_unit, info, comm, baseptr, win);     \
        if (code == MPI_SUCCESS)                                                                   \
            accrue_takeover_offer(*win, comm);                                                     \
        return code;                                                                               \
    }                                                                                              \
    int MPI_Win_shared_query##SUFFIX(MPI_Win win, int rank, MPI_Aint *size, UNIT *disp_unit,       \
                                     void *baseptr)                                                \
    {                                                                                              \
        MPI_Aint unit = 0;                                                                         \
        const int code = accrue_takeover_shared_query(win, rank, size, &unit, baseptr);            \
        if (code == MPI_SUCCESS && disp_unit)                                                      \
            *disp_unit = (UNIT)unit;                                                               \
        return code == NOT_TAKEN                                                                   \
                   ? PMPI_Win_shared_query##SUFFIX(win, rank, size, disp_unit, baseptr)            \
                   : code;                                                                         \
    }

SERVED(MPI_Win_get_attr, (MPI_Win win, int win_keyval, void *attribute_val, int *flag),
       (win, win_keyval, attribute_val, flag),
       win_keyval == MPI_WIN_CREATE_FLAVOR ? accrue_takeover_get_flavor(win, attribute_val, flag)
                                           : NOT_TAKEN)

/* ---- Moving data ---- */

#define ACCESS(name, parameters, arguments, request, ...)                                          \
    SERVED(name, parameters, arguments,                                                            \
           accrue_takeover_access(win, #name, &(const struct access){__VA_ARGS__}, request))

/* A call, and its form with a request. */
#define ACCESSES(name, with_request, parameters, arguments, ...)                                   \
    ACCESS(name, (UNWRAP parameters, MPI_Win win), (UNWRAP arguments, win), NULL, __VA_ARGS__)     \
    ACCESS(with_request, (UNWRAP parameters, MPI_Win win, MPI_Request * request),                  \
           (UNWRAP arguments, win, request), request, __VA_ARGS__)

#define ORIGIN origin_addr, origin_count, origin_datatype
#define RESULT result_addr, result_count, result_datatype
#define TARGET target_rank, target_disp, target_count, target_datatype
#define ORIGIN_OF(COUNT) void *origin_addr, COUNT origin_count, MPI_Datatype origin_datatype
#define RESULT_OF(COUNT) void *result_addr, COUNT result_count, MPI_Datatype result_datatype
#define TARGET_OF(COUNT)                                                                           \
    int target_rank, MPI_Aint target_disp, COUNT target_count, MPI_Datatype target_datatype

#define ACCESS_CALLS(COUNT, SUFFIX)                                                                \
    ACCESSES(MPI_Put##SUFFIX, MPI_Rput##SUFFIX, (const ORIGIN_OF(COUNT), TARGET_OF(COUNT)),        \
             (ORIGIN, TARGET), ACCESS_PUT, {ORIGIN}, NO_OPERAND, TARGET, MPI_REPLACE, NULL)        \
    ACCESSES(MPI_Get##SUFFIX, MPI_Rget##SUFFIX, (ORIGIN_OF(COUNT), TARGET_OF(COUNT)),              \
             (ORIGIN, TARGET), ACCESS_GET, NO_OPERAND, {ORIGIN}, TARGET, MPI_NO_OP, NULL)          \
    ACCESSES(MPI_Accumulate##SUFFIX, MPI_Raccumulate##SUFFIX,                                      \
             (const ORIGIN_OF(COUNT), TARGET_OF(COUNT), MPI_Op op), (ORIGIN, TARGET, op),          \
             ACCESS_ACCUMULATE, {ORIGIN}, NO_OPERAND, TARGET, op, NULL)                            \
    ACCESSES(MPI_Get_accumulate##SUFFIX, MPI_Rget_accumulate##SUFFIX,                              \
             (const ORIGIN_OF(COUNT), RESULT_OF(COUNT), TARGET_OF(COUNT), MPI_Op op),              \
             (ORIGIN, RESULT, TARGET, op), ACCESS_GET_ACCUMULATE, {ORIGIN}, {RESULT}, TARGET, op,  \
             NULL)

WINDOW_CALLS(int, )
ACCESS_CALLS(int, )
#if MPI_VERSION >= 4
WINDOW_CALLS(MPI_Aint, _c)
ACCESS_CALLS(MPI_Count, _c)
#endif

ACCESS(MPI_Fetch_and_op,
       (const void *origin_addr, void *result_addr, MPI_Datatype datatype, int target_rank,
        MPI_Aint target_disp, MPI_Op op, MPI_Win win),
       (origin_addr, result_addr, datatype, target_rank, target_disp, op, win), NULL,
       ACCESS_FETCH_AND_OP, {origin_addr, 1, datatype}, {result_addr, 1, datatype}, target_rank,
       target_disp, 1, datatype, op, NULL)
ACCESS(MPI_Compare_and_swap,
       (const void *origin_addr, const void *compare_addr, void *result_addr, MPI_Datatype datatype,
        int target_rank, MPI_Aint target_disp, MPI_Win win),
       (origin_addr, compare_addr, result_addr, datatype, target_rank, target_disp, win), NULL,
       ACCESS_SWAP, {origin_addr, 1, datatype}, {result_addr, 1, datatype}, target_rank,
       target_disp, 1, datatype, MPI_REPLACE, compare_addr)

/* ---- Synchronising ---- */

#define SYNC(name, parameters, arguments, ...)                                                     \
    SERVED(name, parameters, arguments,                                                            \
           accrue_takeover_synchronise(win, #name,                                                 \
                                       &(const struct synchronisation){.kind = __VA_ARGS__}))

SYNC(MPI_Win_fence, (int assert, MPI_Win win), (assert, win), SYNC_FENCE, .assertions = assert)
SYNC(MPI_Win_post, (MPI_Group group, int assert, MPI_Win win), (group, assert, win), SYNC_POST,
     .group = group, .assertions = assert)
SYNC(MPI_Win_start, (MPI_Group group, int assert, MPI_Win win), (group, assert, win), SYNC_START,
     .group = group, .assertions = assert)
SYNC(MPI_Win_complete, (MPI_Win win), (win), SYNC_COMPLETE)
SYNC(MPI_Win_wait, (MPI_Win win), (win), SYNC_WAIT)
SYNC(MPI_Win_test, (MPI_Win win, int *flag), (win, flag), SYNC_TEST, .flag = flag)
SYNC(MPI_Win_lock, (int lock_type, int rank, int assert, MPI_Win win),
     (lock_type, rank, assert, win), SYNC_LOCK, .lock_type = lock_type, .target = rank,
     .assertions = assert)
SYNC(MPI_Win_unlock, (int rank, MPI_Win win), (rank, win), SYNC_UNLOCK, .target = rank)
SYNC(MPI_Win_lock_all, (int assert, MPI_Win win), (assert, win), SYNC_LOCK_ALL,
     .assertions = assert)
SYNC(MPI_Win_unlock_all, (MPI_Win win), (win), SYNC_UNLOCK_ALL)
SYNC(MPI_Win_flush, (int rank, MPI_Win win), (rank, win), SYNC_FLUSH, .target = rank)
SYNC(MPI_Win_flush_local, (int rank, MPI_Win win), (rank, win), SYNC_FLUSH_LOCAL, .target = rank)
SYNC(MPI_Win_flush_all, (MPI_Win win), (win), SYNC_FLUSH_ALL)
SYNC(MPI_Win_flush_local_all, (MPI_Win win), (win), SYNC_FLUSH_LOCAL_ALL)
SYNC(MPI_Win_sync, (MPI_Win win), (win), SYNC_MEMORY)

/* NOLINTEND(bugprone-macro-parentheses) */
