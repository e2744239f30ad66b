! The module accrue beside "use mpi": statuses, many requests, and a window.
program use_mpi
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_ptr
  use mpi
  use accrue
  implicit none
  integer, parameter :: n = 5000
  integer :: rank, engine, win, i, which, ierror
  integer :: status(MPI_STATUS_SIZE), statuses(MPI_STATUS_SIZE, n), requests(n)
  integer, asynchronous :: sums(n), old
  integer, pointer :: counter
  type(c_ptr) :: base

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, engine, ierror)
  sums = 1
  call MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, MPI_INTEGER, 1 - rank, 7, sums, n, MPI_INTEGER, &
      MPI_SUM, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, status, ierror)
  call MPI_Get_count(status, MPI_INTEGER, i, ierror)
  if (any([status(MPI_SOURCE), status(MPI_TAG), i] /= [1 - rank, 7, n])) error stop 1

  do i = 1, n
    call MPIX_Irecv_accumulate(sums(i), 1, MPI_INTEGER, MPI_SUM, 1 - rank, i, engine, &
        requests(i), ierror)
  end do
  do i = 1, n
    call MPIX_Send_accumulate(i, 1_MPI_COUNT_KIND, MPI_INTEGER, 1 - rank, i, engine, ierror)
  end do
  call Accrue_Waitany(1, requests, which, MPI_STATUS_IGNORE, ierror)
  call Accrue_Waitall(n, requests, statuses, ierror)
  if (which /= 1 .or. any(requests /= ACCRUE_REQUEST_NULL)) error stop 2
  if (any(sums /= [(2 + i, i = 1, n)]) .or. statuses(MPI_TAG, n) /= n) error stop 3
  call Accrue_Waitall(n, requests, MPI_STATUSES_IGNORE, ierror)

  call Accrue_Win_allocate(4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, engine, base, win, ierror)
  call c_f_pointer(base, counter)
  counter = 10 + rank
  call Accrue_Win_fence(win, ierror)
  call Accrue_Fetch_and_op(1, old, MPI_INTEGER, 1 - rank, 0_MPI_ADDRESS_KIND, MPI_SUM, win, ierror)
  call Accrue_Win_free(win, ierror)
  if (old /= 11 - rank .or. win /= MPI_WIN_NULL) error stop 4
  call MPI_Comm_free(engine, ierror)
  if (rank == 0) print '(a)', 'tally: 1 passed, 0 failed'
  call MPI_Finalize(ierror)
end program
