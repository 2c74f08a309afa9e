/* The count is the array's size in bytes.
 * Ranks: 2. Error: a buffer reaches beyond its variable. */
#include "../wrong.h"

static void run(int rank) {
    int x[4] = {0}, *room = malloc(64);
    if (rank == 0)
        MPI_Send(x, sizeof x, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(room, 16, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
