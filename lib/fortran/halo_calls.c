/* The C side of the halo calls, whose indices count from 1. */
#include "fortran/convert.h"

#include <accrue.h>
#include <stdlib.h>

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
                            const MPI_Fint *info, const MPI_Fint *comm, int *halo, int *ierror)
{
    struct lists sends, recvs;
    lists_f2c(&sends, nsends, send_offsets, send_indices);
    lists_f2c(&recvs, nrecvs, recv_offsets, recv_indices);
    handle_set(halo, ierror,
               Accrue_Halo_create(nsends, dests, sends.offsets, sends.indices, nrecvs, sources,
                                  recvs.offsets, recvs.indices, MPI_Info_f2c(*info),
                                  MPI_Comm_f2c(*comm), halo_new(halo)));
    slot_of(*halo)->nsends = *halo ? nsends : 0;
    slot_of(*halo)->nrecvs = *halo ? nrecvs : 0;
    lists_free(&recvs);
    lists_free(&sends);
}

void accrue_f08_halo_set_lists(const int send_offsets[], const int send_indices[],
                               const int recv_offsets[], const int recv_indices[], const int *halo,
                               int *ierror)
{
    struct lists sends, recvs;
    lists_f2c(&sends, slot_of(*halo)->nsends, send_offsets, send_indices);
    lists_f2c(&recvs, slot_of(*halo)->nrecvs, recv_offsets, recv_indices);
    ierror_set(ierror, Accrue_Halo_set_lists(sends.offsets, sends.indices, recvs.offsets,
                                             recvs.indices, halo_f2c(halo)));
    lists_free(&recvs);
    lists_free(&sends);
}

/* `first` counts from 1, and so do the indices from there. */
static int first_f2c(int first, const int indices[])
{
    return (int)max64((int64_t)first - (indices ? 2 : 1), INT32_MIN);
}

void accrue_f08_halo_set_send_list(int k, int count, int first, const int indices[],
                                   const int *halo, int *ierror)
{
    ierror_set(ierror,
               Accrue_Halo_set_send_list(first_f2c(k, NULL), count, first_f2c(first, indices),
                                         indices, halo_f2c(halo)));
}

void accrue_f08_halo_set_recv_list(int k, int count, int first, const int indices[],
                                   const int *halo, int *ierror)
{
    ierror_set(ierror,
               Accrue_Halo_set_recv_list(first_f2c(k, NULL), count, first_f2c(first, indices),
                                         indices, halo_f2c(halo)));
}

void accrue_f08_halo_create_ghosts(int nghosts, const int ghosts[], const int owner_ranks[],
                                   const int owner_indices[], const MPI_Fint *info,
                                   const MPI_Fint *comm, int *halo, int *ierror)
{
    struct indices ghosts_copy, owners_copy;
    const int *c_ghosts = indices_f2c(&ghosts_copy, ghosts, nghosts, 1);
    const int *c_owners = indices_f2c(&owners_copy, owner_indices, nghosts, 1);
    if (ghosts && !c_ghosts) /* no memory, which must not pass for the default list */
        c_owners = NULL;
    handle_set(halo, ierror,
               Accrue_Halo_create_ghosts(nghosts, c_ghosts, owner_ranks, c_owners,
                                         MPI_Info_f2c(*info), MPI_Comm_f2c(*comm), halo_new(halo)));
    indices_free(&owners_copy);
    indices_free(&ghosts_copy);
}

void accrue_f08_halo_create_shared(int nentries, const int64_t ids[], const MPI_Fint *info,
                                   const MPI_Fint *comm, int *halo, int *ierror)
{
    handle_set(halo, ierror,
               Accrue_Halo_create_shared(nentries, ids, MPI_Info_f2c(*info), MPI_Comm_f2c(*comm),
                                         halo_new(halo)));
}

void accrue_f08_halo_create_owned(int nentries, const int64_t ids[], int owned[],
                                  const MPI_Fint *info, const MPI_Fint *comm, int *halo,
                                  int *ierror)
{
    handle_set(halo, ierror,
               Accrue_Halo_create_owned(nentries, ids, owned, MPI_Info_f2c(*info),
                                        MPI_Comm_f2c(*comm), halo_new(halo)));
}

void accrue_f08_halo_create_grid(int ndims, const int start[], const int sizes[],
                                 const int periods[], int order, const MPI_Fint *info,
                                 const MPI_Fint *comm, int *halo, int *ierror)
{
    handle_set(halo, ierror,
               Accrue_Halo_create_grid(ndims, start, sizes, periods, order, MPI_Info_f2c(*info),
                                       MPI_Comm_f2c(*comm), halo_new(halo)));
}

void accrue_f08_halo_create_grid_owned(int ndims, const int start[], const int sizes[],
                                       const int owned_start[], const int owned_sizes[],
                                       const int periods[], int order, const MPI_Fint *info,
                                       const MPI_Fint *comm, int *halo, int *ierror)
{
    handle_set(halo, ierror,
               Accrue_Halo_create_grid_owned(ndims, start, sizes, owned_start, owned_sizes, periods,
                                             order, MPI_Info_f2c(*info), MPI_Comm_f2c(*comm),
                                             halo_new(halo)));
}

void accrue_f08_halo_get_extent(const int *halo, MPI_Count *send_entries, MPI_Count *recv_entries,
                                int *ierror)
{
    ierror_set(ierror, Accrue_Halo_get_extent(halo_f2c(halo), send_entries, recv_entries));
}

void accrue_f08_halo_get_boundary(const int *halo, int nentries, int boundary[], int *ierror)
{
    ierror_set(ierror, Accrue_Halo_get_boundary(halo_f2c(halo), nentries, boundary));
}

void accrue_f08_halo_free(int *halo, int *ierror)
{
    handle_set(halo, ierror, Accrue_Halo_free(&slot_of(*halo)->halo));
}

void accrue_f08_halo_accumulate(const CFI_cdesc_t *sendbuf, const CFI_cdesc_t *recvbuf,
                                const MPI_Fint *entry, const MPI_Fint *op, const int *halo,
                                int *ierror)
{
    ierror_set(ierror,
               Accrue_Halo_accumulate(buffer_f2c(sendbuf), buffer_f2c(recvbuf),
                                      MPI_Type_f2c(*entry), MPI_Op_f2c(*op), halo_f2c(halo)));
}

void accrue_f08_halo_update(const CFI_cdesc_t *ownerbuf, const CFI_cdesc_t *ghostbuf,
                            const MPI_Fint *entry, const int *halo, int *ierror)
{
    ierror_set(ierror, Accrue_Halo_update(buffer_f2c(ownerbuf), buffer_f2c(ghostbuf),
                                          MPI_Type_f2c(*entry), halo_f2c(halo)));
}

void accrue_f08_halo_accumulate_fields(int nfields, void *const fields[], const MPI_Fint *entry,
                                       const MPI_Fint *op, const int *halo, int *ierror)
{
    ierror_set(ierror, Accrue_Halo_accumulate_fields(nfields, fields, MPI_Type_f2c(*entry),
                                                     MPI_Op_f2c(*op), halo_f2c(halo)));
}

void accrue_f08_halo_iaccumulate(const CFI_cdesc_t *sendbuf, const CFI_cdesc_t *recvbuf,
                                 const MPI_Fint *entry, const MPI_Fint *op, const int *halo,
                                 int *request, int *ierror)
{
    handle_set(request, ierror,
               Accrue_Halo_iaccumulate(buffer_f2c(sendbuf), buffer_f2c(recvbuf),
                                       MPI_Type_f2c(*entry), MPI_Op_f2c(*op), halo_f2c(halo),
                                       request_new(request)));
}

void accrue_f08_halo_iupdate(const CFI_cdesc_t *ownerbuf, const CFI_cdesc_t *ghostbuf,
                             const MPI_Fint *entry, const int *halo, int *request, int *ierror)
{
    handle_set(request, ierror,
               Accrue_Halo_iupdate(buffer_f2c(ownerbuf), buffer_f2c(ghostbuf), MPI_Type_f2c(*entry),
                                   halo_f2c(halo), request_new(request)));
}

void accrue_f08_halo_iaccumulate_fields(int nfields, void *const fields[], const MPI_Fint *entry,
                                        const MPI_Fint *op, const int *halo, int *request,
                                        int *ierror)
{
    handle_set(request, ierror,
               Accrue_Halo_iaccumulate_fields(nfields, fields, MPI_Type_f2c(*entry),
                                              MPI_Op_f2c(*op), halo_f2c(halo),
                                              request_new(request)));
}

/* type(Accrue_Field) */
struct fortran_field {
    void *buf;
    MPI_Fint entry, op;
    const void *shifts;
};

/* With no memory for many fields, the call refuses their absence. */
static int exchange_f2c(int nfields, const struct fortran_field fields[], int direction,
                        Accrue_Halo halo, bool blocks, Accrue_Request *request)
{
    Accrue_Field room[16];
    Accrue_Field *copy =
        nfields <= (int)COUNT_OF(room) ? room : malloc((size_t)nfields * sizeof *copy);
    for (int f = 0; copy && f < nfields; f++)
        copy[f] = (Accrue_Field){fields[f].buf, MPI_Type_f2c(fields[f].entry),
                                 MPI_Op_f2c(fields[f].op), fields[f].shifts};
    const Accrue_Field *given = nfields > 0 ? copy : NULL;
    const int code = !blocks ? Accrue_Halo_iexchange(nfields, given, direction, halo, request)
                             : Accrue_Halo_exchange(nfields, given, direction, halo);
    if (copy != room)
        free(copy);
    return code;
}

void accrue_f08_halo_exchange(int nfields, const struct fortran_field fields[], int direction,
                              const int *halo, int *ierror)
{
    ierror_set(ierror, exchange_f2c(nfields, fields, direction, halo_f2c(halo), true, NULL));
}

void accrue_f08_halo_iexchange(int nfields, const struct fortran_field fields[], int direction,
                               const int *halo, int *request, int *ierror)
{
    handle_set(
        request, ierror,
        exchange_f2c(nfields, fields, direction, halo_f2c(halo), false, request_new(request)));
}
