/* Accumulates are atomic only among those of one type.
 * Ranks: 3. Error: accesses to a window conflict. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    float f = 1;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    if (rank == 1)
        MPI_Accumulate(&f, 1, MPI_FLOAT, 0, 0, 1, MPI_FLOAT, MPI_SUM, win); /* here, on rank 1 */
    if (rank == 2)
        MPI_Accumulate(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win); /* here, on rank 2 */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}
