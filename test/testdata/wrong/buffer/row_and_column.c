/* A row and a column of a halo meet in the corner.
 * Ranks: 2. Error: two operations use the same memory at once. */
#include "../wrong.h"

static void run(int rank) {
    int x[16] = {0};
    MPI_Request r[2];
    MPI_Datatype column = column_of_4();
    if (rank == 0) {
        MPI_Irecv(x + 12, 4, MPI_INT, 1, 0, MPI_COMM_WORLD, &r[0]); /* here, on rank 0 */
        MPI_Irecv(x + 3, 1, column, 1, 0, MPI_COMM_WORLD, &r[1]);   /* here, on rank 0 */
        MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < 2 && rank == 1; i++)
        MPI_Send(x, 4, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Type_free(&column);
}
