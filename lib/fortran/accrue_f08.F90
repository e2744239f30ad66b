! Accrue for Fortran 2008, in the style of mpi_f08.

module accrue_f08_handles
  use, intrinsic :: iso_c_binding, only: c_int
  use mpi_f08, only: MPI_ADDRESS_KIND, MPI_Comm, MPI_COUNT_KIND, MPI_Datatype, MPI_Info, MPI_Op, &
      MPI_Status, MPI_Win
  implicit none
  private :: c_int, request_equal, request_unequal, halo_equal, halo_unequal

  ! Each holds the integer that the module accrue uses, as MPI's own types do.
  type, bind(C) :: Accrue_Request
    integer(c_int) :: MPI_VAL = 0
  end type

  type, bind(C) :: Accrue_Halo
    integer(c_int) :: MPI_VAL = 0
  end type

  type(Accrue_Request), parameter :: ACCRUE_REQUEST_NULL = Accrue_Request()
  type(Accrue_Halo), parameter :: ACCRUE_HALO_NULL = Accrue_Halo()

  interface operator(==)
    module procedure request_equal, halo_equal
  end interface

  interface operator(/=)
    module procedure request_unequal, halo_unequal
  end interface

contains

  elemental logical function request_equal(a, b)
    type(Accrue_Request), intent(in) :: a, b
    request_equal = a%MPI_VAL == b%MPI_VAL
  end function

  elemental logical function request_unequal(a, b)
    type(Accrue_Request), intent(in) :: a, b
    request_unequal = a%MPI_VAL /= b%MPI_VAL
  end function

  elemental logical function halo_equal(a, b)
    type(Accrue_Halo), intent(in) :: a, b
    halo_equal = a%MPI_VAL == b%MPI_VAL
  end function

  elemental logical function halo_unequal(a, b)
    type(Accrue_Halo), intent(in) :: a, b
    halo_unequal = a%MPI_VAL /= b%MPI_VAL
  end function

end module

#define MODULE_NAME accrue_f08
#define HANDLES accrue_f08_handles
#define DEFAULT_COUNTS accrue_f08_default_counts
#define LARGE_COUNTS accrue_f08_large_counts
#define COMM_TYPE type(MPI_Comm)
#define INFO_TYPE type(MPI_Info)
#define DATATYPE_TYPE type(MPI_Datatype)
#define OP_TYPE type(MPI_Op)
#define WIN_TYPE type(MPI_Win)
#define REQUEST_TYPE type(Accrue_Request)
#define HALO_TYPE type(Accrue_Halo)
#define STATUS_TYPE type(MPI_Status)
#define STATUS_SHAPE
#include "modules.inc"

subroutine report_f08_constants() bind(C, name="accrue_f08_report_f08_constants")
  use mpi_f08, only: MPI_BOTTOM, MPI_IN_PLACE, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE
#include "constants.inc"
end subroutine
