/* Another thread finalizes.
 * Ranks: 1. Error: MPI_Finalize does not come last, on the main thread. */
#define OWN_MAIN
#include "../wrong.h"

static void *work(void *unused) {
    MPI_Finalize(); /* here, on rank 0 */
    return unused;
}

int main(void) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level); /* here, on rank 0 */
    in_threads(1, work);
    return 0;
}
