/* The unlock is missing.
 * Ranks: 2. Error: a window is used outside the right epoch. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_lock_all(0, win); /* here */
    MPI_Win_free(&win);       /* here */
}
