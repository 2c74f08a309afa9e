/* The ranks add up different types.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    int i = 0;
    float f = 0;
    if (rank == 0)
        MPI_Allreduce(MPI_IN_PLACE, &i, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Allreduce(MPI_IN_PLACE, &f, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); /* here, on rank 1 */
}
