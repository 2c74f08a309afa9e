/* The receive comes after the send.
 * Ranks: 1. Deadlock: the program works only because a send is buffered. */
#include "../wrong.h"

static void run(int rank) {
    int x;
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    MPI_Recv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
