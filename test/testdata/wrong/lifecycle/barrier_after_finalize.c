/* The barrier comes last.
 * Ranks: 2. Error: a call comes after the rank has finalized. */
#define OWN_MAIN
#include "../wrong.h"

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Finalize();                     /* here */
    return MPI_Barrier(MPI_COMM_WORLD); /* here */
}
