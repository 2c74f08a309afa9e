/* The message has been set aside by a probe.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    int i = 1;
    float f;
    MPI_Message m;
    if (rank == 0) {
        MPI_Send(&i, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    } else {
        MPI_Mprobe(0, 0, MPI_COMM_WORLD, &m, MPI_STATUS_IGNORE);
        MPI_Mrecv(&f, 1, MPI_FLOAT, &m, MPI_STATUS_IGNORE); /* here, on rank 1 */
    }
}
