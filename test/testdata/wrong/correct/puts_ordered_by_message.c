/* A flush and a message order two puts.
 * Ranks: 3. Correct. */
#include "../wrong.h"

static void run(int rank) {
    int *part, go = 0;
    MPI_Win win = window(&part);
    MPI_Win_lock_all(0, win);
    if (rank == 2)
        MPI_Recv(&go, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank > 0)
        MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_flush_all(win);
    if (rank == 1)
        MPI_Send(&go, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}
