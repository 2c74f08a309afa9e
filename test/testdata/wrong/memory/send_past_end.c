/* The count is in bytes, and reaches a guard page.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    char *x = pages(4, PROT_READ | PROT_WRITE);
    mprotect(x + PAGE, 3 * PAGE, PROT_NONE);
    if (rank == 0)
        MPI_Send(x, PAGE, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
