/* The target fills its part after the fence.
 * Ranks: 2. Error: a store conflicts with an access to a window. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win); /* here */
    part[0] = 1;
    MPI_Get(&x, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* here */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}
