! The one-sided calls through accrue_f08.
program rma
  use accrue_f08
  use checks
  implicit none
  integer(MPI_ADDRESS_KIND), parameter :: start = 0, third = 2
  integer(MPI_COUNT_KIND), parameter :: one = 1, two = 2
  integer, volatile :: cells(4)
  type(MPI_Win) :: win

  call checks_begin()
  call MPI_Win_create(cells, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
  call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
  call Accrue_Win_attach(win, MPI_COMM_WORLD)
  call flushes_and_fences_complete_updates()
  call notifications_follow_their_data()
  call indices_count_from_one()
  call Accrue_Win_detach(win)
  call MPI_Win_free(win)
  call an_allocated_window_is_fetched_from()
  call checks_end()

contains

  subroutine reset()
    cells = 1
    call Accrue_Win_fence(win)
  end subroutine

  subroutine flushes_and_fences_complete_updates()
    integer :: ierrors(3)
    call reset()
    call Accrue_Accumulate([10, 20] + rank, 2, MPI_INTEGER, right, third, 2, MPI_INTEGER, &
        MPI_SUM, win)
    call Accrue_Win_flush(right, win, ierrors(1))
    call Accrue_Accumulate(5, one, MPI_INTEGER, right, start, one, MPI_INTEGER, MPI_MAX, win)
    call Accrue_Win_flush_all(win, ierrors(2))
    call Accrue_Win_fence(win, ierrors(3))
    call expect(all(ierrors == MPI_SUCCESS), 'each succeeds')
    call expect(all(cells == [5, 1, 11 + left, 21 + left]), 'the window holds the results')
    call verdict('flushes and fences complete updates')
  end subroutine

  subroutine notifications_follow_their_data()
    integer, parameter :: last = ACCRUE_WIN_COUNTERS - 1
    logical :: flag
    integer :: ierror
    call reset()
    call Accrue_Accumulate_notify(2, 1, MPI_INTEGER, right, start, 1, MPI_INTEGER, MPI_SUM, last, &
        win)
    call Accrue_Win_wait_notify(last, 1, win)
    call expect(cells(1) == 3, 'the data is there after a wait')
    call Accrue_Win_test_notify(last, 1, win, flag)
    call expect(.not. flag, 'the wait took the notification')
    call Accrue_Accumulate_notify([4, 5], two, MPI_INTEGER, right, third, two, MPI_INTEGER, &
        MPI_SUM, 0, win)
    do while (.not. flag)
      call Accrue_Win_test_notify(0, one, win, flag)
    end do
    call expect(all(cells(3:) == [5, 6]), 'the data is there after a test')
    call Accrue_Win_wait_notify(ACCRUE_WIN_COUNTERS, one, win, ierror)
    call expect(ierror == MPI_ERR_ARG, 'ACCRUE_WIN_COUNTERS is the same as in C')
    call verdict('notifications follow their data')
  end subroutine

  subroutine indices_count_from_one()
    integer :: terms(3), ierror
    call reset()
    terms = [10, 20, 30]
    call Accrue_Accumulate_indexed(terms, 3, MPI_INTEGER, right, start, [4, 1, 4], MPI_SUM, win)
    call Accrue_Accumulate_indexed(terms, one, MPI_INTEGER, right, start, [0], MPI_SUM, win, ierror)
    call expect(ierror == MPI_ERR_RMA_RANGE, 'index 0 is outside the window')
    call Accrue_Accumulate_indexed(terms(::2), 2, MPI_INTEGER, right, start, [1, 2], MPI_SUM, win, &
        ierror)
    call expect(ierror == MPI_ERR_BUFFER, 'a section with gaps is refused')
    call Accrue_Accumulate(terms(::2), 2, MPI_INTEGER, right, start, 2, MPI_INTEGER, MPI_SUM, win, &
        ierror)
    call expect(ierror == MPI_ERR_BUFFER, 'by either call')
    call Accrue_Win_fence(win)
    call expect(all(cells == [21, 1, 1, 41]), 'the window holds the sums')
    call verdict('indices count from 1')
  end subroutine

  subroutine an_allocated_window_is_fetched_from()
    use, intrinsic :: iso_c_binding, only: c_f_pointer, c_ptr
    integer(MPI_ADDRESS_KIND), parameter :: first = 0, second = 1
    integer, pointer, asynchronous :: values(:)
    integer, asynchronous :: olds(2), added, swapped, finals(2)
    type(c_ptr) :: base
    type(MPI_Win) :: own
    call Accrue_Win_allocate(8_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, own)
    call c_f_pointer(base, values, [2])
    values = [10, 20] + rank
    call Accrue_Win_fence(own)
    call Accrue_Get_accumulate([1, 2], 2, MPI_INTEGER, olds, 2, MPI_INTEGER, right, first, 2, &
        MPI_INTEGER, MPI_SUM, own)
    call Accrue_Fetch_and_op(100, added, MPI_INTEGER, right, first, MPI_SUM, own)
    call Accrue_Compare_and_swap(7, 22 + right, swapped, MPI_INTEGER, right, second, own)
    call Accrue_Get(finals, 2, MPI_INTEGER, right, first, 2, MPI_INTEGER, own)
    call Accrue_Win_flush(right, own)
    call expect(all([olds, added, swapped] == [10, 20, 11, 22] + right), 'old values come back')
    call expect(all(finals == [111 + right, 7]), 'a get follows the updates')
    call Accrue_Win_free(own)
    call expect(own == MPI_WIN_NULL, 'a freed window is null')
    call verdict('an allocated window is fetched from')
  end subroutine

end program
