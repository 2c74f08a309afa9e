/* A length is computed the wrong way round.
 * Ranks: 2. Error: a count is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x[4] = {0}, first = 3, last = 1;
    if (rank == 0)
        MPI_Send(x, last - first, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(x, 4, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
