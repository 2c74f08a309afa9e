/* All send to the right before they receive from the left.
 * Ranks: 5. Deadlock: the program works only because a send is buffered. */
#include "../wrong.h"

static void run(int rank) {
    int x;
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % 5, 0, MPI_COMM_WORLD); /* here */
    MPI_Recv(&x, 1, MPI_INT, (rank + 4) % 5, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
