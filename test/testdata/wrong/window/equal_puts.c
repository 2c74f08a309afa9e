/* Both ranks clear the same counter.
 * Ranks: 2. Warning: two puts write the same values. */
#include "../wrong.h"

static void run(int rank) {
    int *part, zero = 0;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    MPI_Put(&zero, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* here */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}
