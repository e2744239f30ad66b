! One interface: MODULE_NAME, and the two modules of calls with counts that it is made from. HANDLES
! is the module that has its types of handles.

module LARGE_COUNTS
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t, c_intptr_t
  use HANDLES
#define COUNT_KIND c_int64_t
#define BINDING(call) bind(C, name="accrue_f08_" // call // "_c")
#include "counted.inc"
#undef COUNT_KIND
#undef BINDING
end module

module DEFAULT_COUNTS
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t, c_intptr_t
  use HANDLES
#define COUNT_KIND c_int
#define BINDING(call) bind(C, name="accrue_f08_" // call)
#include "counted.inc"
end module

module MODULE_NAME
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_int, c_int64_t, c_intptr_t, &
      c_null_char, c_null_ptr, c_ptr, c_size_t
  use HANDLES
  use DEFAULT_COUNTS
  use LARGE_COUNTS
#include "module.inc"
end module
