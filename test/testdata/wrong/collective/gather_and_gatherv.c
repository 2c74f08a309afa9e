/* The two forms do not match each other.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    int all[2];
    if (rank == 0)
        MPI_Gatherv(&rank, 1, MPI_INT, all, (int[]){1, 1}, (int[]){0, 1}, MPI_INT, 0,
                    MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Gather(&rank, 1, MPI_INT, NULL, 0, MPI_INT, 0, MPI_COMM_WORLD); /* here, on rank 1 */
}
