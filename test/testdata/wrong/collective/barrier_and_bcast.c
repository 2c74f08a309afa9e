/* The ranks make two calls in different orders.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    if (rank == 0) {
        MPI_Barrier(MPI_COMM_WORLD); /* here, on rank 0 */
        MPI_Bcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD);
    } else {
        MPI_Bcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD); /* here, on rank 1 */
        MPI_Barrier(MPI_COMM_WORLD);
    }
}
