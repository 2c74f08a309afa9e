/* The pointer for a result leads to memory that has been unmapped.
 * Ranks: 1. Error: an argument is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int *size = pages(1, PROT_READ | PROT_WRITE);
    munmap(size, PAGE);
    MPI_Comm_size(MPI_COMM_WORLD, size); /* here, on rank 0 */
}
