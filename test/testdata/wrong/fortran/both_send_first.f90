! Both ranks send before they receive.
! Ranks: 2. Deadlock: the program works only because a send is buffered.
program wrong
  use mpi
  integer :: rank, n, ierror
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Send(rank, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, ierror) ! here
  call MPI_Recv(n, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
  call MPI_Finalize(ierror)
end program
