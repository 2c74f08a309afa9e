/* The closing fence has the opening one's assertion.
 * Ranks: 2. Error: an assertion of a window's epoch does not hold. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* here */
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);                   /* here */
    MPI_Win_free(&win);
}
