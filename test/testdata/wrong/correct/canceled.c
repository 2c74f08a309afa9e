/* A send and a receive are canceled, also while the peer finalizes.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    int x;
    MPI_Request r[2];
    if (rank == 1)
        return;
    MPI_Isend(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &r[0]);
    MPI_Irecv(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &r[1]);
    MPI_Cancel(&r[0]);
    MPI_Cancel(&r[1]);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
}
