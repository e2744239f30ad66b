! The body of both modules, after their use statements. The calls are bound straight to C, in calls.c;
! only logicals and strings are converted here.
  implicit none
  private :: c_char, c_f_pointer, c_int, c_int64_t, c_intptr_t, c_null_char, c_null_ptr, c_ptr, &
      c_size_t

  ! Laid out as struct fortran_field.
  type, bind(C) :: Accrue_Field
    type(c_ptr) :: buf
    DATATYPE_TYPE :: entry
    OP_TYPE :: op
    type(c_ptr) :: shifts = c_null_ptr
  end type

  integer, parameter :: ACCRUE_WIN_COUNTERS = 64
  integer, parameter :: ACCRUE_TO_OWNERS = 0, ACCRUE_TO_GHOSTS = 1, ACCRUE_ANY_OWNER = 2

  interface
    subroutine Accrue_Comm_dup(comm, info, newcomm, ierror) BINDING("comm_dup")
      import
      COMM_TYPE, intent(in) :: comm
      INFO_TYPE, intent(in) :: info
      COMM_TYPE, intent(out) :: newcomm
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Wait(request, status, ierror) BINDING("wait")
      import
      REQUEST_TYPE, intent(inout) :: request
      STATUS_TYPE :: status STATUS_SHAPE
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Waitall(count, requests, statuses, ierror) BINDING("waitall")
      import
      integer(c_int), value :: count
      REQUEST_TYPE, intent(inout) :: requests(*)
      STATUS_TYPE :: statuses(*)
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Waitany(count, requests, index, status, ierror) BINDING("waitany")
      import
      integer(c_int), value :: count
      REQUEST_TYPE, intent(inout) :: requests(*)
      integer(c_int), intent(out) :: index
      STATUS_TYPE :: status STATUS_SHAPE
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_create(nsends, dests, send_offsets, send_indices, nrecvs, sources, &
        recv_offsets, recv_indices, info, comm, halo, ierror) BINDING("halo_create")
      import
      integer(c_int), value :: nsends, nrecvs
      integer(c_int), intent(in) :: dests(*), send_offsets(*), send_indices(*), sources(*), &
          recv_offsets(*), recv_indices(*)
      INFO_TYPE, intent(in) :: info
      COMM_TYPE, intent(in) :: comm
      HALO_TYPE, intent(out) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_set_lists(send_offsets, send_indices, recv_offsets, recv_indices, &
        halo, ierror) BINDING("halo_set_lists")
      import
      integer(c_int), intent(in) :: send_offsets(*), send_indices(*), recv_offsets(*), &
          recv_indices(*)
      HALO_TYPE, intent(in) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_set_send_list(k, count, first, indices, halo, ierror) &
        BINDING("halo_set_send_list")
      import
      integer(c_int), value :: k, count, first
      integer(c_int), intent(in), optional :: indices(*)
      HALO_TYPE, intent(in) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_set_recv_list(k, count, first, indices, halo, ierror) &
        BINDING("halo_set_recv_list")
      import
      integer(c_int), value :: k, count, first
      integer(c_int), intent(in), optional :: indices(*)
      HALO_TYPE, intent(in) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_create_ghosts(nghosts, ghosts, owner_ranks, owner_indices, info, comm, &
        halo, ierror) BINDING("halo_create_ghosts")
      import
      integer(c_int), value :: nghosts
      integer(c_int), intent(in), optional :: ghosts(*)
      integer(c_int), intent(in) :: owner_ranks(*), owner_indices(*)
      INFO_TYPE, intent(in) :: info
      COMM_TYPE, intent(in) :: comm
      HALO_TYPE, intent(out) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_create_shared(nentries, ids, info, comm, halo, ierror) &
        BINDING("halo_create_shared")
      import
      integer(c_int), value :: nentries
      integer(c_int64_t), intent(in) :: ids(*)
      INFO_TYPE, intent(in) :: info
      COMM_TYPE, intent(in) :: comm
      HALO_TYPE, intent(out) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_create_owned(nentries, ids, owned, info, comm, halo, ierror) &
        BINDING("halo_create_owned")
      import
      integer(c_int), value :: nentries
      integer(c_int64_t), intent(in) :: ids(*)
      integer(c_int), intent(inout) :: owned(*)
      INFO_TYPE, intent(in) :: info
      COMM_TYPE, intent(in) :: comm
      HALO_TYPE, intent(out) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_create_grid(ndims, start, sizes, periods, order, info, comm, halo, &
        ierror) BINDING("halo_create_grid")
      import
      integer(c_int), value :: ndims, order
      integer(c_int), intent(in) :: start(*), sizes(*), periods(*)
      INFO_TYPE, intent(in) :: info
      COMM_TYPE, intent(in) :: comm
      HALO_TYPE, intent(out) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_create_grid_owned(ndims, start, sizes, owned_start, owned_sizes, &
        periods, order, info, comm, halo, ierror) BINDING("halo_create_grid_owned")
      import
      integer(c_int), value :: ndims, order
      integer(c_int), intent(in) :: start(*), sizes(*), owned_start(*), owned_sizes(*), periods(*)
      INFO_TYPE, intent(in) :: info
      COMM_TYPE, intent(in) :: comm
      HALO_TYPE, intent(out) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_get_extent(halo, send_entries, recv_entries, ierror) &
        BINDING("halo_get_extent")
      import
      HALO_TYPE, intent(in) :: halo
      integer(c_int64_t), intent(out) :: send_entries, recv_entries
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_get_boundary(halo, nentries, boundary, ierror) &
        BINDING("halo_get_boundary")
      import
      HALO_TYPE, intent(in) :: halo
      integer(c_int), value :: nentries
      integer(c_int), intent(out) :: boundary(*)
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_free(halo, ierror) BINDING("halo_free")
      import
      HALO_TYPE, intent(inout) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_accumulate(sendbuf, recvbuf, entry, op, halo, ierror) &
        BINDING("halo_accumulate")
      import
      type(*), dimension(..), intent(in) :: sendbuf
      type(*), dimension(..) :: recvbuf
      DATATYPE_TYPE, intent(in) :: entry
      OP_TYPE, intent(in) :: op
      HALO_TYPE, intent(in) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_update(ownerbuf, ghostbuf, entry, halo, ierror) BINDING("halo_update")
      import
      type(*), dimension(..), intent(in) :: ownerbuf
      type(*), dimension(..) :: ghostbuf
      DATATYPE_TYPE, intent(in) :: entry
      HALO_TYPE, intent(in) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_accumulate_fields(nfields, fields, entry, op, halo, ierror) &
        BINDING("halo_accumulate_fields")
      import
      integer(c_int), value :: nfields
      type(c_ptr), intent(in) :: fields(*)
      DATATYPE_TYPE, intent(in) :: entry
      OP_TYPE, intent(in) :: op
      HALO_TYPE, intent(in) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_iaccumulate(sendbuf, recvbuf, entry, op, halo, request, ierror) &
        BINDING("halo_iaccumulate")
      import
      type(*), dimension(..), intent(in), asynchronous :: sendbuf
      type(*), dimension(..), asynchronous :: recvbuf
      DATATYPE_TYPE, intent(in) :: entry
      OP_TYPE, intent(in) :: op
      HALO_TYPE, intent(in) :: halo
      REQUEST_TYPE, intent(out) :: request
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_iupdate(ownerbuf, ghostbuf, entry, halo, request, ierror) &
        BINDING("halo_iupdate")
      import
      type(*), dimension(..), intent(in), asynchronous :: ownerbuf
      type(*), dimension(..), asynchronous :: ghostbuf
      DATATYPE_TYPE, intent(in) :: entry
      HALO_TYPE, intent(in) :: halo
      REQUEST_TYPE, intent(out) :: request
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_iaccumulate_fields(nfields, fields, entry, op, halo, request, ierror) &
        BINDING("halo_iaccumulate_fields")
      import
      integer(c_int), value :: nfields
      type(c_ptr), intent(in) :: fields(*)
      DATATYPE_TYPE, intent(in) :: entry
      OP_TYPE, intent(in) :: op
      HALO_TYPE, intent(in) :: halo
      REQUEST_TYPE, intent(out) :: request
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_exchange(nfields, fields, direction, halo, ierror) &
        BINDING("halo_exchange")
      import
      integer(c_int), value :: nfields, direction
      type(Accrue_Field), intent(in) :: fields(*)
      HALO_TYPE, intent(in) :: halo
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Halo_iexchange(nfields, fields, direction, halo, request, ierror) &
        BINDING("halo_iexchange")
      import
      integer(c_int), value :: nfields, direction
      type(Accrue_Field), intent(in) :: fields(*)
      HALO_TYPE, intent(in) :: halo
      REQUEST_TYPE, intent(out) :: request
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Win_allocate(size, disp_unit, info, comm, baseptr, win, ierror) &
        BINDING("win_allocate")
      import
      integer(c_intptr_t), value :: size
      integer(c_int), value :: disp_unit
      INFO_TYPE, intent(in) :: info
      COMM_TYPE, intent(in) :: comm
      type(c_ptr), intent(out) :: baseptr
      WIN_TYPE, intent(out) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Win_free(win, ierror) BINDING("win_free")
      import
      WIN_TYPE, intent(inout) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Fetch_and_op(origin, result, datatype, target, disp, op, win, ierror) &
        BINDING("fetch_and_op")
      import
      type(*), dimension(..), intent(in) :: origin
      type(*), dimension(..), asynchronous :: result
      DATATYPE_TYPE, intent(in) :: datatype
      integer(c_int), value :: target
      integer(c_intptr_t), value :: disp
      OP_TYPE, intent(in) :: op
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Compare_and_swap(origin, compare, result, datatype, target, disp, win, &
        ierror) BINDING("compare_and_swap")
      import
      type(*), dimension(..), intent(in) :: origin, compare
      type(*), dimension(..), asynchronous :: result
      DATATYPE_TYPE, intent(in) :: datatype
      integer(c_int), value :: target
      integer(c_intptr_t), value :: disp
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Win_attach(win, comm, ierror) BINDING("win_attach")
      import
      WIN_TYPE, intent(in) :: win
      COMM_TYPE, intent(in) :: comm
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Win_detach(win, ierror) BINDING("win_detach")
      import
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Win_flush(target, win, ierror) BINDING("win_flush")
      import
      integer(c_int), value :: target
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Win_flush_all(win, ierror) BINDING("win_flush_all")
      import
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Win_fence(win, ierror) BINDING("win_fence")
      import
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Alloc_shared(size, comm, baseptr, ierror) BINDING("alloc_shared")
      import
      integer(c_intptr_t), value :: size
      COMM_TYPE, intent(in) :: comm
      type(c_ptr), intent(out) :: baseptr
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    subroutine Accrue_Free_shared(base, ierror) BINDING("free_shared")
      import
      type(*), dimension(..), asynchronous :: base
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

contains

  subroutine Accrue_Test(request, flag, status, ierror)
    REQUEST_TYPE, intent(inout) :: request
    logical, intent(out) :: flag
    STATUS_TYPE :: status STATUS_SHAPE
    integer, optional, intent(out) :: ierror
    integer(c_int) :: c_flag
    interface
      subroutine c_test(request, flag, status, ierror) BINDING("test")
        import
        REQUEST_TYPE, intent(inout) :: request
        integer(c_int), intent(out) :: flag
        STATUS_TYPE :: status STATUS_SHAPE
        integer(c_int), optional, intent(out) :: ierror
      end subroutine
    end interface
    call c_test(request, c_flag, status, ierror)
    flag = c_flag /= 0
  end subroutine

  subroutine Accrue_Testall(count, requests, flag, statuses, ierror)
    integer, intent(in) :: count
    REQUEST_TYPE, intent(inout) :: requests(*)
    logical, intent(out) :: flag
    STATUS_TYPE :: statuses(*)
    integer, optional, intent(out) :: ierror
    integer(c_int) :: c_flag
    interface
      subroutine c_testall(count, requests, flag, statuses, ierror) BINDING("testall")
        import
        integer(c_int), value :: count
        REQUEST_TYPE, intent(inout) :: requests(*)
        integer(c_int), intent(out) :: flag
        STATUS_TYPE :: statuses(*)
        integer(c_int), optional, intent(out) :: ierror
      end subroutine
    end interface
    call c_testall(count, requests, c_flag, statuses, ierror)
    flag = c_flag /= 0
  end subroutine

  subroutine Accrue_Get_stat(name, value, ierror)
    character(len=*), intent(in) :: name
    integer(c_int64_t), intent(out) :: value
    integer, optional, intent(out) :: ierror
    interface
      subroutine c_get_stat(name, value, ierror) BINDING("get_stat")
        import
        character(kind=c_char), intent(in) :: name(*)
        integer(c_int64_t), intent(out) :: value
        integer(c_int), optional, intent(out) :: ierror
      end subroutine
    end interface
    call c_get_stat(trim(name) // c_null_char, value, ierror)
  end subroutine

  function Accrue_Last_error() result(text)
    character(len=:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    type(c_ptr) :: address
    integer(c_size_t) :: length
    interface
      type(c_ptr) function c_last_error(length) BINDING("last_error")
        import
        integer(c_size_t), intent(out) :: length
      end function
    end interface
    address = c_last_error(length)
    call c_f_pointer(address, letters, [length])
    allocate (character(len=length) :: text)
    text = transfer(letters, text)
  end function
