/* The target stores to the cell that is put.
 * Ranks: 2. Error: a store conflicts with an access to a window. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x = 7;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win); /* here */
    if (rank == 1)
        MPI_Put(&x, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* here, on rank 1 */
    while (rank == 0 && *(volatile int *)part != 7)
        usleep(1000);
    if (rank == 0)
        part[0] = 1;
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}
