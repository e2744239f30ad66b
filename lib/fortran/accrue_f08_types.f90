! The handles of accrue_f08, and the addresses of mpi_f08's special constants.
module accrue_f08_types
  use, intrinsic :: iso_c_binding, only: c_associated, c_int, c_null_ptr, c_ptr
  use mpi_f08, only: MPI_Datatype, MPI_Op
  implicit none
  private
  public :: operator(==), operator(/=)

  type, bind(C), public :: Accrue_Request
    type(c_ptr), private :: handle = c_null_ptr
  end type

  ! Laid out as struct fortran_halo.
  type, bind(C), public :: Accrue_Halo
    type(c_ptr), private :: handle = c_null_ptr
    integer(c_int), private :: nsends = 0, nrecvs = 0
  end type

  ! Laid out as struct fortran_field.
  type, bind(C), public :: Accrue_Field
    type(c_ptr) :: buf
    type(MPI_Datatype) :: entry
    type(MPI_Op) :: op
    type(c_ptr) :: shifts = c_null_ptr
  end type

  type(Accrue_Request), parameter, public :: ACCRUE_REQUEST_NULL = Accrue_Request()
  type(Accrue_Halo), parameter, public :: ACCRUE_HALO_NULL = Accrue_Halo()

  interface operator(==)
    module procedure request_equal, halo_equal
  end interface

  interface operator(/=)
    module procedure request_unequal, halo_unequal
  end interface

contains

  elemental logical function request_equal(a, b)
    type(Accrue_Request), intent(in) :: a, b
    request_equal = same_pointer(a%handle, b%handle)
  end function

  elemental logical function request_unequal(a, b)
    type(Accrue_Request), intent(in) :: a, b
    request_unequal = .not. same_pointer(a%handle, b%handle)
  end function

  elemental logical function halo_equal(a, b)
    type(Accrue_Halo), intent(in) :: a, b
    halo_equal = same_pointer(a%handle, b%handle)
  end function

  elemental logical function halo_unequal(a, b)
    type(Accrue_Halo), intent(in) :: a, b
    halo_unequal = .not. same_pointer(a%handle, b%handle)
  end function

  pure logical function same_pointer(a, b)
    type(c_ptr), intent(in) :: a, b
    same_pointer = c_associated(a, b) .or. .not. (c_associated(a) .or. c_associated(b))
  end function

  ! These constants are known by their addresses, which only Fortran can take on every MPI.
  subroutine report_constants() bind(C, name="accrue_f08_report_constants")
    use mpi_f08, only: MPI_BOTTOM, MPI_IN_PLACE, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE
    interface
      subroutine note_constants(bottom, in_place, status_ignore, statuses_ignore) &
          bind(C, name="accrue_f08_note_constants")
        type(*), dimension(..), intent(in) :: bottom, in_place, status_ignore, statuses_ignore
      end subroutine
    end interface
    call note_constants(MPI_BOTTOM, MPI_IN_PLACE, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
  end subroutine

end module
