/* An unlock does not free the request.
 * Ranks: 2. Error: a request is never completed. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x;
    MPI_Request r;
    MPI_Win win = window(&part);
    MPI_Win_lock_all(0, win);
    MPI_Rget(&x, 1, MPI_INT, 0, 0, 1, MPI_INT, win, &r); /* here */
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}
