/* A flush gives a thread its buffer back, also if the flush of another thread has completed the access.
 * Ranks: 1. Correct. */
#define OWN_MAIN
#include "../wrong.h"

static MPI_Win win;

static void *get_and_reuse(void *number) {
    int got[8];
    for (int i = 0; i < 50000; i++) {
        MPI_Get(got, 8, MPI_INT, 0, 0, 8, MPI_INT, win);
        MPI_Win_flush_all(win);
        got[0] = 1;
    }
    return NULL;
}

int main(void) {
    int provided, *part;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    win = window(&part);
    MPI_Win_lock_all(0, win);
    in_threads(2, get_and_reuse);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    free(part);
    return MPI_Finalize();
}
