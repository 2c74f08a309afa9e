/* A copy of the handle outlives the window.
 * Ranks: 2. Error: a window is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part), copy = win;
    MPI_Win_free(&win);     /* here */
    MPI_Win_fence(0, copy); /* here */
}
