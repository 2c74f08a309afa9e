! A STOP comes before the end.
! Ranks: 2. Error: a rank exits without MPI_Finalize.
program wrong
  use mpi_f08
  call MPI_Init() ! here
  stop
end program
