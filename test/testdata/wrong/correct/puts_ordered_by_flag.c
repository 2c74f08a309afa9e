/* A flag in the window orders a put and a get.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    int *part, one = 1, seen = 0;
    MPI_Win win = window(&part);
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        MPI_Accumulate(&one, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_REPLACE, win);
    }
    while (rank == 1 && !seen) {
        MPI_Fetch_and_op(NULL, &seen, MPI_INT, 0, 1, MPI_NO_OP, win);
        MPI_Win_flush(0, win);
    }
    if (rank == 1)
        MPI_Get(&seen, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}
