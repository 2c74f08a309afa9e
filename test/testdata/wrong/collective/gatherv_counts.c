/* The root expects less of the last rank than that gives.
 * Ranks: 3. Error: the counts of a collective differ. */
#include "../wrong.h"

static void run(int rank) {
    int x[2] = {0}, all[4];
    if (rank == 0)
        MPI_Gatherv(x, 1, MPI_INT, all, (int[]){1, 1, 1}, (int[]){0, 1, 2}, MPI_INT, 0,
                    MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Gatherv(x, rank, MPI_INT, NULL, NULL, NULL, MPI_INT, 0, MPI_COMM_WORLD); /* here */
}
