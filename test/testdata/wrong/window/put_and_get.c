/* A barrier does not complete a put.
 * Ranks: 3. Error: accesses to a window conflict. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    if (rank == 1)
        MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* here, on rank 1 */
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 2)
        MPI_Get(&x, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* here, on rank 2 */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}
