/* A broadcast, unlike a receive, cannot have spare room.
 * Ranks: 2. Error: the counts of a collective differ. */
#include "../wrong.h"

static void run(int rank) {
    int x[8] = {0};
    if (rank == 0)
        MPI_Bcast(x, 4, MPI_INT, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Bcast(x, 8, MPI_INT, 0, MPI_COMM_WORLD); /* here, on rank 1 */
}
