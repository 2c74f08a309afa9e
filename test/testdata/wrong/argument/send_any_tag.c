/* Only a receive takes a wildcard.
 * Ranks: 2. Error: a tag is invalid. */
#include "../wrong.h"

static void run(int rank) {
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 1, MPI_ANY_TAG, MPI_COMM_WORLD); /* here, on rank 0 */
}
