/* The root gives the count for all ranks together.
 * Ranks: 2. Error: a count is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int all[4];
    MPI_Gather(&rank, 1, MPI_INT, all, 2, MPI_INT, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
