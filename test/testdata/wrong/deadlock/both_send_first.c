/* Both ranks send before they receive.
 * Ranks: 2. Deadlock: the program works only because a send is buffered. */
#include "../wrong.h"

static void run(int rank) {
    int x;
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD); /* here */
    MPI_Recv(&x, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
