/* The C side of accrue_f08's halo calls, whose indices count from 1. */
#include "fortran/convert.h"

#include <accrue.h>

/* type(Accrue_Halo). The counts say how long the offsets given to set_lists are. */
struct fortran_halo {
    Accrue_Halo handle;
    int nsends, nrecvs;
};

struct lists {
    const int *offsets, *indices;
    struct indices offsets_copy, indices_copy;
};

/* Offsets that start at 0 are displacements, as in MPI; any others are positions, from 1. */
static void lists_f2c(struct lists *lists, int count, const int offsets[], const int indices[])
{
    const int first = count > 0 && offsets[0] > 0;
    lists->offsets = indices_f2c(&lists->offsets_copy, offsets, count > 0 ? count + 1LL : 0, first);
    lists->indices =
        indices_f2c(&lists->indices_copy, indices, lists->offsets ? lists->offsets[count] : 0, 1);
}

static void lists_free(struct lists *lists)
{
    indices_free(&lists->indices_copy);
    indices_free(&lists->offsets_copy);
}

void accrue_f08_halo_create(int nsends, const int dests[], const int send_offsets[],
                            const int send_indices[], int nrecvs, const int sources[],
                            const int recv_offsets[], const int recv_indices[],
                            const MPI_Fint *info, const MPI_Fint *comm, struct fortran_halo *halo,
                            int *ierror)
{
    struct lists sends, recvs;
    lists_f2c(&sends, nsends, send_offsets, send_indices);
    lists_f2c(&recvs, nrecvs, recv_offsets, recv_indices);
    *halo = (struct fortran_halo){.nsends = nsends, .nrecvs = nrecvs};
    ierror_set(ierror, Accrue_Halo_create(nsends, dests, sends.offsets, sends.indices, nrecvs,
                                          sources, recvs.offsets, recvs.indices,
                                          MPI_Info_f2c(*info), MPI_Comm_f2c(*comm), &halo->handle));
    lists_free(&recvs);
    lists_free(&sends);
}

void accrue_f08_halo_set_lists(const int send_offsets[], const int send_indices[],
                               const int recv_offsets[], const int recv_indices[],
                               const struct fortran_halo *halo, int *ierror)
{
    struct lists sends, recvs;
    lists_f2c(&sends, halo->nsends, send_offsets, send_indices);
    lists_f2c(&recvs, halo->nrecvs, recv_offsets, recv_indices);
    ierror_set(ierror, Accrue_Halo_set_lists(sends.offsets, sends.indices, recvs.offsets,
                                             recvs.indices, halo->handle));
    lists_free(&recvs);
    lists_free(&sends);
}

void accrue_f08_halo_create_ghosts(int nghosts, const int ghosts[], const int owner_ranks[],
                                   const int owner_indices[], const MPI_Fint *info,
                                   const MPI_Fint *comm, struct fortran_halo *halo, int *ierror)
{
    struct indices ghosts_copy, owners_copy;
    const int *c_ghosts = indices_f2c(&ghosts_copy, ghosts, nghosts, 1);
    const int *c_owners = indices_f2c(&owners_copy, owner_indices, nghosts, 1);
    if (ghosts && !c_ghosts) /* no memory, which must not pass for the default list */
        c_owners = NULL;
    *halo = (struct fortran_halo){0};
    ierror_set(ierror,
               Accrue_Halo_create_ghosts(nghosts, c_ghosts, owner_ranks, c_owners,
                                         MPI_Info_f2c(*info), MPI_Comm_f2c(*comm), &halo->handle));
    indices_free(&owners_copy);
    indices_free(&ghosts_copy);
}

void accrue_f08_halo_create_shared(int nentries, const int64_t ids[], const MPI_Fint *info,
                                   const MPI_Fint *comm, struct fortran_halo *halo, int *ierror)
{
    *halo = (struct fortran_halo){0};
    ierror_set(ierror, Accrue_Halo_create_shared(nentries, ids, MPI_Info_f2c(*info),
                                                 MPI_Comm_f2c(*comm), &halo->handle));
}

void accrue_f08_halo_create_grid(int ndims, const int start[], const int sizes[],
                                 const int periods[], int order, const MPI_Fint *info,
                                 const MPI_Fint *comm, struct fortran_halo *halo, int *ierror)
{
    *halo = (struct fortran_halo){0};
    ierror_set(ierror,
               Accrue_Halo_create_grid(ndims, start, sizes, periods, order, MPI_Info_f2c(*info),
                                       MPI_Comm_f2c(*comm), &halo->handle));
}

void accrue_f08_halo_free(struct fortran_halo *halo, int *ierror)
{
    ierror_set(ierror, Accrue_Halo_free(&halo->handle));
}

void accrue_f08_halo_accumulate(const CFI_cdesc_t *sendbuf, const CFI_cdesc_t *recvbuf,
                                const MPI_Fint *entry, const MPI_Fint *op,
                                const struct fortran_halo *halo, int *ierror)
{
    ierror_set(ierror, Accrue_Halo_accumulate(buffer_f2c(sendbuf), buffer_f2c(recvbuf),
                                              MPI_Type_f2c(*entry), MPI_Op_f2c(*op), halo->handle));
}

void accrue_f08_halo_update(const CFI_cdesc_t *ownerbuf, const CFI_cdesc_t *ghostbuf,
                            const MPI_Fint *entry, const struct fortran_halo *halo, int *ierror)
{
    ierror_set(ierror, Accrue_Halo_update(buffer_f2c(ownerbuf), buffer_f2c(ghostbuf),
                                          MPI_Type_f2c(*entry), halo->handle));
}

void accrue_f08_halo_accumulate_fields(int nfields, void *const fields[], const MPI_Fint *entry,
                                       const MPI_Fint *op, const struct fortran_halo *halo,
                                       int *ierror)
{
    ierror_set(ierror, Accrue_Halo_accumulate_fields(nfields, fields, MPI_Type_f2c(*entry),
                                                     MPI_Op_f2c(*op), halo->handle));
}

void accrue_f08_halo_iaccumulate(const CFI_cdesc_t *sendbuf, const CFI_cdesc_t *recvbuf,
                                 const MPI_Fint *entry, const MPI_Fint *op,
                                 const struct fortran_halo *halo, Accrue_Request *request,
                                 int *ierror)
{
    ierror_set(ierror, Accrue_Halo_iaccumulate(buffer_f2c(sendbuf), buffer_f2c(recvbuf),
                                               MPI_Type_f2c(*entry), MPI_Op_f2c(*op), halo->handle,
                                               request));
}

void accrue_f08_halo_iupdate(const CFI_cdesc_t *ownerbuf, const CFI_cdesc_t *ghostbuf,
                             const MPI_Fint *entry, const struct fortran_halo *halo,
                             Accrue_Request *request, int *ierror)
{
    ierror_set(ierror, Accrue_Halo_iupdate(buffer_f2c(ownerbuf), buffer_f2c(ghostbuf),
                                           MPI_Type_f2c(*entry), halo->handle, request));
}

void accrue_f08_halo_iaccumulate_fields(int nfields, void *const fields[], const MPI_Fint *entry,
                                        const MPI_Fint *op, const struct fortran_halo *halo,
                                        Accrue_Request *request, int *ierror)
{
    ierror_set(ierror, Accrue_Halo_iaccumulate_fields(nfields, fields, MPI_Type_f2c(*entry),
                                                      MPI_Op_f2c(*op), halo->handle, request));
}
