/* The second block lies far from any memory.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    int *x = pages(1, PROT_READ | PROT_WRITE);
    MPI_Datatype far;
    MPI_Type_create_hvector(2, 1, (MPI_Aint)1 << 50, MPI_INT, &far);
    MPI_Type_commit(&far);
    if (rank == 0)
        MPI_Send(x, 1, far, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
