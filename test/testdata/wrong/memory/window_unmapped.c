/* The memory of a window is not there.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Win win;
    MPI_Win_create(pages(1, PROT_NONE), 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win); /* here */
}
