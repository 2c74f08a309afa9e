/* The root goes on to its next value.
 * Ranks: 2. Error: a buffer is changed while an operation owns it. */
#include "../wrong.h"

static void run(int rank) {
    int x = 1;
    MPI_Request r;
    MPI_Ibcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD, &r); /* here */
    if (rank == 0)
        x++;
    MPI_Wait(&r, MPI_STATUS_IGNORE); /* here */
}
