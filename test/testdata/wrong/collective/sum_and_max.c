/* The ranks reduce with different ops.
 * Ranks: 2. Error: the ranks of a reduction name different ops. */
#include "../wrong.h"

static void run(int rank) {
    int all;
    if (rank == 0)
        MPI_Allreduce(&rank, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Allreduce(&rank, &all, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD); /* here, on rank 1 */
}
