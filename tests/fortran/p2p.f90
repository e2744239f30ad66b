! The point-to-point calls through accrue_f08, on the host route and on the engine.
program p2p
  use accrue_f08
  use checks
  implicit none
  type(MPI_Comm) :: comms(2), comm
  integer :: route

  call checks_begin()
  call MPI_Comm_dup(MPI_COMM_WORLD, comms(1))
  call Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, comms(2))
  do route = 1, 2
    comm = comms(route)
    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
    call sendrecv_adds_and_fills_the_status()
    call in_place_sends_the_value_on_entry()
    call large_counts_scalars_and_bottom()
    call requests_complete_every_way()
    call dense_sections_work()
    call sections_with_gaps_are_refused()
    call errors_reach_ierror()
    call MPI_Comm_free(comm)
  end do
  call statistics_show_the_engine()
  call checks_end()

contains

  pure function values(owner, n)
    integer, intent(in) :: owner, n
    integer :: values(n), i
    values = [(1000 * owner + i, i = 1, n)]
  end function

  subroutine sendrecv_adds_and_fills_the_status()
    integer, parameter :: n = 5000
    double precision :: mine(n), sums(n + 1)
    type(MPI_Status) :: status
    integer :: count, ierror
    mine = values(rank, n)
    sums = 7
    ierror = -1
    call MPIX_Sendrecv_accumulate(mine, n, MPI_DOUBLE_PRECISION, right, 5, sums, n + 1, &
        MPI_DOUBLE_PRECISION, MPI_SUM, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, status, ierror)
    call MPI_Get_count(status, MPI_DOUBLE_PRECISION, count)
    call expect(ierror == MPI_SUCCESS, 'ierror is set')
    call expect(all(nint(sums) == [values(left, n) + 7, 7]), 'the sums are right')
    call expect(status%MPI_SOURCE == left .and. status%MPI_TAG == 5, 'the status has the envelope')
    call expect(count == n, 'the status has the count')
    call verdict('sendrecv adds and fills the status')
  end subroutine

  subroutine in_place_sends_the_value_on_entry()
    integer :: a(3, 4), ignored_tag
    a = reshape(values(rank, 12), shape(a))
    ignored_tag = MPI_STATUS_IGNORE%MPI_TAG
    call MPI_Sendrecv_accumulate(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, right, 77, a, 12, &
        MPI_INTEGER, MPI_SUM, left, 77, comm, MPI_STATUS_IGNORE)
    call expect(all([a] == values(rank, 12) + values(left, 12)), 'the sums are right')
    call expect(MPI_STATUS_IGNORE%MPI_TAG == ignored_tag, 'MPI_STATUS_IGNORE is not written')
    call verdict('in place sends the value on entry')
  end subroutine

  subroutine large_counts_scalars_and_bottom()
    integer(MPI_COUNT_KIND), parameter :: one = 1
    integer, volatile :: total
    integer(MPI_ADDRESS_KIND) :: address(1)
    type(MPI_Datatype) :: absolute
    type(Accrue_Request) :: request
    integer, asynchronous :: mine
    mine = rank + 2
    total = 3
    call MPIX_Isend_accumulate(mine, one, MPI_INTEGER, right, 0, comm, request)
    call MPI_Recv_accumulate(total, one, MPI_INTEGER, MPI_PROD, left, 0, comm, MPI_STATUS_IGNORE)
    call Accrue_Wait(request, MPI_STATUS_IGNORE)
    call expect(total == 3 * (left + 2), 'a scalar is multiplied')

    call MPI_Get_address(total, address(1))
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute)
    call MPI_Type_commit(absolute)
    call MPIX_Irecv_accumulate(MPI_BOTTOM, one, absolute, MPI_SUM, left, 0, comm, request)
    call MPIX_Send_accumulate(mine, one, MPI_INTEGER, right, 0, comm)
    call Accrue_Wait(request, MPI_STATUS_IGNORE)
    call MPI_Type_free(absolute)
    call expect(total == 4 * (left + 2), 'MPI_BOTTOM is the origin of addresses')
    call verdict('large counts, scalars and MPI_BOTTOM')
  end subroutine

  subroutine requests_complete_every_way()
    integer, asynchronous :: mine(8), sums(8)
    type(Accrue_Request) :: requests(3)
    type(MPI_Status) :: statuses(3)
    integer :: way, index
    logical :: flag
    mine = values(rank, 8)
    sums = 0
    do way = 1, 3
      call MPIX_Irecv_accumulate(sums, 8, MPI_INTEGER, MPI_SUM, left, way, comm, requests(3))
      call MPIX_Isend_accumulate(mine, 8, MPI_INTEGER, right, way, comm, requests(2))
      call expect(requests(3) /= ACCRUE_REQUEST_NULL, 'a started request is not null')
      flag = .false.
      select case (way)
      case (1)
        call Accrue_Waitall(3, requests, statuses)
        call expect(statuses(3)%MPI_TAG == way, 'each request has its own status')
      case (2)
        do while (.not. flag)
          call Accrue_Testall(3, requests, flag, MPI_STATUSES_IGNORE)
        end do
      case (3)
        do while (.not. flag)
          call Accrue_Test(requests(2), flag, MPI_STATUS_IGNORE)
        end do
        call Accrue_Waitany(3, requests, index, statuses(1))
        call expect(index == 3, 'the index counts from 1')
      end select
      call expect(all(requests == ACCRUE_REQUEST_NULL), 'completed requests are null')
    end do
    call Accrue_Waitany(3, requests, index, MPI_STATUS_IGNORE)
    call expect(index == MPI_UNDEFINED, 'null requests give no index')
    call MPIX_Isendrecv_accumulate(mine, 8, MPI_INTEGER, right, 0, sums, 8, MPI_INTEGER, MPI_SUM, &
        left, 0, comm, requests(1))
    call Accrue_Waitall(3, requests, MPI_STATUSES_IGNORE)
    call expect(all(sums == 4 * values(left, 8)), 'the sums are right')
    call verdict('requests complete every way')
  end subroutine

  subroutine dense_sections_work()
    integer :: a(3, 5), expected(3, 5)
    a = reshape(values(rank, 15), shape(a))
    expected = a
    expected(:, 4:5) = a(:, 4:5) + reshape(values(left, 6), [3, 2])
    call MPIX_Sendrecv_accumulate(a(:, 1:2), 6, MPI_INTEGER, right, 0, a(:, 4:5), 6, MPI_INTEGER, &
        MPI_SUM, left, 0, comm, MPI_STATUS_IGNORE)
    expected(2:3, 3) = a(2:3, 3) + values(left, 2)
    call MPIX_Sendrecv_accumulate(a(1, 1), 2, MPI_INTEGER, right, 0, a(2:3, 3:3), 2, MPI_INTEGER, &
        MPI_SUM, left, 0, comm, MPI_STATUS_IGNORE)
    call expect(all(a == expected), 'only the sections change')
    call verdict('dense sections work')
  end subroutine

  subroutine sections_with_gaps_are_refused()
    type :: atom
      integer :: id, charge
    end type
    type(atom), asynchronous :: atoms(4)
    integer, asynchronous :: a(4, 4)
    type(Accrue_Request) :: request
    integer :: ierrors(4)
    a = 1
    atoms = atom(1, 1)
    call MPIX_Send_accumulate(a(1, :), 4, MPI_INTEGER, right, 0, comm, ierrors(1))
    call MPIX_Isend_accumulate(a(4:1:-1, 1), 4, MPI_INTEGER, right, 0, comm, request, ierrors(2))
    call MPIX_Irecv_accumulate(atoms%charge, 4, MPI_INTEGER, MPI_SUM, left, 0, comm, request, &
        ierrors(3))
    call MPIX_Sendrecv_accumulate(a(:, 1), 4, MPI_INTEGER, right, 0, a(1:2, 3:4), 4, MPI_INTEGER, &
        MPI_SUM, left, 0, comm, MPI_STATUS_IGNORE, ierrors(4))
    call expect(all(ierrors == MPI_ERR_BUFFER), 'each gives MPI_ERR_BUFFER')
    call expect(index(Accrue_Last_error(), 'recvbuf is an array section') > 0, 'the text says why')
    call expect(all(a == 1), 'nothing changes')
    call verdict('sections with gaps are refused')
  end subroutine

  subroutine errors_reach_ierror()
    integer :: ierror
    call MPIX_Send_accumulate(rank, -2_MPI_COUNT_KIND**33, MPI_INTEGER, right, 0, comm, ierror)
    call expect(ierror == MPI_ERR_COUNT, 'the class is MPI_ERR_COUNT')
    call expect(index(Accrue_Last_error(), '-8589934592') > 0, 'the count keeps all its bits')
    call verdict('errors reach ierror')
  end subroutine

  subroutine statistics_show_the_engine()
    character(len=32) :: padded = 'eager_messages'
    integer(MPI_COUNT_KIND) :: value
    integer :: ierror
    call Accrue_Get_stat(padded, value)
    call expect(value > 0, 'the engine carried messages')
    call Accrue_Get_stat('no_such_name', value, ierror)
    call expect(ierror == MPI_ERR_ARG, 'an unknown name is refused')
    call verdict('statistics show the engine')
  end subroutine

end program
