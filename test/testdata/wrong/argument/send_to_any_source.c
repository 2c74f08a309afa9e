/* Only a receive takes a wildcard.
 * Ranks: 2. Error: a rank is invalid. */
#include "../wrong.h"

static void run(int rank) {
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
