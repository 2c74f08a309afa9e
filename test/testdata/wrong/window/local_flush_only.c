/* A local flush does not complete a put at its target.
 * Ranks: 2. Error: accesses to a window conflict. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x = 0;
    MPI_Win win = window(&part);
    MPI_Win_lock_all(0, win);
    for (; x < 2; x++) {
        MPI_Put(&x, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* here */
        MPI_Win_flush_local_all(win);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}
