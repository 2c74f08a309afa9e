/* A value is passed on before its receive has been completed.
 * Ranks: 3. Error: two operations use the same memory at once. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    MPI_Request r;
    if (rank == 0)
        MPI_Send(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) {
        MPI_Irecv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &r); /* here, on rank 1 */
        MPI_Send(&x, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);      /* here, on rank 1 */
        MPI_Wait(&r, MPI_STATUS_IGNORE);
    }
    if (rank == 2)
        MPI_Recv(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
