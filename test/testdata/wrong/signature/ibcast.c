/* The broadcast does not block.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    int i = 0;
    float f;
    MPI_Request r;
    if (rank == 0)
        MPI_Ibcast(&i, 1, MPI_INT, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
    else
        MPI_Ibcast(&f, 1, MPI_FLOAT, 0, MPI_COMM_WORLD, &r); /* here, on rank 1 */
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
