/* Even a local call must come from the main thread.
 * Ranks: 2. Error: a thread calls MPI beyond the level that was granted. */
#define OWN_MAIN
#include "../wrong.h"

static void *work(void *unused) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank); /* here */
    return unused;
}

int main(void) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level); /* here */
    in_threads(2, work);
    return MPI_Finalize();
}
