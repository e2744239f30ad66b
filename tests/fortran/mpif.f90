! The module accrue in an old code's manner: mpif.h, implicit types, and a halo in a common block.
subroutine set_up(ids, n)
  use accrue
  include 'mpif.h'
  integer(8) ids(2, 2, *)
  common /plan/ mesh
  call Accrue_Halo_create_shared(n, ids, MPI_INFO_NULL, MPI_COMM_WORLD, mesh, ierr)
  if (ierr /= MPI_SUCCESS .or. mesh == ACCRUE_HALO_NULL) error stop 1
end subroutine

subroutine dssum(u)
  use accrue
  include 'mpif.h'
  double precision u(*)
  common /plan/ mesh
  call Accrue_Halo_iaccumulate(MPI_IN_PLACE, u, MPI_DOUBLE_PRECISION, MPI_SUM, mesh, ireq, ierr)
  call Accrue_Wait(ireq, MPI_STATUS_IGNORE, ierr)
  if (ireq /= ACCRUE_REQUEST_NULL .or. any(MPI_STATUS_IGNORE /= 0)) error stop 2
end subroutine

program mpif
  use accrue
  include 'mpif.h'
  integer(8) ids(4)
  double precision u(4)
  common /plan/ mesh
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, np, ierr)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, ierr)
  ids = [0, 0, me + 1, -1]
  u = 1
  call set_up(ids, 4)
  call dssum(u)
  if (any(nint(u) /= [2 * np, 2 * np, 1, 1])) error stop 3
  stale = mesh
  call Accrue_Halo_free(mesh, ierr)
  if (mesh /= ACCRUE_HALO_NULL) error stop 4
  call Accrue_Halo_update(MPI_IN_PLACE, u, MPI_DOUBLE_PRECISION, nint(stale), ierr)
  if (ierr /= MPI_ERR_ARG) error stop 5
  if (me == 0) print '(a)', 'tally: 1 passed, 0 failed'
  call MPI_Finalize(ierr)
end program
