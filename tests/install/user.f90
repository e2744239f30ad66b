! A user's Fortran program, built against the installed copy.
program user
  use mpi_f08
  use accrue_f08
  implicit none
  integer :: rank, total

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  total = rank + 1
  call MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, MPI_INTEGER, 1 - rank, 0, total, 1, MPI_INTEGER, &
      MPI_SUM, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Finalize()
  if (total /= 3) error stop 'wrong sum'
end program
