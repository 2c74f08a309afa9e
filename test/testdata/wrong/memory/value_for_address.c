/* A number is passed in the place of its address.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    long x = 123456;
    long all;
    MPI_Allreduce((void *)x, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD); /* here */
}
