/* The C side of counted.inc. calls.c includes it once for each COUNT type, with its own BINDING. */

void BINDING(recv)(const CFI_cdesc_t *buf, COUNT count, const MPI_Fint *type, const MPI_Fint *op,
                   int source, int tag, const MPI_Fint *comm, MPI_Status *status, int *ierror)
{
    ierror_set(ierror,
               MPIX_Recv_accumulate(buffer_f2c(buf), count, MPI_Type_f2c(*type), MPI_Op_f2c(*op),
                                    source, tag, MPI_Comm_f2c(*comm), status_f2c(status)));
}

void BINDING(send)(const CFI_cdesc_t *buf, COUNT count, const MPI_Fint *type, int dest, int tag,
                   const MPI_Fint *comm, int *ierror)
{
    ierror_set(ierror, MPIX_Send_accumulate(buffer_f2c(buf), count, MPI_Type_f2c(*type), dest, tag,
                                            MPI_Comm_f2c(*comm)));
}

void BINDING(sendrecv)(const CFI_cdesc_t *sendbuf, COUNT sendcount, const MPI_Fint *sendtype,
                       int dest, int sendtag, const CFI_cdesc_t *recvbuf, COUNT recvcount,
                       const MPI_Fint *recvtype, const MPI_Fint *op, int source, int recvtag,
                       const MPI_Fint *comm, MPI_Status *status, int *ierror)
{
    ierror_set(ierror, MPIX_Sendrecv_accumulate(
                           buffer_f2c(sendbuf), sendcount, MPI_Type_f2c(*sendtype), dest, sendtag,
                           buffer_f2c(recvbuf), recvcount, MPI_Type_f2c(*recvtype), MPI_Op_f2c(*op),
                           source, recvtag, MPI_Comm_f2c(*comm), status_f2c(status)));
}

void BINDING(irecv)(const CFI_cdesc_t *buf, COUNT count, const MPI_Fint *type, const MPI_Fint *op,
                    int source, int tag, const MPI_Fint *comm, int *request, int *ierror)
{
    handle_set(request, ierror,
               MPIX_Irecv_accumulate(buffer_f2c(buf), count, MPI_Type_f2c(*type), MPI_Op_f2c(*op),
                                     source, tag, MPI_Comm_f2c(*comm), request_new(request)));
}

void BINDING(isend)(const CFI_cdesc_t *buf, COUNT count, const MPI_Fint *type, int dest, int tag,
                    const MPI_Fint *comm, int *request, int *ierror)
{
    handle_set(request, ierror,
               MPIX_Isend_accumulate(buffer_f2c(buf), count, MPI_Type_f2c(*type), dest, tag,
                                     MPI_Comm_f2c(*comm), request_new(request)));
}

void BINDING(isendrecv)(const CFI_cdesc_t *sendbuf, COUNT sendcount, const MPI_Fint *sendtype,
                        int dest, int sendtag, const CFI_cdesc_t *recvbuf, COUNT recvcount,
                        const MPI_Fint *recvtype, const MPI_Fint *op, int source, int recvtag,
                        const MPI_Fint *comm, int *request, int *ierror)
{
    handle_set(request, ierror,
               MPIX_Isendrecv_accumulate(buffer_f2c(sendbuf), sendcount, MPI_Type_f2c(*sendtype),
                                         dest, sendtag, buffer_f2c(recvbuf), recvcount,
                                         MPI_Type_f2c(*recvtype), MPI_Op_f2c(*op), source, recvtag,
                                         MPI_Comm_f2c(*comm), request_new(request)));
}

void BINDING(accumulate)(const CFI_cdesc_t *origin, COUNT origin_count, const MPI_Fint *origin_type,
                         int target, MPI_Aint disp, COUNT target_count, const MPI_Fint *target_type,
                         const MPI_Fint *op, const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror,
               Accrue_Accumulate(buffer_f2c(origin), origin_count, MPI_Type_f2c(*origin_type),
                                 target, disp, target_count, MPI_Type_f2c(*target_type),
                                 MPI_Op_f2c(*op), MPI_Win_f2c(*win)));
}

void BINDING(accumulate_notify)(const CFI_cdesc_t *origin, COUNT origin_count,
                                const MPI_Fint *origin_type, int target, MPI_Aint disp,
                                COUNT target_count, const MPI_Fint *target_type, const MPI_Fint *op,
                                int counter, const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror, Accrue_Accumulate_notify(buffer_f2c(origin), origin_count,
                                                MPI_Type_f2c(*origin_type), target, disp,
                                                target_count, MPI_Type_f2c(*target_type),
                                                MPI_Op_f2c(*op), counter, MPI_Win_f2c(*win)));
}

void BINDING(accumulate_indexed)(const CFI_cdesc_t *origin, COUNT count, const MPI_Fint *entry,
                                 int target, MPI_Aint disp, const int indices[], const MPI_Fint *op,
                                 const MPI_Fint *win, int *ierror)
{
    struct indices copy;
    ierror_set(ierror,
               Accrue_Accumulate_indexed(buffer_f2c(origin), count, MPI_Type_f2c(*entry), target,
                                         disp, indices_f2c(&copy, indices, count, 1),
                                         MPI_Op_f2c(*op), MPI_Win_f2c(*win)));
    indices_free(&copy);
}

void BINDING(get)(const CFI_cdesc_t *origin, COUNT origin_count, const MPI_Fint *origin_type,
                  int target, MPI_Aint disp, COUNT target_count, const MPI_Fint *target_type,
                  const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror,
               Accrue_Get(buffer_f2c(origin), origin_count, MPI_Type_f2c(*origin_type), target,
                          disp, target_count, MPI_Type_f2c(*target_type), MPI_Win_f2c(*win)));
}

void BINDING(get_accumulate)(const CFI_cdesc_t *origin, COUNT origin_count,
                             const MPI_Fint *origin_type, const CFI_cdesc_t *result,
                             COUNT result_count, const MPI_Fint *result_type, int target,
                             MPI_Aint disp, COUNT target_count, const MPI_Fint *target_type,
                             const MPI_Fint *op, const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror,
               Accrue_Get_accumulate(buffer_f2c(origin), origin_count, MPI_Type_f2c(*origin_type),
                                     buffer_f2c(result), result_count, MPI_Type_f2c(*result_type),
                                     target, disp, target_count, MPI_Type_f2c(*target_type),
                                     MPI_Op_f2c(*op), MPI_Win_f2c(*win)));
}

void BINDING(win_wait_notify)(int counter, COUNT count, const MPI_Fint *win, int *ierror)
{
    ierror_set(ierror, Accrue_Win_wait_notify(counter, count, MPI_Win_f2c(*win)));
}

void BINDING(win_test_notify)(int counter, COUNT count, const MPI_Fint *win, int *flag, int *ierror)
{
    *flag = 0;
    ierror_set(ierror, Accrue_Win_test_notify(counter, count, MPI_Win_f2c(*win), flag));
}

#undef COUNT
#undef BINDING
