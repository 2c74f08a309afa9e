! Faults after MPI has started. gfortran's backtrace must name the line.
program fault
  use mpi
  implicit none
  integer, pointer, volatile :: nowhere => null()
  integer :: e
  call MPI_Init(e)
  call MPI_Barrier(MPI_COMM_WORLD, e)
  nowhere = 1
  call MPI_Finalize(e)
end program
