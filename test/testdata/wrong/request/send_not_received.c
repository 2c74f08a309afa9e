/* The receive is missing.
 * Ranks: 2. Error: a message is never received. */
#include "../wrong.h"

static void run(int rank) {
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
