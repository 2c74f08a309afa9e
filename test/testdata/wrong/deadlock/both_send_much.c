/* No library would buffer these.
 * Ranks: 2. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    int *x = calloc(1 << 20, sizeof *x);
    MPI_Send(x, 1 << 20, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD); /* here */
    MPI_Recv(x, 1 << 20, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
