/* The first lock is still held.
 * Ranks: 2. Error: a window is used outside the right epoch. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win); /* here */
}
