/* A persistent send is filled after its start.
 * Ranks: 2. Error: a buffer is changed while an operation owns it. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    MPI_Request r;
    if (rank == 0) {
        MPI_Send_init(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
        MPI_Start(&r);
        x = 42;
        MPI_Wait(&r, MPI_STATUS_IGNORE); /* here, on rank 0 */
        MPI_Request_free(&r);
    } else {
        MPI_Recv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}
