/* The first rank's left neighbour is not there.
 * Ranks: 2. Error: a displacement or an access lies outside its bounds. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    MPI_Accumulate(&rank, 1, MPI_INT, 0, rank - 1, 1, MPI_INT, MPI_SUM, win); /* here, on rank 0 */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}
