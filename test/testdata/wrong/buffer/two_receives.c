/* Two receives have one buffer.
 * Ranks: 3. Error: two operations use the same memory at once. */
#include "../wrong.h"

static void run(int rank) {
    int x;
    MPI_Request r[2];
    if (rank == 0) {
        MPI_Irecv(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &r[0]); /* here, on rank 0 */
        MPI_Irecv(&x, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &r[1]); /* here, on rank 0 */
        MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    } else {
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
}
