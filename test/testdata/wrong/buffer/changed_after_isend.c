/* The next value is stored before the wait.
 * Ranks: 2. Error: a buffer is changed while an operation owns it. */
#include "../wrong.h"

static void run(int rank) {
    int x = 1;
    MPI_Request r;
    if (rank == 0) {
        MPI_Isend(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
        x = 2;
        MPI_Wait(&r, MPI_STATUS_IGNORE); /* here, on rank 0 */
    } else {
        MPI_Recv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}
