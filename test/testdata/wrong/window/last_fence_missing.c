/* The window is freed in the place of a fence.
 * Ranks: 2. Error: an access to a window is never completed. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* here */
    MPI_Win_free(&win);                                       /* here */
}
