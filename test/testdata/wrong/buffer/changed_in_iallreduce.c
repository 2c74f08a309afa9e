/* The operand is reset too soon.
 * Ranks: 2. Error: a buffer is changed while an operation owns it. */
#include "../wrong.h"

static void run(int rank) {
    int x = 1, sum;
    MPI_Request r;
    MPI_Iallreduce(&x, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &r); /* here */
    x = 0;
    MPI_Wait(&r, MPI_STATUS_IGNORE); /* here */
}
