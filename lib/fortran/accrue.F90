! Accrue with integer handles, for programs that have "use mpi" or include mpif.h.

module accrue_handles
  implicit none
  integer, parameter :: ACCRUE_REQUEST_NULL = 0, ACCRUE_HALO_NULL = 0
end module

#define MODULE_NAME accrue
#define HANDLES accrue_handles
#define DEFAULT_COUNTS accrue_default_counts
#define LARGE_COUNTS accrue_large_counts
#define COMM_TYPE integer(c_int)
#define INFO_TYPE integer(c_int)
#define DATATYPE_TYPE integer(c_int)
#define OP_TYPE integer(c_int)
#define WIN_TYPE integer(c_int)
#define REQUEST_TYPE integer(c_int)
#define HALO_TYPE integer(c_int)
#define STATUS_TYPE integer(c_int)
#define STATUS_SHAPE (*)
#include "modules.inc"

subroutine report_constants() bind(C, name="accrue_f08_report_constants")
  include 'mpif.h'
#include "constants.inc"
end subroutine
