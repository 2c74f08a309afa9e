/* A value is passed on before its get is complete.
 * Ranks: 2. Error: two operations use the same memory at once. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    MPI_Get(&x, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* here */
    MPI_Put(&x, 1, MPI_INT, 1 - rank, 1, 1, MPI_INT, win); /* here */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}
