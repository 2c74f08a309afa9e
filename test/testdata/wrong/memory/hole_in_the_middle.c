/* One page of many cannot be read.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    char *x = pages(20, PROT_READ | PROT_WRITE);
    if (rank == 0)
        mprotect(x + 11 * PAGE, PAGE, PROT_NONE);
    MPI_Bcast(x, 20 * PAGE, MPI_CHAR, 0, MPI_COMM_WORLD); /* here */
}
