/* Only one of two is completed.
 * Ranks: 2. Error: a request is never completed. */
#include "../wrong.h"

static void run(int rank) {
    static int x[2];
    MPI_Request r[2];
    int which;
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&x[i], 1, MPI_INT, 1 - rank, i, MPI_COMM_WORLD, &r[i]); /* here */
    for (int i = 0; i < 2; i++)
        MPI_Send(&rank, 1, MPI_INT, 1 - rank, i, MPI_COMM_WORLD);
    MPI_Waitany(2, r, &which, MPI_STATUS_IGNORE);
}
