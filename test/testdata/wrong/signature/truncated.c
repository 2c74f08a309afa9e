/* The receive has room for less than is sent.
 * Ranks: 2. Error: the data is longer than the buffer that takes it. */
#include "../wrong.h"

static void run(int rank) {
    int x[8] = {0};
    if (rank == 0)
        MPI_Send(x, 8, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(x, 4, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
}
