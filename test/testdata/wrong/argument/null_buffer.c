/* The buffer is allocated only on the root.
 * Ranks: 2. Error: a buffer is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x[4] = {0};
    MPI_Bcast(rank == 0 ? x : NULL, 4, MPI_INT, 0, MPI_COMM_WORLD); /* here, on rank 1 */
}
