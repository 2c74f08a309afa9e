/* Each rank names the other.
 * Ranks: 2. Error: the ranks of a collective name different roots. */
#include "../wrong.h"

static void run(int rank) {
    int sum;
    if (rank == 0)
        MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD); /* here, on rank 1 */
}
