! The Fortran side of fortran.c: each routine here has a twin there.
module fortran_calls
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_int, c_ptr
  use mpi_f08
  use accrue_f08
  implicit none

  integer(MPI_ADDRESS_KIND), parameter :: disp = 0
  double precision, pointer, asynchronous :: terms(:), sums(:)
  integer :: n, peer, offsets(2)
  integer, allocatable :: in_order(:), scattered(:)
  type(MPI_Comm) :: comm
  type(MPI_Win) :: win
  type(Accrue_Halo) :: halo

contains

  subroutine fortran_begin(source, result, count, partner, comm_value, win_value) bind(C)
    type(c_ptr), value :: source, result
    integer(c_int), value :: count, partner, comm_value, win_value
    integer :: i
    n = count
    peer = partner
    comm%MPI_VAL = comm_value
    win%MPI_VAL = win_value
    call c_f_pointer(source, terms, [n])
    call c_f_pointer(result, sums, [n])
    offsets = [1, n + 1]
    in_order = [(i, i = 1, n)]
    scattered = mod((in_order - 1) * 37, n) + 1
    call Accrue_Halo_create(1, [peer], offsets, in_order, 1, [peer], offsets, scattered, &
        MPI_INFO_NULL, MPI_COMM_WORLD, halo)
  end subroutine

  subroutine fortran_end() bind(C)
    call Accrue_Halo_free(halo)
  end subroutine

  subroutine fortran_sendrecv() bind(C)
    call MPIX_Sendrecv_accumulate(terms, n, MPI_DOUBLE_PRECISION, peer, 0, sums, n, &
        MPI_DOUBLE_PRECISION, MPI_SUM, peer, 0, comm, MPI_STATUS_IGNORE)
  end subroutine

  subroutine fortran_nonblocking() bind(C)
    type(Accrue_Request) :: requests(2)
    call MPIX_Irecv_accumulate(sums, n, MPI_DOUBLE_PRECISION, MPI_SUM, peer, 0, comm, requests(1))
    call MPIX_Isend_accumulate(terms, n, MPI_DOUBLE_PRECISION, peer, 0, comm, requests(2))
    call Accrue_Waitall(2, requests, MPI_STATUSES_IGNORE)
  end subroutine

  subroutine fortran_halo() bind(C)
    call Accrue_Halo_accumulate(terms, sums, MPI_DOUBLE_PRECISION, MPI_SUM, halo)
  end subroutine

  subroutine fortran_set_lists() bind(C)
    call Accrue_Halo_set_lists(offsets, in_order, offsets, scattered, halo)
    call fortran_halo()
  end subroutine

  subroutine fortran_indexed() bind(C)
    call Accrue_Accumulate_indexed(terms, n, MPI_DOUBLE_PRECISION, peer, disp, scattered, MPI_SUM, &
        win)
    call Accrue_Win_fence(win)
  end subroutine

  subroutine fortran_notify() bind(C)
    call Accrue_Accumulate_notify(terms, n, MPI_DOUBLE_PRECISION, peer, disp, n, &
        MPI_DOUBLE_PRECISION, MPI_SUM, 0, win)
    call Accrue_Win_wait_notify(0, 1, win)
  end subroutine

end module
