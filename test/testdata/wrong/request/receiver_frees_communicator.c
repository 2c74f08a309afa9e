/* The receiver has no more use for the communicator.
 * Ranks: 2. Error: a message is never received. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm twin;
    MPI_Comm_dup(MPI_COMM_WORLD, &twin);
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 1, 0, twin); /* here, on rank 0 */
    MPI_Comm_free(&twin);
}
