/** Receive a message and reduce it into an array in one step, on any MPI.
 *
 * Compile with the MPI wrapper that Accrue was built with, and link with the flags from "pkg-config
 * --libs accrue". There is no call to start or stop the library: use it between MPI_Init and
 * MPI_Finalize, at the thread level that MPI provided. Buffers are host memory.
 *
 * On an ordinary communicator, the host MPI carries the messages of MPIX_Recv_accumulate and its
 * relatives, and they pair with plain MPI sends and receives. That is the host route. Halos,
 * one-sided calls and communicators from Accrue_Comm_dup run on the engine, which uses shared
 * memory inside a node, and UCX or the host MPI between nodes.
 *
 * A predefined op takes any datatype that is built from one predefined type on which MPI defines
 * that op. MPI_REPLACE and user ops take any datatype.
 *
 * A sum is made in the floating-point mode that the thread had when it started the operation, on
 * whichever thread it runs.
 *
 * Errors: Calls return MPI_SUCCESS or an MPI error class, after calling the error handler of the
 * communicator or window, or for an error that has neither, the one that MPI would call. Arguments
 * are checked before anything is sent or changed.
 * Accrue_Last_error gives a text that names the call, the argument and its value; under a fatal
 * handler it is printed. Besides the errors on its own page, a call can give MPI_ERR_NO_MEM,
 * MPI_ERR_ARG for a bad ACCRUE_ setting or a null pointer, and MPI_ERR_OTHER when a transport
 * fails.
 */
#ifndef ACCRUE_H
#define ACCRUE_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#define ACCRUE_VERSION_MAJOR 0
#define ACCRUE_VERSION_MINOR 1
#define ACCRUE_VERSION_PATCH 0
#define ACCRUE_VERSION "0.1.0"

/* The notification counters that each rank of an attached window has. */
#define ACCRUE_WIN_COUNTERS 64

typedef struct Accrue_Request_s *Accrue_Request;
typedef struct Accrue_Halo_s *Accrue_Halo;

/* One array of a halo exchange. */
typedef struct {
    void *buf; /* exchanged in place */
    MPI_Datatype entry;
    MPI_Op op;          /* MPI_REPLACE for a plain copy */
    const void *shifts; /* NULL, or one packed entry for each list that this rank sends */
} Accrue_Field;

/* The directions of a halo exchange. */
#define ACCRUE_TO_OWNERS 0
#define ACCRUE_TO_GHOSTS 1

/* An entry that may be chosen to own its id. */
#define ACCRUE_ANY_OWNER 2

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

/* ---- Point-to-point calls ---- */

/** Receive a message and reduce it into a buffer.
 *
 * For each element that arrives,
 *
 *     buf[i] = incoming[i] op buf[i]
 *
 * and MPI_REPLACE stores it. Wildcards, MPI_PROC_NULL, short messages and `status` are as in
 * MPI_Recv, and the sender may use another layout of the same type signature. A user op is called
 * once for each element, and only inside an Accrue call. MPI_Recv_accumulate is another name for
 * this call.
 *
 * Collective: No.
 * Buffers: `buf` may change at any time until the call returns. Gaps in `type` are left alone.
 * Order: Messages from one sender do not overtake each other. On an ordinary communicator this call
 * matches any MPI send. On one from Accrue_Comm_dup it matches only the accumulate sends.
 * Errors: MPI_ERR_BUFFER, MPI_ERR_COUNT, MPI_ERR_TYPE, MPI_ERR_OP, MPI_ERR_RANK, MPI_ERR_TAG or
 * MPI_ERR_COMM for that argument. A message that is too long is consumed and gives
 * MPI_ERR_TRUNCATE. It changes nothing outside `buf`, and on the engine nothing inside it.
 */
int MPIX_Recv_accumulate(void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op, int source,
                         int tag, MPI_Comm comm, MPI_Status *status);
int MPI_Recv_accumulate(void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op, int source,
                        int tag, MPI_Comm comm, MPI_Status *status);

/** Send a message to an accumulating receive.
 *
 * Sends `count` elements of `type`, as MPI_Send does. The receiver chooses the op. The call may
 * wait until the receive is posted.
 *
 * Collective: No.
 * Buffers: `buf` must not change during the call, and is free on return.
 * Order: Messages to one receiver do not overtake each other. On an ordinary communicator any MPI
 * receive matches this call. On one from Accrue_Comm_dup only the accumulate receives do.
 * Errors: MPI_ERR_BUFFER, MPI_ERR_COUNT, MPI_ERR_TYPE, MPI_ERR_RANK, MPI_ERR_TAG or MPI_ERR_COMM
 * for that argument.
 */
int MPIX_Send_accumulate(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag,
                         MPI_Comm comm);

/** Send one message, and reduce another into a buffer.
 *
 * Runs MPIX_Send_accumulate and MPIX_Recv_accumulate together, so that neither waits for the other:
 *
 *     recvbuf[i] = incoming[i] op recvbuf[i]
 *
 * If `sendbuf` is MPI_IN_PLACE, `recvbuf` is sent, and `sendcount` and `sendtype` are ignored.
 * MPI_Sendrecv_accumulate is another name for this call.
 *
 * Collective: No.
 * Buffers: The two may overlap in any way, and what is sent is the value on entry. Both are free on
 * return. Overlap costs room for one whole message. MPI_IN_PLACE holds only a few megabytes on the
 * engine, unless the incoming message must be taken whole before the outgoing one can go, or `dest`
 * is more than 12 seconds late; and on the host route, between ranks of a node that are in this
 * call.
 * Order: Each half matches as its own call does, and the peers need not be in a Sendrecv.
 * Errors: Those of the two calls. If any argument is bad, nothing is sent.
 */
int MPIX_Sendrecv_accumulate(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                             int dest, int sendtag, void *recvbuf, MPI_Count recvcount,
                             MPI_Datatype recvtype, MPI_Op op, int source, int recvtag,
                             MPI_Comm comm, MPI_Status *status);
int MPI_Sendrecv_accumulate(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                            int dest, int sendtag, void *recvbuf, MPI_Count recvcount,
                            MPI_Datatype recvtype, MPI_Op op, int source, int recvtag,
                            MPI_Comm comm, MPI_Status *status);

/** Duplicate a communicator onto Accrue's engine.
 *
 * Does what MPI_Comm_dup does, for an intracommunicator or an intercommunicator. Accumulate calls
 * on `newcomm` run on the engine, and pair only with each other. A message takes bounded memory
 * there, but one for a user op is held while its receiver is outside Accrue's calls, and so is a
 * non-blocking one that the host MPI carries between nodes below MPI_THREAD_MULTIPLE.
 * Ordinary MPI calls also work on it, and never match those. Free it with MPI_Comm_free.
 * MPI_Comm_dup or MPI_Comm_split of it gives an ordinary communicator.
 *
 * `info` is MPI_INFO_NULL or holds settings, equal on all ranks: accrue_buffer, accrue_eager_limit,
 * accrue_chunk_size, accrue_direct_min, accrue_transport and accrue_kernels.
 *
 * Collective: Yes, over `comm`.
 * Buffers: `info` is free on return.
 * Errors: MPI_ERR_COMM, or MPI_ERR_ARG for a bad setting. The call also fails if no transport joins
 * two of the ranks.
 */
int Accrue_Comm_dup(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm);

/* ---- Non-blocking forms ---- */

/** Start an accumulating receive, a send, or both.
 *
 * Each starts the blocking call of the same name, and gives a `request` for Accrue_Wait,
 * Accrue_Test and their relatives. Once a send and its receive have both started, either completes
 * even while the other rank is blocked in an ordinary MPI call.
 *
 * Collective: No.
 * Buffers: Until the request completes, a send buffer must not change. A receive buffer may
 * change at any time, so the program must neither write nor read it; ACCRUE_CHECK=on finds writes.
 * Datatypes, the op and the communicator may be freed on return.
 * Order: Messages match in the order in which the calls were started. Pending receives may overlap
 * each other and lose no update, but are reduced in no fixed order; a halo fixes it.
 * Errors: Those of the blocking call. MPI_ERR_TRUNCATE comes from the call that completes the
 * request.
 */
int MPIX_Irecv_accumulate(void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op, int source,
                          int tag, MPI_Comm comm, Accrue_Request *request);
int MPIX_Isend_accumulate(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag,
                          MPI_Comm comm, Accrue_Request *request);
int MPIX_Isendrecv_accumulate(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                              int dest, int sendtag, void *recvbuf, MPI_Count recvcount,
                              MPI_Datatype recvtype, MPI_Op op, int source, int recvtag,
                              MPI_Comm comm, Accrue_Request *request);

/** Wait for requests to complete.
 *
 * These are MPI_Wait, MPI_Waitall and MPI_Waitany for Accrue's requests. A completed request is
 * freed and set to ACCRUE_REQUEST_NULL. Null requests are skipped, and give an empty status; if all
 * are null, `index` is MPI_UNDEFINED. MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE are accepted. The
 * host MPI keeps progressing during a wait.
 *
 * Collective: No.
 * Buffers: A completed request's buffers are free on return.
 * Order: A halo exchange changes its arrays inside the call that completes it. Accrue_Waitall
 * applies such exchanges in the order of `requests`.
 * Errors: MPI_ERR_COUNT, or the request's own error. For the latter Accrue_Waitall gives
 * MPI_ERR_IN_STATUS, and each status holds its request's class in MPI_ERROR.
 */
int Accrue_Wait(Accrue_Request *request, MPI_Status *status);
int Accrue_Waitall(int count, Accrue_Request requests[], MPI_Status *statuses);
int Accrue_Waitany(int count, Accrue_Request requests[], int *index, MPI_Status *status);

/** Complete requests if they are ready.
 *
 * These are MPI_Test and MPI_Testall for Accrue's requests. If the request, or every request, can
 * complete, they act as Accrue_Wait and Accrue_Waitall and set `flag` to 1. Otherwise they set it
 * to 0 and complete none. Either way they make progress.
 *
 * Collective: No.
 * Buffers: A request's buffers are free once `flag` is 1.
 * Errors: Those of Accrue_Wait and Accrue_Waitall.
 */
int Accrue_Test(Accrue_Request *request, int *flag, MPI_Status *status);
int Accrue_Testall(int count, Accrue_Request requests[], int *flag, MPI_Status *statuses);

/* ---- Halos ---- */

/** Make a halo from lists that both sides know.
 *
 * A halo is a plan: which entries of this rank's array go to whom, and into which entries the
 * incoming ones are reduced. It knows nothing of types. Send list k goes to `dests`[k] and is
 *
 *     send_indices[send_offsets[k] .. send_offsets[k + 1] - 1]
 *
 * and the receive lists are given likewise. This rank's n-th list to a rank pairs with that rank's
 * n-th list from this one. Ranks and indices may repeat, a rank may list itself, and lists for
 * MPI_PROC_NULL are skipped.
 *
 * Collective: Yes, over `comm`, which is any intracommunicator. `info` is as for Accrue_Comm_dup.
 * Buffers: The arrays are free on return.
 * Order: Exchanges reduce the receive lists in the order given, so that results are bitwise the
 * same on every run and transport.
 * Errors: Every rank returns the same one: for a negative count or index, offsets that decrease, a
 * rank out of range, or a list that has no partner of its length.
 */
int Accrue_Halo_create(int nsends, const int dests[], const int send_offsets[],
                       const int send_indices[], int nrecvs, const int sources[],
                       const int recv_offsets[], const int recv_indices[], MPI_Info info,
                       MPI_Comm comm, Accrue_Halo *halo);

/** Give a halo new lists for the same neighbours.
 *
 * Replaces the lists of a halo from Accrue_Halo_create, in that call's form. Their number, their
 * ranks and their order stay the same.
 *
 * Collective: No, but both sides of a list must change it between the same two exchanges.
 * Buffers: The arrays are free on return.
 * Errors: MPI_ERR_ARG for a negative index, offsets that decrease, another kind of halo, or one
 * with an exchange in flight. Lengths that disagree with a neighbour's fail the next exchange.
 */
int Accrue_Halo_set_lists(const int send_offsets[], const int send_indices[],
                          const int recv_offsets[], const int recv_indices[], Accrue_Halo halo);

/** Give a halo one new list.
 *
 * Send list or receive list `k` of a halo from Accrue_Halo_create becomes the `count` entries
 *
 *     first + indices[i]
 *
 * or, if `indices` is NULL, the range that starts at `first`. A range takes constant time.
 *
 * Collective: No, but both sides of a list must change it between the same two exchanges.
 * Buffers: `indices` is free on return.
 * Errors: MPI_ERR_COUNT, or MPI_ERR_ARG for a bad `k`, an entry below 0 or above INT_MAX, another
 * kind of halo, or one with an exchange in flight. The old list then stays.
 */
int Accrue_Halo_set_send_list(int k, int count, int first, const int indices[], Accrue_Halo halo);
int Accrue_Halo_set_recv_list(int k, int count, int first, const int indices[], Accrue_Halo halo);

/** Make a halo from ghosts that know their owners.
 *
 * Entry `ghosts`[i] on this rank is a ghost of entry `owner_indices`[i] on rank `owner_ranks`[i].
 * If `ghosts` is NULL, they are 0 .. `nghosts` - 1. Owners need not know who holds ghosts.
 * Accrue_Halo_accumulate reduces ghosts into their owners, and Accrue_Halo_update copies owners to
 * their ghosts.
 *
 * Collective: Yes, over `comm`, which is any intracommunicator. `info` is as for Accrue_Comm_dup.
 * Buffers: The arrays are free on return.
 * Order: An owner reduces its ghosts in order of rank, then as they are listed.
 * Errors: Every rank returns the same one: for a negative count or index, or a rank out of range.
 */
int Accrue_Halo_create_ghosts(int nghosts, const int ghosts[], const int owner_ranks[],
                              const int owner_indices[], MPI_Info info, MPI_Comm comm,
                              Accrue_Halo *halo);

/** Make a halo from global ids.
 *
 * Entry i has the id `ids`[i]. After an exchange, all entries with one id, on any ranks, hold the
 * reduction of them all. 0 is an ordinary id. An entry with a negative id is left alone.
 *
 * Collective: Yes, over `comm`, which is any intracommunicator. `info` is as for Accrue_Comm_dup.
 * Buffers: The arrays are free on return.
 * Order: Each rank first folds its own copies, in order of index. The ranks' subtotals are then
 * folded as MPI_Allreduce orders its operands, the lowest rank's on the left, so all copies end
 * bitwise equal. MPI_REPLACE gives the last.
 * Errors: Every rank returns the same one: for a negative count or a null array.
 */
int Accrue_Halo_create_shared(int nentries, const int64_t ids[], MPI_Info info, MPI_Comm comm,
                              Accrue_Halo *halo);

/** Make a halo of ghosts and owners from global ids.
 *
 * Entry i has the id `ids`[i]. On entry `owned`[i] is 1 if it owns that id, 0 if it is a ghost, or
 * ACCRUE_ANY_OWNER. Of an id that no entry claims, the first such entry on the lowest rank becomes
 * the owner. On return `owned`[i] is 1 or 0. An entry with a negative id takes no part, and counts
 * as owned unless it was 0. The halo has a direction, as one from Accrue_Halo_create_ghosts has.
 *
 * Collective: Yes, over `comm`, which is any intracommunicator. `info` is as for Accrue_Comm_dup.
 * Buffers: The arrays are free on return.
 * Order: As for Accrue_Halo_create_ghosts.
 * Errors: Every rank returns the same one, and leaves `owned` alone: for an id with two owners or
 * none possible, another value in `owned`, a negative count or a null array.
 */
int Accrue_Halo_create_owned(int nentries, const int64_t ids[], int owned[], MPI_Info info,
                             MPI_Comm comm, Accrue_Halo *halo);

/** Make a halo for a block of a structured grid.
 *
 * Along axis d, this rank's array holds the global points
 *
 *     start[d] .. start[d] + sizes[d] - 1
 *
 * guard cells included, for 1 to 8 axes. `periods`[d] is the number of distinct points on a
 * periodic axis, and 0 on any other. `order` is MPI_ORDER_C or MPI_ORDER_FORTRAN. After an
 * exchange, all copies of a point hold the reduction of them all.
 *
 * Collective: Yes, over `comm`, which is any intracommunicator. `info` is as for Accrue_Comm_dup.
 * Buffers: The arrays are free on return.
 * Order: As for Accrue_Halo_create_shared.
 * Along a periodic axis that every block spans whole, each rank first folds its own opposite faces.
 * Errors: Every rank returns the same one: for a bad `ndims` or `order`, a negative size or period,
 * or ranks that describe different grids.
 */
int Accrue_Halo_create_grid(int ndims, const int start[], const int sizes[], const int periods[],
                            int order, MPI_Info info, MPI_Comm comm, Accrue_Halo *halo);

/** Make a halo for a grid block that owns a box.
 *
 * The block is as for Accrue_Halo_create_grid. It owns the global points
 *
 *     owned_start[d] .. owned_start[d] + owned_sizes[d] - 1
 *
 * which lie inside it, and its other entries are ghosts. Accrue_Halo_update fills them, edges and
 * corners too, and Accrue_Halo_accumulate reduces them into their owners. A ghost that no rank
 * owns, as beyond a wall, is left alone.
 *
 * Collective: Yes, over `comm`, which is any intracommunicator. `info` is as for Accrue_Comm_dup.
 * Buffers: The arrays are free on return.
 * Order: An owner reduces its ghosts in order of rank, then of index.
 * Errors: Those of Accrue_Halo_create_grid, and on every rank MPI_ERR_ARG for a box that leaves its
 * block or overlaps a box, its own periodic image included.
 */
int Accrue_Halo_create_grid_owned(int ndims, const int start[], const int sizes[],
                                  const int owned_start[], const int owned_sizes[],
                                  const int periods[], int order, MPI_Info info, MPI_Comm comm,
                                  Accrue_Halo *halo);

/** Ask which entries a halo uses.
 *
 * Accrue_Halo_get_extent gives the least number of entries that the array of ghosts needs, in
 * `send_entries`, and that of owners, in `recv_entries`. On a shared or grid halo they are equal.
 * Accrue_Halo_get_boundary sets `boundary`[i], for the first `nentries`, to 1 if entry i goes to or
 * comes from another rank, and else to 0.
 *
 * Collective: No.
 * Errors: MPI_ERR_COUNT, or MPI_ERR_ARG for a null halo.
 */
int Accrue_Halo_get_extent(Accrue_Halo halo, MPI_Count *send_entries, MPI_Count *recv_entries);
int Accrue_Halo_get_boundary(Accrue_Halo halo, int nentries, int boundary[]);

/** Free a halo.
 *
 * Frees the plan and its buffers, and sets `halo` to ACCRUE_HALO_NULL. It may be called after
 * MPI_Finalize.
 *
 * Collective: No, but every rank should free its own.
 * Errors: MPI_ERR_ARG for a null halo, or one with an exchange in flight.
 */
int Accrue_Halo_free(Accrue_Halo *halo);

/** Reduce entries across a halo.
 *
 * For each pair of lists in turn, and each position j in them,
 *
 *     recvbuf[recv[j]] = sender's sendbuf[send[j]] op recvbuf[recv[j]]
 *
 * An entry is one element of `entry`, and an index counts its extents. If `sendbuf` is
 * MPI_IN_PLACE, `recvbuf` serves as both. Accrue_Halo_accumulate_fields does that for `nfields`
 * arrays, in one message to each neighbour.
 *
 * On a shared or grid halo, each entry of `recvbuf` that has an id becomes the reduction of that
 * id's entries in every rank's `sendbuf`.
 *
 * Collective: Among neighbours only, who start a halo's exchanges in the same order.
 * Buffers: What is sent is the value on entry, so nothing that arrives is passed on. Sent entries
 * are not zeroed. The arrays are free on return.
 * No two of `fields` may have an entry in common.
 * Order: As the halo's constructor says, and never that of arrival.
 * Errors: MPI_ERR_BUFFER, MPI_ERR_COUNT, MPI_ERR_TYPE or MPI_ERR_OP for that argument, and
 * MPI_ERR_ARG for a null halo. The call also fails if a neighbour's list has another length.
 */
int Accrue_Halo_accumulate(const void *sendbuf, void *recvbuf, MPI_Datatype entry, MPI_Op op,
                           Accrue_Halo halo);
int Accrue_Halo_accumulate_fields(int nfields, void *const fields[], MPI_Datatype entry, MPI_Op op,
                                  Accrue_Halo halo);

/** Copy owners' entries to their ghosts.
 *
 * Runs the halo backwards, and stores:
 *
 *     sender's ghostbuf[send[j]] = ownerbuf[recv[j]]
 *
 * If `ownerbuf` is MPI_IN_PLACE, `ghostbuf` serves as both.
 *
 * Collective: Among neighbours only, who start a halo's exchanges in the same order.
 * Buffers: What is sent is the value on entry. The arrays are free on return.
 * Order: Lists are stored in the order given.
 * Errors: Those of Accrue_Halo_accumulate, and MPI_ERR_ARG for a shared or grid halo.
 */
int Accrue_Halo_update(const void *ownerbuf, void *ghostbuf, MPI_Datatype entry, Accrue_Halo halo);

/** Exchange several arrays across a halo, each in its own way.
 *
 * With `direction` ACCRUE_TO_OWNERS this is Accrue_Halo_accumulate in place for each of `fields`,
 * and with ACCRUE_TO_GHOSTS it runs backwards, as Accrue_Halo_update does. All travel in one
 * message to each neighbour. An Accrue_Field has the members
 *
 *     void *buf;  MPI_Datatype entry;  MPI_Op op;  const void *shifts;
 *
 * `shifts` is NULL or, for periodic images on a halo from Accrue_Halo_create, one packed entry for
 * each list that this rank sends, which towards ghosts are its receive lists. Entry k of it, unless
 * that is all zeros, is added to every entry of list k as it leaves. The array does not change.
 *
 * Collective: Among neighbours only, who start a halo's exchanges in the same order.
 * Buffers: What is sent is the value on entry. No two fields may have an entry in common.
 * Order: As the halo's constructor says, and never that of arrival.
 * Errors: Those of Accrue_Halo_accumulate. MPI_ERR_ARG for a bad `direction`, ACCRUE_TO_GHOSTS on a
 * halo without owners, or `shifts` on another kind of halo. With `shifts`, `entry` must take
 * MPI_SUM.
 */
int Accrue_Halo_exchange(int nfields, const Accrue_Field fields[], int direction, Accrue_Halo halo);

/** Start an exchange across a halo.
 *
 * Each starts the blocking call of the same name, and gives a `request` for Accrue_Wait,
 * Accrue_Test and their relatives. Several exchanges may be in flight, each buffering up to what
 * its lists hold.
 *
 * Collective: Among neighbours only. They start the exchanges of one halo in the same order, and
 * those of different halos in any order.
 * Buffers: What is sent is read at the start. The arrays change only inside the call that completes
 * the request. Until then the caller may go on adding to entries that it receives into and does not
 * send. `fields` and its `shifts` are free on return. On a shared or grid halo used in place,
 * entries that are not on the boundary are read only by the call that completes it.
 * Order: As for the blocking call. Accrue_Waitall applies exchanges in the order of its array.
 * Errors: Those of the blocking call. A neighbour's fault is reported on completion.
 */
int Accrue_Halo_iaccumulate(const void *sendbuf, void *recvbuf, MPI_Datatype entry, MPI_Op op,
                            Accrue_Halo halo, Accrue_Request *request);
int Accrue_Halo_iupdate(const void *ownerbuf, void *ghostbuf, MPI_Datatype entry, Accrue_Halo halo,
                        Accrue_Request *request);
int Accrue_Halo_iaccumulate_fields(int nfields, void *const fields[], MPI_Datatype entry, MPI_Op op,
                                   Accrue_Halo halo, Accrue_Request *request);
int Accrue_Halo_iexchange(int nfields, const Accrue_Field fields[], int direction, Accrue_Halo halo,
                          Accrue_Request *request);

/* ---- One-sided calls ---- */

/** Open or close an MPI window to Accrue's one-sided calls.
 *
 * `win` comes from MPI_Win_create, MPI_Win_allocate or MPI_Win_allocate_shared, and `comm` has its
 * group. Sizes and displacement units may differ by rank. An attached window has
 * ACCRUE_WIN_COUNTERS notification counters on each rank, which start at 0. Accrue_Win_detach
 * completes all updates. MPI_Win_free does the same for a window that is still attached.
 *
 * Collective: Yes, over the window's group.
 * Buffers: The window's memory may change at any time while it is attached, in the floating-point
 * mode of this rank's latest attach, flush, fence or notification wait or test on the window. A
 * flush of one other rank that it updates directly does not count.
 * Errors: MPI_ERR_COMM if the groups differ. The calls also refuse a dynamic window, a second
 * attach, and a detach of a window that is not attached. On MPICH 4.0, attach refuses a window that
 * was made before the library was loaded. Between nodes it needs UCX or MPI_THREAD_MULTIPLE.
 */
int Accrue_Win_attach(MPI_Win win, MPI_Comm comm);
int Accrue_Win_detach(MPI_Win win);

/** Make or free a window whose parts the ranks of a node update directly.
 *
 * Accrue_Win_allocate is MPI_Win_allocate and Accrue_Win_attach in one. Its memory is shared
 * inside each node, so a one-sided call there sends nothing. MPI's own calls may be
 * used on `win` too, but its flavor is unspecified. Accrue_Win_free completes all updates, frees
 * any window as MPI_Win_free does, and sets `win` to MPI_WIN_NULL.
 *
 * Collective: Yes, over `comm`. Freeing one that has been detached counts as a call on `comm` too.
 * Errors: Every rank returns the same one: MPI_ERR_NO_MEM if shared memory is short, MPI_ERR_SIZE,
 * MPI_ERR_DISP, MPI_ERR_COMM or MPI_ERR_ARG for that argument, or one of Accrue_Win_attach's.
 */
int Accrue_Win_allocate(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                        MPI_Win *win);
int Accrue_Win_free(MPI_Win *win);

/** Reduce data into another rank's window.
 *
 * With `base` lying `disp` displacement units into the window of rank `target`,
 *
 *     base[i] = origin[i] op base[i]
 *
 * where `op` is predefined or MPI_REPLACE. Accrue_Accumulate_notify then adds 1 to the target's
 * `counter`, once the data is visible there. Accrue_Accumulate_indexed does
 *
 *     base[indices[i]] = origin[i] op base[indices[i]]
 *
 * for `count` elements of `entry`, and its indices may repeat. No epoch is needed, and any of MPI's
 * may be open. Updates complete even while the target computes and calls nothing.
 *
 * Collective: No.
 * Buffers: `origin` and `indices` are free on return. The target's own loads see the result after a
 * notification or Accrue_Win_fence.
 * Order: Updates from one origin to one target are applied in order, and all on one window are
 * atomic per element. They are neither ordered nor atomic with MPI's own one-sided calls, and MPI's
 * flushes do not complete them.
 * Errors: MPI_ERR_RMA_RANGE, before anything is changed, if a displacement or index falls outside
 * the target's window. MPI_ERR_BUFFER, MPI_ERR_COUNT, MPI_ERR_TYPE, MPI_ERR_OP, MPI_ERR_RANK or
 * MPI_ERR_WIN for that argument, and MPI_ERR_ARG for `counter`.
 */
int Accrue_Accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
                      int target, MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type,
                      MPI_Op op, MPI_Win win);
int Accrue_Accumulate_notify(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
                             int target, MPI_Aint disp, MPI_Count target_count,
                             MPI_Datatype target_type, MPI_Op op, int counter, MPI_Win win);
int Accrue_Accumulate_indexed(const void *origin, MPI_Count count, MPI_Datatype entry, int target,
                              MPI_Aint disp, const int indices[], MPI_Op op, MPI_Win win);

/** Read another rank's window, and perhaps change it.
 *
 * These are MPI's calls of the same names. Accrue_Get copies the target's values to `origin`.
 * Accrue_Get_accumulate copies them to `result`, and then does what Accrue_Accumulate does, unless
 * `op` is MPI_NO_OP. Accrue_Fetch_and_op is the same for one value of a predefined `datatype`.
 * Accrue_Compare_and_swap copies one integer, logical or byte to `result`, and stores `origin` in
 * its place if it equals `compare`. They complete even while the target computes and calls nothing.
 *
 * Collective: No.
 * Buffers: What is fetched is valid after the next flush of that target or fence, and must be left
 * alone until then, so many calls can be in flight. All else is free on return.
 * Order: As for Accrue_Accumulate, with which they are ordered and atomic per element.
 * Errors: Those of Accrue_Accumulate.
 */
int Accrue_Get(void *origin, MPI_Count origin_count, MPI_Datatype origin_type, int target,
               MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win);
int Accrue_Get_accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
                          void *result, MPI_Count result_count, MPI_Datatype result_type,
                          int target, MPI_Aint disp, MPI_Count target_count,
                          MPI_Datatype target_type, MPI_Op op, MPI_Win win);
int Accrue_Fetch_and_op(const void *origin, void *result, MPI_Datatype datatype, int target,
                        MPI_Aint disp, MPI_Op op, MPI_Win win);
int Accrue_Compare_and_swap(const void *origin, const void *compare, void *result,
                            MPI_Datatype datatype, int target, MPI_Aint disp, MPI_Win win);

/** Take notifications from a window's counter.
 *
 * Accrue_Win_wait_notify waits until this rank's `counter` holds at least `count`, and subtracts
 * `count`. Accrue_Win_test_notify does the same and sets `flag` to 1 if it need not wait, and
 * otherwise sets `flag` to 0 and takes nothing.
 *
 * Collective: No.
 * Order: The updates that gave those notifications, and earlier ones from the same origins, are
 * visible to this rank's loads on return.
 * Errors: MPI_ERR_ARG unless 0 <= `counter` < ACCRUE_WIN_COUNTERS, MPI_ERR_COUNT or MPI_ERR_WIN.
 */
int Accrue_Win_wait_notify(int counter, MPI_Count count, MPI_Win win);
int Accrue_Win_test_notify(int counter, MPI_Count count, MPI_Win win, int *flag);

/** Wait until this rank's updates are applied.
 *
 * Returns when the updates that this rank has made to `target`, or to every target, are applied
 * there, and what it has fetched has come. The target needs to call nothing.
 *
 * Collective: No.
 * Order: A later MPI_Get sees the result.
 * Errors: MPI_ERR_RANK or MPI_ERR_WIN.
 */
int Accrue_Win_flush(int target, MPI_Win win);
int Accrue_Win_flush_all(MPI_Win win);

/** Wait until all ranks' updates are applied.
 *
 * Returns when the updates that any rank made before its own call are applied. It opens and closes
 * none of MPI's epochs.
 *
 * Collective: Yes, over the window's group.
 * Order: This rank's loads see those updates on return.
 * Errors: MPI_ERR_WIN.
 */
int Accrue_Win_fence(MPI_Win win);

/* ---- Memory that neighbours read directly ---- */

/** Allocate or free memory that ranks on the same node can read.
 *
 * Accrue_Alloc_shared takes `size` bytes, which may differ by rank, from the node's shared memory,
 * and stores their address in the pointer that `baseptr` points to. It is ordinary memory. When an
 * engine send or a halo's source of at least ACCRUE_DIRECT_MIN bytes (32 MiB) lies in it, a
 * receiver on the same node reduces straight from it, without a copy. No result changes.
 * Accrue_Free_shared takes that address.
 *
 * Collective: Both are, over `comm`.
 * Buffers: The memory lasts until it is freed, which needs every operation on it to be complete. It
 * outlives `comm` and MPI_Finalize, after which freeing it is local.
 * Errors: MPI_ERR_NO_MEM on every rank if shared memory is short. MPI_ERR_COMM, and MPI_ERR_ARG for
 * a negative `size` or for a `base` that did not come from Accrue_Alloc_shared.
 */
int Accrue_Alloc_shared(MPI_Aint size, MPI_Comm comm, void *baseptr);
int Accrue_Free_shared(void *base);

/* ---- Errors and statistics ---- */

/** Describe this thread's last error.
 *
 * Gives a text that names the call that failed, the argument and its value. It is empty before the
 * first error, and a call that succeeds does not clear it.
 *
 * Collective: No.
 * Buffers: The text belongs to the library, and lasts until this thread's next Accrue call or its
 * end.
 */
const char *Accrue_Last_error(void);

/** Read one of this process's statistics.
 *
 * Sets `value` to the counter called `name`, such as "buffered_bytes_peak", "host_streamed_bytes"
 * or "shm_bytes". Traffic is counted where it is received. The manual's page on errors and limits
 * lists the names.
 *
 * Collective: No.
 * Errors: MPI_ERR_ARG for an unknown `name`. It is returned without calling any error handler.
 */
int Accrue_Get_stat(const char *name, MPI_Count *value);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
