/* Two ranks write to one cell between the same fences.
 * Ranks: 3. Error: accesses to a window conflict. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    if (rank > 0)
        MPI_Put(&rank, 1, MPI_INT, 0, 2, 1, MPI_INT, win); /* here */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}
