/* A contiguous type, a column, a pair and packed data all meet four ints.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    int x[16] = {0}, position = 0;
    char packed[64];
    MPI_Datatype column = column_of_4();
    if (rank == 0) {
        MPI_Send(x, 1, column, 1, 0, MPI_COMM_WORLD);
        MPI_Send(x, 2, MPI_2INT, 1, 0, MPI_COMM_WORLD);
        MPI_Pack(x, 4, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD);
        MPI_Send(packed, position, MPI_PACKED, 1, 0, MPI_COMM_WORLD);
    }
    for (int i = 0; i < 3 && rank == 1; i++)
        MPI_Recv(x, 4, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&column);
}
