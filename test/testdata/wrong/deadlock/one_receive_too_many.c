/* The master counts itself among the workers.
 * Ranks: 3. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    int x;
    for (int i = 0; i < 3 && rank == 0; i++)
        MPI_Recv(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 0 */
    if (rank > 0)
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}
