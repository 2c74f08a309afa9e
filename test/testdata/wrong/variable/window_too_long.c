/* The window is longer than its array.
 * Ranks: 1. Error: a buffer reaches beyond its variable. */
#include "../wrong.h"

static void run(int rank) {
    int part[4];
    MPI_Win win;
    MPI_Win_create(part, 8 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win); /* here, on rank 0 */
    MPI_Win_free(&win);
}
