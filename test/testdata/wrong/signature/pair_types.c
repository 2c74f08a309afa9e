/* Two of the predefined pairs differ in their values.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    void *x = calloc(1, 8);
    if (rank == 0)
        MPI_Send(x, 1, MPI_FLOAT_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(x, 1, MPI_2INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
}
