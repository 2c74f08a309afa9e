/* The message has come, but the program cannot know that.
 * Ranks: 2. Error: a buffer is changed while an operation owns it. */
#include "../wrong.h"

static void run(int rank) {
    int x = 5;
    MPI_Request r = MPI_REQUEST_NULL;
    if (rank == 1)
        MPI_Irecv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &r); /* here, on rank 1 */
    else
        MPI_Send(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    x++;
    MPI_Wait(&r, MPI_STATUS_IGNORE); /* here */
}
