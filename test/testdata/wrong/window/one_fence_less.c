/* One rank lacks the closing fence.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Win_fence(0, win); /* here, on rank 0 */
    MPI_Win_free(&win);        /* here */
}
