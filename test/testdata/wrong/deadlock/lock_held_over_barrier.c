/* The second rank cannot get the lock, and so not to the barrier.
 * Ranks: 2. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win); /* here */
    MPI_Barrier(MPI_COMM_WORLD);                 /* here */
    MPI_Win_unlock(0, win);
}
