/* The receive is posted only once the message is there.
 * Ranks: 2. Error: a ready send comes before its receive. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    if (rank == 0) {
        MPI_Rsend(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    } else {
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
    }
}
