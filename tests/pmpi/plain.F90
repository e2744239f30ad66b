! A program that knows nothing of Accrue, in the binding that BINDING picks: 1 to 3.
program plain
#if BINDING == 3
  use mpi_f08
  implicit none
  type(MPI_Win) :: win
#elif BINDING == 2
  use mpi
  implicit none
  integer :: win
#else
  implicit none
  include 'mpif.h'
  integer :: win
#endif
  integer, asynchronous :: total(4) = 0, one(1) = 1
  integer :: rank, ranks, ierror
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call MPI_Win_create(total, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
  call MPI_Win_fence(0, win, ierror)
  call MPI_Accumulate(one, 1, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, MPI_SUM, win, &
      ierror)
  call MPI_Win_fence(0, win, ierror)
  call MPI_Win_free(win, ierror)
  call MPI_Finalize(ierror)
  if (rank == 0 .and. total(1) /= ranks) error stop 1
end program
