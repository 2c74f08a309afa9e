/* One of two partitions is never made ready.
 * Ranks: 2. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    int x[2] = {0};
    MPI_Request r;
    if (rank == 0)
        MPI_Psend_init(x, 2, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &r);
    else
        MPI_Precv_init(x, 2, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &r);
    MPI_Start(&r);
    if (rank == 0)
        MPI_Pready(0, r);
    MPI_Wait(&r, MPI_STATUS_IGNORE); /* here */
}
