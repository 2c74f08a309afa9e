/* MPI_BYTE matches only itself.
 * Ranks: 2. Warning: one end has plain bytes where the other has a type. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    if (rank == 0)
        MPI_Send(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(&x, sizeof x, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
}
