! What the Fortran tests share: the ranks in a ring, and expectations combined across ranks.
module checks
  use mpi_f08
  implicit none

  integer, protected :: rank, nranks, left, right
  integer, private :: passed = 0, failed = 0
  logical, private :: holds = .true.

contains

  subroutine checks_begin()
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, nranks)
    left = modulo(rank - 1, nranks)
    right = modulo(rank + 1, nranks)
  end subroutine

  subroutine expect(condition, claim)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: claim
    if (.not. condition) print '(a, i0, 2a)', 'rank ', rank, ': not so: ', claim
    holds = holds .and. condition
  end subroutine

  ! Collective. The expectations since the last verdict make one test.
  subroutine verdict(name)
    character(len=*), intent(in) :: name
    call MPI_Allreduce(MPI_IN_PLACE, holds, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD)
    if (rank == 0) print '(2a)', merge('ok     ', 'FAILED ', holds), name
    passed = passed + merge(1, 0, holds)
    failed = failed + merge(0, 1, holds)
    holds = .true.
  end subroutine

  subroutine checks_end()
    if (rank == 0) print '(a, i0, a, i0, a)', 'tally: ', passed, ' passed, ', failed, ' failed'
    call MPI_Finalize()
    if (failed > 0) error stop 1
  end subroutine

end module
