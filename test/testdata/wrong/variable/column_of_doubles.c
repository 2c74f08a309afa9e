/* The column was made for a matrix of ints.
 * Ranks: 1. Error: a datatype is not that of the buffer's variable. */
#include "../wrong.h"

static void run(int rank) {
    static double matrix[4][4];
    MPI_Datatype column = column_of_4();
    MPI_Bcast(matrix, 1, column, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    MPI_Type_free(&column);
}
