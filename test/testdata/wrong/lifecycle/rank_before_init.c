/* The rank is asked for too soon.
 * Ranks: 2. Error: a call comes before MPI_Init. */
#define OWN_MAIN
#include "../wrong.h"

int main(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank); /* here */
    MPI_Init(NULL, NULL);
    return MPI_Finalize();
}
