/* Only the last rank wants the sum everywhere.
 * Ranks: 4. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    int sum;
    if (rank < 3)
        MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD); /* here */
    else
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* here, on rank 3 */
}
