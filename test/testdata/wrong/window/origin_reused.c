/* One variable is the origin of several puts.
 * Ranks: 2. Error: a buffer is changed while an operation owns it. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    for (x = 0; x < 4; x++)
        MPI_Put(&x, 1, MPI_INT, 1 - rank, x, 1, MPI_INT, win); /* here */
    MPI_Win_fence(0, win);                                     /* here */
    MPI_Win_free(&win);
}
