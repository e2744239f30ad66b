! The halo calls and shared memory through accrue_f08.
program halo_calls
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_int64_t, c_loc, c_ptr
  use accrue_f08
  use checks
  implicit none
  type(Accrue_Halo) :: halo

  call checks_begin()
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call lists_count_from_one(first_offset=1)
  call lists_count_from_one(first_offset=0)
  call long_lists_from_shared_memory()
  call ghosts_reach_their_owners()
  call shared_ids_sum_several_fields()
  call a_periodic_grid_folds()
  call single_lists_carry_shifted_fields()
  call ids_get_owners()
  call guard_cells_are_filled()
  call index_zero_is_refused()
  call checks_end()

contains

  subroutine lists_count_from_one(first_offset)
    integer, intent(in) :: first_offset
    integer :: a(6), offsets(3), ierror
    offsets = [0, 2, 3] + first_offset
    call Accrue_Halo_create(2, [right, left], offsets, [5, 6, 4], 2, [left, right], offsets, &
        [2, 1, 3], MPI_INFO_NULL, MPI_COMM_WORLD, halo)
    a = [1, 2, 3, 10 * rank, 100 + rank, 200 + rank]
    call Accrue_Halo_accumulate(MPI_IN_PLACE, a, MPI_INTEGER, MPI_SUM, halo)
    call expect(all(a(1:3) == [201 + left, 102 + left, 3 + 10 * right]), 'owners hold the sums')

    offsets = [0, 1, 1] + first_offset
    call Accrue_Halo_set_lists(offsets, [6], offsets, [1], halo)
    a = rank
    call Accrue_Halo_update(MPI_IN_PLACE, a, MPI_INTEGER, halo)
    call expect(all(a(:5) == rank) .and. a(6) == right, 'the new lists are used')

    call Accrue_Halo_accumulate(MPI_IN_PLACE, a(::2), MPI_INTEGER, MPI_SUM, halo, ierror)
    call expect(ierror == MPI_ERR_BUFFER, 'a section with gaps is refused')
    call Accrue_Halo_update(a(::2), a, MPI_INTEGER, halo, ierror)
    call expect(ierror == MPI_ERR_BUFFER, 'and so is one to be sent')
    call Accrue_Halo_free(halo)
    call expect(halo == ACCRUE_HALO_NULL, 'a freed halo is null')
    call verdict('lists count from 1')
  end subroutine

  subroutine long_lists_from_shared_memory()
    integer, parameter :: n = 5000
    integer, pointer :: ghosts(:)
    integer :: owned(n), i, ierrors(2)
    type(c_ptr) :: bases(2)
    do i = 1, 2
      call Accrue_Alloc_shared(4_MPI_ADDRESS_KIND * n, MPI_COMM_WORLD, bases(i))
    end do
    call c_f_pointer(bases(1), ghosts, [n])
    ghosts = [(i + rank, i = 1, n)]
    owned = 1
    call Accrue_Halo_create(1, [right], [1, n + 1], [(i, i = 1, n)], 1, [left], [1, n + 1], &
        [(i, i = n, 1, -1)], MPI_INFO_NULL, MPI_COMM_WORLD, halo)
    call Accrue_Halo_accumulate(ghosts, owned, MPI_INTEGER, MPI_SUM, halo)
    call expect(all(owned == [(i + left + 1, i = n, 1, -1)]), 'owners hold the sums')
    call Accrue_Halo_free(halo)
    call Accrue_Free_shared(ghosts, ierrors(1))
    call Accrue_Free_shared(bases(2), ierrors(2))
    call expect(all(ierrors == MPI_SUCCESS), 'the array or its c_ptr frees the memory')
    call verdict('long lists from shared memory')
  end subroutine

  subroutine ghosts_reach_their_owners()
    integer, asynchronous :: owned(3), ghosts(2)
    type(Accrue_Request) :: request
    call Accrue_Halo_create_ghosts(2, [2, 1], [right, right], [1, 3], MPI_INFO_NULL, &
        MPI_COMM_WORLD, halo)
    owned = 1
    ghosts = [10, 20] + rank
    call Accrue_Halo_iaccumulate(ghosts, owned, MPI_INTEGER, MPI_SUM, halo, request)
    call Accrue_Wait(request, MPI_STATUS_IGNORE)
    call expect(all(owned == [21 + left, 1, 11 + left]), 'owners hold the sums')
    call Accrue_Halo_free(halo)

    call Accrue_Halo_create_ghosts(2, owner_ranks=[right, right], owner_indices=[1, 3], &
        info=MPI_INFO_NULL, comm=MPI_COMM_WORLD, halo=halo)
    call Accrue_Halo_iupdate(owned, ghosts, MPI_INTEGER, halo, request)
    call Accrue_Wait(request, MPI_STATUS_IGNORE)
    call expect(all(ghosts == [21, 11] + rank), 'absent ghosts are 1 .. nghosts')
    call Accrue_Halo_free(halo)
    call verdict('ghosts reach their owners')
  end subroutine

  subroutine shared_ids_sum_several_fields()
    integer, target, asynchronous :: u(3), v(3)
    type(Accrue_Request) :: request
    call Accrue_Halo_create_shared(3, [integer(c_int64_t) :: 0, -1, 2_c_int64_t**40 + rank], &
        MPI_INFO_NULL, MPI_COMM_WORLD, halo)
    u = 1
    v = 2
    call Accrue_Halo_accumulate_fields(2, [c_loc(u), c_loc(v)], MPI_INTEGER, MPI_SUM, halo)
    call expect(all(u == [nranks, 1, 1] .and. v == 2 * u), 'only id 0 is shared')
    call Accrue_Halo_iaccumulate_fields(2, [c_loc(u), c_loc(v)], MPI_INTEGER, MPI_SUM, halo, &
        request)
    call Accrue_Wait(request, MPI_STATUS_IGNORE)
    call expect(all(u == [nranks**2, 1, 1] .and. v == 2 * u), 'the second sum is right')
    call Accrue_Halo_free(halo)
    call verdict('shared ids sum several fields')
  end subroutine

  subroutine a_periodic_grid_folds()
    integer :: rho(0:5, 2)
    call Accrue_Halo_create_grid(2, [4 * rank, 1], shape(rho), [4 * nranks, 0], &
        MPI_ORDER_FORTRAN, MPI_INFO_NULL, MPI_COMM_WORLD, halo)
    rho(:, 1) = 1
    rho(:, 2) = 10
    call Accrue_Halo_accumulate(MPI_IN_PLACE, rho, MPI_INTEGER, MPI_SUM, halo)
    call expect(all(rho(:, 1) == [2, 2, 1, 1, 2, 2] .and. rho(:, 2) == 10 * rho(:, 1)), &
        'the points that two blocks hold are doubled')
    call Accrue_Halo_free(halo)
    call verdict('a periodic grid folds')
  end subroutine

  subroutine single_lists_carry_shifted_fields()
    double precision, target, asynchronous :: x(6), shifts(1)
    integer, target, asynchronous :: tags(6), many(6, 20)
    integer(MPI_COUNT_KIND) :: sent, received
    integer :: boundary(6), i, ierror
    type(Accrue_Request) :: request
    call Accrue_Halo_create(1, [right], [1, 1], [0], 1, [left], [1, 1], [0], MPI_INFO_NULL, &
        MPI_COMM_WORLD, halo)
    call Accrue_Halo_set_send_list(1, 2, 5, halo=halo)
    call Accrue_Halo_set_recv_list(1, 2, 2, [2, 1], halo)
    call Accrue_Halo_set_recv_list(1, 1, 1, [0], halo, ierror)
    call expect(ierror == MPI_ERR_ARG, 'entry 0 is refused')
    call Accrue_Halo_get_extent(halo, sent, received)
    call expect(sent == 6 .and. received == 3, 'the extents are the last entries')
    call Accrue_Halo_get_boundary(halo, 6, boundary)
    call expect(all(boundary == [0, 1, 1, 0, 1, 1] * min(1, nranks - 1)), 'both lists are marked')

    x = [(10 * rank + i, i = 1, 6)]
    tags = rank
    shifts = 1000
    call Accrue_Halo_exchange(2, [Accrue_Field(c_loc(x), MPI_DOUBLE_PRECISION, MPI_REPLACE, &
        c_loc(shifts)), Accrue_Field(c_loc(tags), MPI_INTEGER, MPI_SUM)], ACCRUE_TO_GHOSTS, halo)
    call expect(all(nint(x(5:)) == [1003, 1002] + 10 * right), 'ghosts are shifted')
    call expect(all(tags(5:) == rank + right), 'the second field has its own op')

    many = 1
    call Accrue_Halo_iexchange(20, [(Accrue_Field(c_loc(many(1, i)), MPI_INTEGER, MPI_SUM), &
        i = 1, 20)], ACCRUE_TO_OWNERS, halo, request)
    call Accrue_Wait(request, MPI_STATUS_IGNORE)
    call expect(all(many(2:3, :) == 2) .and. sum(many) == 160, 'twenty fields are summed')
    call Accrue_Halo_free(halo)
    call verdict('single lists carry shifted fields')
  end subroutine

  subroutine ids_get_owners()
    integer :: owned(2), a(2)
    owned = [ACCRUE_ANY_OWNER, merge(1, 0, rank == nranks - 1)]
    call Accrue_Halo_create_owned(2, [integer(c_int64_t) :: 5, 9], owned, MPI_INFO_NULL, &
        MPI_COMM_WORLD, halo)
    call expect(all((owned == 1) .eqv. (rank == [0, nranks - 1])), 'each id has one owner')
    a = rank
    call Accrue_Halo_update(MPI_IN_PLACE, a, MPI_INTEGER, halo)
    call expect(all(a == [0, nranks - 1]), 'ghosts have the values of their owners')
    call Accrue_Halo_free(halo)
    call verdict('ids get owners')
  end subroutine

  subroutine guard_cells_are_filled()
    integer :: u(0:3, 0:2)
    call Accrue_Halo_create_grid_owned(2, [2 * rank, 0], shape(u), [2 * rank + 1, 1], [2, 1], &
        [2 * nranks, 0], MPI_ORDER_FORTRAN, MPI_INFO_NULL, MPI_COMM_WORLD, halo)
    u = -1
    u(1:2, 1) = [1, 2] + 10 * rank
    call Accrue_Halo_update(MPI_IN_PLACE, u, MPI_INTEGER, halo)
    call expect(u(0, 1) == 2 + 10 * left .and. u(3, 1) == 1 + 10 * right, 'guards are filled')
    call expect(all(u(:, 0::2) == -1), 'those beyond a wall are not')
    call Accrue_Halo_free(halo)
    call verdict('guard cells are filled')
  end subroutine

  subroutine index_zero_is_refused()
    integer :: ierror
    call Accrue_Halo_create(1, [right], [1, 2], [0], 1, [left], [1, 2], [1], MPI_INFO_NULL, &
        MPI_COMM_WORLD, halo, ierror)
    call expect(ierror == MPI_ERR_ARG .and. halo == ACCRUE_HALO_NULL, 'no halo is made')
    call verdict('index 0 is refused')
  end subroutine

end program
