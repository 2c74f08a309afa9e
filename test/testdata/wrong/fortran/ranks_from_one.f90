! Ranks count from 0, also in Fortran.
! Ranks: 2. Error: a root is invalid.
program wrong
  implicit none
  include 'mpif.h'
  integer :: ranks, ierror
  call MPI_Init(ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call MPI_Bcast(ranks, 1, MPI_INTEGER, ranks, MPI_COMM_WORLD, ierror) ! here
  call MPI_Finalize(ierror)
end program
