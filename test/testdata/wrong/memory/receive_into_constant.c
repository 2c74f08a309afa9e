/* A string constant cannot be written.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    char *text = "hello";
    if (rank == 0)
        MPI_Send(text, 5, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(text, 5, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
}
