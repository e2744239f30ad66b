/* The C side of both modules: each function converts its arguments and makes the one C call. */
#include "fortran/convert.h"

#include <accrue.h>
#include <stdlib.h>
#include <string.h>

#define COUNT int
#define BINDING(call) accrue_f08_##call
#include "fortran/counted.h"

#define COUNT MPI_Count
#define BINDING(call) accrue_f08_##call##_c
#include "fortran/counted.h" /* NOLINT(readability-duplicate-include) */

void accrue_f08_comm_dup(const MPI_Fint *comm, const MPI_Fint *info, MPI_Fint *newcomm, int *ierror)
{
    MPI_Comm made = MPI_COMM_NULL;
    ierror_set(ierror, Accrue_Comm_dup(MPI_Comm_f2c(*comm), MPI_Info_f2c(*info), &made));
    *newcomm = MPI_Comm_c2f(made);
}

void accrue_f08_wait(int *request, MPI_Status *status, int *ierror)
{
    handle_set(request, ierror, Accrue_Wait(&slot_of(*request)->request, status_f2c(status)));
}

void accrue_f08_test(int *request, int *flag, MPI_Status *status, int *ierror)
{
    *flag = 0;
    handle_set(request, ierror, Accrue_Test(&slot_of(*request)->request, flag, status_f2c(status)));
}

enum { REQUESTS_ROOM = 64 };

/* NULL if there is no memory, which the calls refuse. */
static Accrue_Request *requests_f2c(int count, const int handles[],
                                    Accrue_Request room[REQUESTS_ROOM])
{
    Accrue_Request *requests =
        count <= REQUESTS_ROOM ? room : malloc((size_t)count * sizeof(Accrue_Request));
    for (int i = 0; requests && i < count; i++)
        requests[i] = slot_of(handles[i])->request;
    return requests;
}

static void requests_c2f(int count, Accrue_Request requests[], int handles[])
{
    for (int i = 0; requests && i < count; i++) {
        slot_of(handles[i])->request = requests[i];
        slot_settle(&handles[i]);
    }
    if (count > REQUESTS_ROOM)
        free((void *)requests);
}

void accrue_f08_waitall(int count, int handles[], MPI_Status *statuses, int *ierror)
{
    Accrue_Request room[REQUESTS_ROOM], *requests = requests_f2c(count, handles, room);
    ierror_set(ierror, Accrue_Waitall(count, requests, status_f2c(statuses)));
    requests_c2f(count, requests, handles);
}

void accrue_f08_waitany(int count, int handles[], int *index, MPI_Status *status, int *ierror)
{
    Accrue_Request room[REQUESTS_ROOM], *requests = requests_f2c(count, handles, room);
    int found = MPI_UNDEFINED;
    ierror_set(ierror, Accrue_Waitany(count, requests, &found, status_f2c(status)));
    requests_c2f(count, requests, handles);
    *index = found == MPI_UNDEFINED ? MPI_UNDEFINED : found + 1;
}

void accrue_f08_testall(int count, int handles[], int *flag, MPI_Status *statuses, int *ierror)
{
    Accrue_Request room[REQUESTS_ROOM], *requests = requests_f2c(count, handles, room);
    *flag = 0;
    ierror_set(ierror, Accrue_Testall(count, requests, flag, status_f2c(statuses)));
    requests_c2f(count, requests, handles);
}

void accrue_f08_win_allocate(MPI_Aint size, int disp_unit, const MPI_Fint *info,
                             const MPI_Fint *comm, void **baseptr, MPI_Fint *win, int *ierror)
{
    MPI_Win made = MPI_WIN_NULL;
    ierror_set(ierror, Accrue_Win_allocate(size, disp_unit, MPI_Info_f2c(*info),
                                           MPI_Comm_f2c(*comm), (void *)baseptr, &made));
    *win = MPI_Win_c2f(made);
}

void accrue_f08_win_free(MPI_Fint *win, int *ierror)
{
    MPI_Win old = MPI_Win_f2c(*win);
    ierror_set(ierror, Accrue_Win_free(&old));
    *win = MPI_Win_c2f(old);
}

void accrue_f08_fetch_and_op(const CFI_cdesc_t *origin, const CFI_cdesc_t *result,
                             const MPI_Fint *datatype, int target, MPI_Aint disp,
                             const MPI_Fint *op, const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror,
               Accrue_Fetch_and_op(buffer_f2c(origin), buffer_f2c(result), MPI_Type_f2c(*datatype),
                                   target, disp, MPI_Op_f2c(*op), MPI_Win_f2c(*win)));
}

void accrue_f08_compare_and_swap(const CFI_cdesc_t *origin, const CFI_cdesc_t *compare,
                                 const CFI_cdesc_t *result, const MPI_Fint *datatype, int target,
                                 MPI_Aint disp, const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror,
               Accrue_Compare_and_swap(buffer_f2c(origin), buffer_f2c(compare), buffer_f2c(result),
                                       MPI_Type_f2c(*datatype), target, disp, MPI_Win_f2c(*win)));
}

void accrue_f08_win_attach(const MPI_Fint *win, const MPI_Fint *comm, int *ierror)
{
    ierror_set(ierror, Accrue_Win_attach(MPI_Win_f2c(*win), MPI_Comm_f2c(*comm)));
}

void accrue_f08_win_detach(const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror, Accrue_Win_detach(MPI_Win_f2c(*win)));
}

void accrue_f08_win_flush(int target, const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror, Accrue_Win_flush(target, MPI_Win_f2c(*win)));
}

void accrue_f08_win_flush_all(const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror, Accrue_Win_flush_all(MPI_Win_f2c(*win)));
}

void accrue_f08_win_fence(const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror, Accrue_Win_fence(MPI_Win_f2c(*win)));
}

void accrue_f08_alloc_shared(MPI_Aint size, const MPI_Fint *comm, void **baseptr, int *ierror)
{
    ierror_set(ierror, Accrue_Alloc_shared(size, MPI_Comm_f2c(*comm), baseptr));
}

/* Takes the array, as MPI_Free_mem does, or the c_ptr that it was made from. */
void accrue_f08_free_shared(const CFI_cdesc_t *base, int *ierror)
{
    const int is_pointer = base->rank == 0 && base->type == CFI_type_cptr;
    ierror_set(ierror,
               Accrue_Free_shared(is_pointer ? *(void **)base->base_addr : base->base_addr));
}

void accrue_f08_get_stat(const char *name, MPI_Count *value, int *ierror)
{
    ierror_set(ierror, Accrue_Get_stat(name, value));
}

const char *accrue_f08_last_error(size_t *length)
{
    const char *text = Accrue_Last_error();
    *length = strlen(text);
    return text;
}
