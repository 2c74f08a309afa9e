/* The origin never comes.
 * Ranks: 2. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    if (rank == 0) {
        MPI_Win_post(only(1), 0, win);
        MPI_Win_wait(win); /* here, on rank 0 */
    }
    MPI_Win_free(&win); /* here */
}
