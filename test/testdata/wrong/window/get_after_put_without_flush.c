/* A lock does not order its own accesses.
 * Ranks: 2. Error: accesses to a window conflict. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x;
    MPI_Win win = window(&part);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, win);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* here */
    MPI_Get(&x, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win);    /* here */
    MPI_Win_unlock(1 - rank, win);
    MPI_Win_free(&win);
}
