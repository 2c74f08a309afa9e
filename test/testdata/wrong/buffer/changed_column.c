/* A cell of a column that is being sent is changed.
 * Ranks: 2. Error: a buffer is changed while an operation owns it. */
#include "../wrong.h"

static void run(int rank) {
    int x[16] = {0}, done = 0;
    MPI_Request r;
    MPI_Datatype column = column_of_4();
    if (rank == 0) {
        MPI_Isend(x, 1, column, 1, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
        x[8] = 1;
        while (!done)
            MPI_Test(&r, &done, MPI_STATUS_IGNORE); /* here, on rank 0 */
    } else {
        MPI_Recv(x, 4, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&column);
}
