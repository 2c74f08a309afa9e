/* The library could do this, but the standard does not allow it.
 * Ranks: 1. Error: a call comes after the rank has finalized. */
#define OWN_MAIN
#include "../wrong.h"

int main(void) {
    MPI_Group empty = MPI_GROUP_EMPTY;
    MPI_Init(NULL, NULL);
    MPI_Finalize();                /* here, on rank 0 */
    return MPI_Group_free(&empty); /* here, on rank 0 */
}
