/* Only one rank makes the assertion.
 * Ranks: 2. Error: an assertion of a window's epoch does not hold. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_fence(rank == 0 ? MPI_MODE_NOSUCCEED : 0, win); /* here */
    MPI_Win_free(&win);
}
