/* Accrue: receive a message and reduce it into an array in one step, on any MPI. */
#ifndef ACCRUE_H
#define ACCRUE_H

#include <mpi.h>
#include <stdint.h>

#define ACCRUE_VERSION_MAJOR 0
#define ACCRUE_VERSION_MINOR 1
#define ACCRUE_VERSION_PATCH 0
#define ACCRUE_VERSION "0.1.0"

/* The notification counters that each rank of an attached window has. */
#define ACCRUE_WIN_COUNTERS 64

typedef struct Accrue_Request_s *Accrue_Request;
typedef struct Accrue_Halo_s *Accrue_Halo;

#ifdef __cplusplus
#define ACCRUE_REQUEST_NULL (static_cast<Accrue_Request>(nullptr))
#define ACCRUE_HALO_NULL (static_cast<Accrue_Halo>(nullptr))
extern "C" {
#else
#define ACCRUE_REQUEST_NULL ((Accrue_Request)0)
#define ACCRUE_HALO_NULL ((Accrue_Halo)0)
#endif

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

int MPIX_Recv_accumulate(void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op, int source,
                         int tag, MPI_Comm comm, MPI_Status *status);
int MPI_Recv_accumulate(void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op, int source,
                        int tag, MPI_Comm comm, MPI_Status *status);
int MPIX_Send_accumulate(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag,
                         MPI_Comm comm);
int MPIX_Sendrecv_accumulate(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                             int dest, int sendtag, void *recvbuf, MPI_Count recvcount,
                             MPI_Datatype recvtype, MPI_Op op, int source, int recvtag,
                             MPI_Comm comm, MPI_Status *status);
int MPI_Sendrecv_accumulate(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                            int dest, int sendtag, void *recvbuf, MPI_Count recvcount,
                            MPI_Datatype recvtype, MPI_Op op, int source, int recvtag,
                            MPI_Comm comm, MPI_Status *status);
int Accrue_Comm_dup(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm);

int MPIX_Irecv_accumulate(void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op, int source,
                          int tag, MPI_Comm comm, Accrue_Request *request);
int MPIX_Isend_accumulate(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag,
                          MPI_Comm comm, Accrue_Request *request);
int MPIX_Isendrecv_accumulate(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                              int dest, int sendtag, void *recvbuf, MPI_Count recvcount,
                              MPI_Datatype recvtype, MPI_Op op, int source, int recvtag,
                              MPI_Comm comm, Accrue_Request *request);
int Accrue_Wait(Accrue_Request *request, MPI_Status *status);
int Accrue_Waitall(int count, Accrue_Request requests[], MPI_Status *statuses);
int Accrue_Waitany(int count, Accrue_Request requests[], int *index, MPI_Status *status);
int Accrue_Test(Accrue_Request *request, int *flag, MPI_Status *status);
int Accrue_Testall(int count, Accrue_Request requests[], int *flag, MPI_Status *statuses);

int Accrue_Halo_create(int nsends, const int dests[], const int send_offsets[],
                       const int send_indices[], int nrecvs, const int sources[],
                       const int recv_offsets[], const int recv_indices[], MPI_Info info,
                       MPI_Comm comm, Accrue_Halo *halo);
int Accrue_Halo_set_lists(const int send_offsets[], const int send_indices[],
                          const int recv_offsets[], const int recv_indices[], Accrue_Halo halo);
int Accrue_Halo_create_ghosts(int nghosts, const int ghosts[], const int owner_ranks[],
                              const int owner_indices[], MPI_Info info, MPI_Comm comm,
                              Accrue_Halo *halo);
int Accrue_Halo_create_shared(int nentries, const int64_t ids[], MPI_Info info, MPI_Comm comm,
                              Accrue_Halo *halo);
int Accrue_Halo_create_grid(int ndims, const int start[], const int sizes[], const int periods[],
                            int order, MPI_Info info, MPI_Comm comm, Accrue_Halo *halo);
int Accrue_Halo_free(Accrue_Halo *halo);
int Accrue_Halo_accumulate(const void *sendbuf, void *recvbuf, MPI_Datatype entry, MPI_Op op,
                           Accrue_Halo halo);
int Accrue_Halo_update(const void *ownerbuf, void *ghostbuf, MPI_Datatype entry, Accrue_Halo halo);
int Accrue_Halo_accumulate_fields(int nfields, void *const fields[], MPI_Datatype entry, MPI_Op op,
                                  Accrue_Halo halo);
int Accrue_Halo_iaccumulate(const void *sendbuf, void *recvbuf, MPI_Datatype entry, MPI_Op op,
                            Accrue_Halo halo, Accrue_Request *request);
int Accrue_Halo_iupdate(const void *ownerbuf, void *ghostbuf, MPI_Datatype entry, Accrue_Halo halo,
                        Accrue_Request *request);
int Accrue_Halo_iaccumulate_fields(int nfields, void *const fields[], MPI_Datatype entry, MPI_Op op,
                                   Accrue_Halo halo, Accrue_Request *request);

int Accrue_Win_attach(MPI_Win win, MPI_Comm comm);
int Accrue_Win_detach(MPI_Win win);
int Accrue_Accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
                      int target, MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type,
                      MPI_Op op, MPI_Win win);
int Accrue_Accumulate_notify(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
                             int target, MPI_Aint disp, MPI_Count target_count,
                             MPI_Datatype target_type, MPI_Op op, int counter, MPI_Win win);
int Accrue_Accumulate_indexed(const void *origin, MPI_Count count, MPI_Datatype entry, int target,
                              MPI_Aint disp, const int indices[], MPI_Op op, MPI_Win win);
int Accrue_Win_wait_notify(int counter, MPI_Count count, MPI_Win win);
int Accrue_Win_test_notify(int counter, MPI_Count count, MPI_Win win, int *flag);
int Accrue_Win_flush(int target, MPI_Win win);
int Accrue_Win_flush_all(MPI_Win win);
int Accrue_Win_fence(MPI_Win win);

int Accrue_Alloc_shared(MPI_Aint size, MPI_Comm comm, void *baseptr);
int Accrue_Free_shared(void *base);

const char *Accrue_Last_error(void);
int Accrue_Get_stat(const char *name, MPI_Count *value);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
