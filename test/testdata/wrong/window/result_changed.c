/* The result of a get is used before the unlock.
 * Ranks: 2. Error: a buffer is changed while an operation owns it. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x;
    MPI_Win win = window(&part);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Get(&x, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* here */
    x++;
    MPI_Win_unlock(0, win); /* here */
    MPI_Win_free(&win);
}
