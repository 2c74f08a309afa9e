/* The library could answer this, but the standard does not allow it.
 * Ranks: 1. Error: a call comes before MPI_Init. */
#define OWN_MAIN
#include "../wrong.h"

int main(void) {
    int size;
    MPI_Type_size(MPI_INT, &size); /* here, on rank 0 */
    MPI_Init(NULL, NULL);
    return MPI_Finalize();
}
