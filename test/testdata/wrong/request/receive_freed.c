/* Nothing tells when the buffer is filled.
 * Ranks: 2. Warning: a receive is freed before it is completed. */
#include "../wrong.h"

static void run(int rank) {
    static int x;
    MPI_Request r;
    if (rank == 1) {
        MPI_Irecv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &r); /* here, on rank 1 */
        MPI_Request_free(&r);                                /* here, on rank 1 */
    } else {
        MPI_Send(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
}
