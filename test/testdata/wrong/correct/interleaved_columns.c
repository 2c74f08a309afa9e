/* Columns interleave without meeting, and the gaps may be changed.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    int x[16] = {0};
    MPI_Request r[3];
    MPI_Datatype column = column_of_4();
    MPI_Irecv(x, 1, column, 1 - rank, 0, MPI_COMM_WORLD, &r[0]);
    MPI_Isend(x + 1, 1, column, 1 - rank, 0, MPI_COMM_WORLD, &r[1]);
    MPI_Isend(x + 1, 1, column, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &r[2]);
    x[2] = x[7] = 1;
    MPI_Waitall(3, r, MPI_STATUSES_IGNORE);
    MPI_Type_free(&column);
}
