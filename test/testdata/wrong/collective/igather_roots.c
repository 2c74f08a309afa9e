/* The call does not block.
 * Ranks: 2. Error: the ranks of a collective name different roots. */
#include "../wrong.h"

static void run(int rank) {
    int all[2];
    MPI_Request r;
    MPI_Igather(&rank, 1, MPI_INT, all, 1, MPI_INT, rank, MPI_COMM_WORLD, &r); /* here */
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
