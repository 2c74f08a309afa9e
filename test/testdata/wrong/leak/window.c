/* The window is not freed.
 * Ranks: 2. Warning: an object is never freed. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &win); /* here */
}
