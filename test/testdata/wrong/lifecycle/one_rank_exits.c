/* The others wait for the rank that has gone.
 * Ranks: 3. Error: a rank exits without MPI_Finalize. */
#define OWN_MAIN
#include "../wrong.h"

int main(void) {
    int rank;
    MPI_Init(NULL, NULL); /* here, on rank 1 */
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1)
        exit(0);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
