/* The part has eight ints.
 * Ranks: 2. Error: a displacement or an access lies outside its bounds. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x[2] = {0};
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    MPI_Put(x, 2, MPI_INT, 1 - rank, 7, 2, MPI_INT, win); /* here */
}
