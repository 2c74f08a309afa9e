/* The last row is sent with the length of two, by a function that has only a pointer.
 * Ranks: 1. Error: a buffer reaches beyond its variable. */
#include "../wrong.h"

static void copy(const double *from, int n) {
    MPI_Allreduce(from, malloc(n * sizeof *from), n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* here, on rank 0 */
}

static void run(int rank) {
    double grid[3][4] = {0};
    for (int row = 0; row < 3; row++)
        copy(grid[row], 8);
}
