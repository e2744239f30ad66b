! The calls that take counts, for one COUNT_KIND, after a module's use statements.
! BINDING names their C side, in counted.h.
  implicit none
  private
  public :: MPIX_Recv_accumulate, MPIX_Send_accumulate, MPIX_Sendrecv_accumulate, &
      MPIX_Irecv_accumulate, MPIX_Isend_accumulate, MPIX_Isendrecv_accumulate, Accrue_Accumulate, &
      Accrue_Accumulate_notify, Accrue_Accumulate_indexed, Accrue_Win_wait_notify, &
      Accrue_Win_test_notify, MPI_Recv_accumulate, MPI_Sendrecv_accumulate, Accrue_Get, &
      Accrue_Get_accumulate

  interface MPIX_Recv_accumulate
    subroutine recv(buf, count, type, op, source, tag, comm, status, ierror) BINDING("recv")
      import
      type(*), dimension(..) :: buf
      integer(COUNT_KIND), value :: count
      DATATYPE_TYPE, intent(in) :: type
      OP_TYPE, intent(in) :: op
      integer(c_int), value :: source, tag
      COMM_TYPE, intent(in) :: comm
      STATUS_TYPE :: status STATUS_SHAPE
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface MPIX_Send_accumulate
    subroutine send(buf, count, type, dest, tag, comm, ierror) BINDING("send")
      import
      type(*), dimension(..), intent(in) :: buf
      integer(COUNT_KIND), value :: count
      DATATYPE_TYPE, intent(in) :: type
      integer(c_int), value :: dest, tag
      COMM_TYPE, intent(in) :: comm
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface MPIX_Sendrecv_accumulate
    subroutine sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, &
        recvtype, op, source, recvtag, comm, status, ierror) BINDING("sendrecv")
      import
      type(*), dimension(..), intent(in) :: sendbuf
      integer(COUNT_KIND), value :: sendcount, recvcount
      DATATYPE_TYPE, intent(in) :: sendtype, recvtype
      integer(c_int), value :: dest, sendtag, source, recvtag
      type(*), dimension(..) :: recvbuf
      OP_TYPE, intent(in) :: op
      COMM_TYPE, intent(in) :: comm
      STATUS_TYPE :: status STATUS_SHAPE
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface MPIX_Irecv_accumulate
    subroutine irecv(buf, count, type, op, source, tag, comm, request, ierror) BINDING("irecv")
      import
      type(*), dimension(..), asynchronous :: buf
      integer(COUNT_KIND), value :: count
      DATATYPE_TYPE, intent(in) :: type
      OP_TYPE, intent(in) :: op
      integer(c_int), value :: source, tag
      COMM_TYPE, intent(in) :: comm
      REQUEST_TYPE, intent(out) :: request
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface MPIX_Isend_accumulate
    subroutine isend(buf, count, type, dest, tag, comm, request, ierror) BINDING("isend")
      import
      type(*), dimension(..), intent(in), asynchronous :: buf
      integer(COUNT_KIND), value :: count
      DATATYPE_TYPE, intent(in) :: type
      integer(c_int), value :: dest, tag
      COMM_TYPE, intent(in) :: comm
      REQUEST_TYPE, intent(out) :: request
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface MPIX_Isendrecv_accumulate
    subroutine isendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, &
        recvtype, op, source, recvtag, comm, request, ierror) BINDING("isendrecv")
      import
      type(*), dimension(..), intent(in), asynchronous :: sendbuf
      integer(COUNT_KIND), value :: sendcount, recvcount
      DATATYPE_TYPE, intent(in) :: sendtype, recvtype
      integer(c_int), value :: dest, sendtag, source, recvtag
      type(*), dimension(..), asynchronous :: recvbuf
      OP_TYPE, intent(in) :: op
      COMM_TYPE, intent(in) :: comm
      REQUEST_TYPE, intent(out) :: request
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface Accrue_Accumulate
    subroutine accumulate(origin, origin_count, origin_type, target, disp, target_count, &
        target_type, op, win, ierror) BINDING("accumulate")
      import
      type(*), dimension(..), intent(in) :: origin
      integer(COUNT_KIND), value :: origin_count, target_count
      DATATYPE_TYPE, intent(in) :: origin_type, target_type
      integer(c_int), value :: target
      integer(c_intptr_t), value :: disp
      OP_TYPE, intent(in) :: op
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface Accrue_Accumulate_notify
    subroutine accumulate_notify(origin, origin_count, origin_type, target, disp, target_count, &
        target_type, op, counter, win, ierror) BINDING("accumulate_notify")
      import
      type(*), dimension(..), intent(in) :: origin
      integer(COUNT_KIND), value :: origin_count, target_count
      DATATYPE_TYPE, intent(in) :: origin_type, target_type
      integer(c_int), value :: target, counter
      integer(c_intptr_t), value :: disp
      OP_TYPE, intent(in) :: op
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface Accrue_Accumulate_indexed
    subroutine accumulate_indexed(origin, count, entry, target, disp, indices, op, win, ierror) &
        BINDING("accumulate_indexed")
      import
      type(*), dimension(..), intent(in) :: origin
      integer(COUNT_KIND), value :: count
      DATATYPE_TYPE, intent(in) :: entry
      integer(c_int), value :: target
      integer(c_intptr_t), value :: disp
      integer(c_int), intent(in) :: indices(*)
      OP_TYPE, intent(in) :: op
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface Accrue_Get
    subroutine get(origin, origin_count, origin_type, target, disp, target_count, target_type, &
        win, ierror) BINDING("get")
      import
      type(*), dimension(..), asynchronous :: origin
      integer(COUNT_KIND), value :: origin_count, target_count
      DATATYPE_TYPE, intent(in) :: origin_type, target_type
      integer(c_int), value :: target
      integer(c_intptr_t), value :: disp
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface Accrue_Get_accumulate
    subroutine get_accumulate(origin, origin_count, origin_type, result, result_count, &
        result_type, target, disp, target_count, target_type, op, win, ierror) &
        BINDING("get_accumulate")
      import
      type(*), dimension(..), intent(in) :: origin
      type(*), dimension(..), asynchronous :: result
      integer(COUNT_KIND), value :: origin_count, result_count, target_count
      DATATYPE_TYPE, intent(in) :: origin_type, result_type, target_type
      integer(c_int), value :: target
      integer(c_intptr_t), value :: disp
      OP_TYPE, intent(in) :: op
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface Accrue_Win_wait_notify
    subroutine win_wait_notify(counter, count, win, ierror) BINDING("win_wait_notify")
      import
      integer(c_int), value :: counter
      integer(COUNT_KIND), value :: count
      WIN_TYPE, intent(in) :: win
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface MPI_Recv_accumulate
    procedure recv
  end interface

  interface MPI_Sendrecv_accumulate
    procedure sendrecv
  end interface

  interface Accrue_Win_test_notify
    procedure win_test_notify
  end interface

  interface
    subroutine c_win_test_notify(counter, count, win, flag, ierror) BINDING("win_test_notify")
      import
      integer(c_int), value :: counter
      integer(COUNT_KIND), value :: count
      WIN_TYPE, intent(in) :: win
      integer(c_int), intent(out) :: flag
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

contains

  subroutine win_test_notify(counter, count, win, flag, ierror)
    integer, intent(in) :: counter
    integer(COUNT_KIND), intent(in) :: count
    WIN_TYPE, intent(in) :: win
    logical, intent(out) :: flag
    integer, optional, intent(out) :: ierror
    integer(c_int) :: c_flag
    call c_win_test_notify(counter, count, win, c_flag, ierror)
    flag = c_flag /= 0
  end subroutine
