/* The lines are those that have made the requests.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    int i = 1;
    float f;
    MPI_Request r;
    if (rank == 0)
        MPI_Send_init(&i, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
    else
        MPI_Recv_init(&f, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &r); /* here, on rank 1 */
    for (int step = 0; step < 5; step++) {
        MPI_Start(&r);
        MPI_Wait(&r, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&r);
}
