/* The lock is on another target.
 * Ranks: 2. Error: a window is used outside the right epoch. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* here */
}
