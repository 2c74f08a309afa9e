/* The fence has promised that no access follows.
 * Ranks: 2. Error: a window is used outside the right epoch. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x;
    MPI_Win win = window(&part);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Get(&x, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* here */
}
