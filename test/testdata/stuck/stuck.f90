! Each of two ranks waits for the other.
program stuck
  use mpi_f08
  implicit none
  integer :: rank, word
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Recv(word, 1, MPI_INTEGER, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! receive
  call MPI_Finalize()
end program
