/* The unit is an int already.
 * Ranks: 2. Error: a displacement or an access lies outside its bounds. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    MPI_Get(&x, 1, MPI_INT, 1 - rank, 3 * sizeof(int), 1, MPI_INT, win); /* here */
}
