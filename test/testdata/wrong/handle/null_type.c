/* The datatype is null.
 * Ranks: 2. Error: a datatype is invalid. */
#include "../wrong.h"

static void run(int rank) {
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_DATATYPE_NULL, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
