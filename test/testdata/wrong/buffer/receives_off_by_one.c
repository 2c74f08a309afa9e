/* Two halves have one cell in common.
 * Ranks: 2. Error: two operations use the same memory at once. */
#include "../wrong.h"

static void run(int rank) {
    int x[8] = {0};
    MPI_Request r[2];
    for (int i = 0; i < 2; i++)
        if (rank == 0)
            MPI_Irecv(x + 3 * i, 4, MPI_INT, 1, i, MPI_COMM_WORLD, &r[i]); /* here, on rank 0 */
        else
            MPI_Isend(x, 4, MPI_INT, 0, i, MPI_COMM_WORLD, &r[i]);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
}
