! The ranks reduce with different ops.
! Ranks: 2. Error: the ranks of a reduction name different ops.
program wrong
  use mpi
  integer :: rank, total, ierror
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  if (rank == 0) call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror) ! here, on rank 0
  if (rank == 1) call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_MIN, MPI_COMM_WORLD, ierror) ! here, on rank 1
  call MPI_Finalize(ierror)
end program
