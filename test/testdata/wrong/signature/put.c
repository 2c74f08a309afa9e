/* The two sides of a put have other types.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    float f = 1;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Put(&f, 1, MPI_FLOAT, 1, 0, 1, MPI_INT, win); /* here, on rank 0 */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}
