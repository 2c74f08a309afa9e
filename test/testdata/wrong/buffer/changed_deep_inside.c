/* One of a million numbers is changed.
 * Ranks: 2. Error: a buffer is changed while an operation owns it. */
#include "../wrong.h"

static void run(int rank) {
    int *x = calloc(1 << 20, sizeof *x);
    MPI_Request r;
    if (rank == 0) {
        MPI_Isend(x, 1 << 20, MPI_INT, 1, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
        x[777777] = 1;
        MPI_Waitall(1, &r, MPI_STATUSES_IGNORE); /* here, on rank 0 */
    } else {
        MPI_Recv(x, 1 << 20, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}
