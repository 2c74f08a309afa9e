/* Two nonblocking calls are started in different orders.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r[2];
    int x = 0;
    if (rank == 0) {
        MPI_Ibarrier(MPI_COMM_WORLD, &r[0]); /* here, on rank 0 */
        MPI_Ibcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD, &r[1]);
    } else {
        MPI_Ibcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD, &r[1]); /* here, on rank 1 */
        MPI_Ibarrier(MPI_COMM_WORLD, &r[0]);
    }
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
}
