/* The receive comes after a barrier that the sender has yet to reach.
 * Ranks: 2. Deadlock: the program works only because a send is buffered. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    if (rank == 0)
        MPI_Send(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    MPI_Barrier(MPI_COMM_WORLD);                        /* here */
    if (rank == 1)
        MPI_Recv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
