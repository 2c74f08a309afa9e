/* Three are sent, and two received.
 * Ranks: 2. Error: a message is never received. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    for (int i = 0; i < 3 - rank; i++)
        if (rank == 0)
            MPI_Send(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
        else
            MPI_Recv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
