/* A tag is made by subtraction.
 * Ranks: 2. Error: a tag is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x;
    if (rank == 1)
        MPI_Recv(&x, 1, MPI_INT, 0, rank - 50, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
}
