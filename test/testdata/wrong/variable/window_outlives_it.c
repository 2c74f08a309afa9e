/* The memory of the window is gone when the function returns.
 * Ranks: 1. Error: a buffer is a variable of a function that has returned. */
#include "../wrong.h"

static MPI_Win counters(void) {
    int counts[4] = {0};
    MPI_Win win;
    MPI_Win_create(counts, sizeof counts, sizeof *counts, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    return win;
}

static void run(int rank) {
    MPI_Win win = counters();
    MPI_Win_free(&win); /* here, on rank 0 */
}
