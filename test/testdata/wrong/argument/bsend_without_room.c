/* No buffer has been attached.
 * Ranks: 2. Error: a buffer is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    if (rank == 0)
        MPI_Bsend(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
