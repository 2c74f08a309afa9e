/* The error of the wait is not looked at.
 * Ranks: 2. Error: the data is longer than the buffer that takes it. */
#include "../wrong.h"

static void run(int rank) {
    int x[8] = {0};
    MPI_Request r = MPI_REQUEST_NULL;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Send(x, 8, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Irecv(x, 7, MPI_INT, 0, 0, MPI_COMM_WORLD, &r); /* here, on rank 1 */
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
