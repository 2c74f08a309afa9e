/* The origin of a put cannot be read.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Win win = window(&part);
    MPI_Win_fence(0, win);
    MPI_Put(pages(1, PROT_NONE), 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* here */
}
