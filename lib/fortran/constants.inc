! MPI's special constants are known by their addresses, which only Fortran can take on every MPI.
  interface
    subroutine note_constants(bottom, in_place, status_ignore, statuses_ignore) &
        BINDING("note_constants")
      type(*), dimension(..), intent(in) :: bottom, in_place, status_ignore, statuses_ignore
    end subroutine
  end interface
  call note_constants(MPI_BOTTOM, MPI_IN_PLACE, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
