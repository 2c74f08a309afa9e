! The sizes agree, and the types do not.
! Ranks: 2. Error: the type signatures of the two ends differ.
program wrong
  use mpi_f08
  integer :: rank, n
  real :: x = 1
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 0) call MPI_Send(x, 1, MPI_REAL, 1, 0, MPI_COMM_WORLD) ! here, on rank 0
  if (rank == 1) call MPI_Recv(n, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! here, on rank 1
  call MPI_Finalize()
end program
