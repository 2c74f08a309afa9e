/* MPI_Init grants no threads.
 * Ranks: 1. Error: a thread calls MPI beyond the level that was granted. */
#define OWN_MAIN
#include "../wrong.h"

static void *work(void *unused) {
    MPI_Barrier(MPI_COMM_WORLD); /* here, on rank 0 */
    return unused;
}

int main(void) {
    MPI_Init(NULL, NULL); /* here, on rank 0 */
    in_threads(1, work);
    return MPI_Finalize();
}
