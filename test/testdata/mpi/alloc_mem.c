/* Long messages and collectives between buffers from MPI_Alloc_mem, which a peer maps, and from malloc. Ranks: 2 3. */
#include "check.h"

static int *buffer(int count, int shared) {
    int *b = NULL;
    if (shared)
        MPI_Alloc_mem(count * (MPI_Aint)sizeof *b, MPI_INFO_NULL, &b);
    else
        b = malloc((size_t)count * sizeof *b);
    return b;
}

static void release(int *b, int shared) {
    if (shared)
        MPI_Free_mem(b);
    else
        free(b);
}

static void freed_twice(int count) {
    int *b = buffer(count, 1);
    FAILS(MPI_ERR_BASE, MPI_Free_mem(b + 1));
    CHECK(MPI_Free_mem(b) == MPI_SUCCESS);
    FAILS(MPI_ERR_BASE, MPI_Free_mem(b));
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    const int next = (rank + 1) % ranks, last = (rank + ranks - 1) % ranks;
    /* Longer and longer, so that the heap grows while its peers have mapped some of it. */
    for (int round = 0, n = 9001; round < 16; round++, n += n / 3) {
        const int from_shared = (round + rank) % 4 > 0, to_shared = (round + rank) % 3 > 0;
        int *src = buffer(n, from_shared), *dst = buffer(n, to_shared), wrong = 0;
        for (int i = 0; i < n; i++)
            src[i] = i + rank + round;
        MPI_Sendrecv(src, n, MPI_INT, next, 0, dst, n, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < n; i++)
            wrong += dst[i] != i + last + round;
        MPI_Bcast(dst, n, MPI_INT, 1, MPI_COMM_WORLD);
        for (int i = 0; i < n; i++)
            wrong += dst[i] != i + round;
        MPI_Allreduce(src, dst, n, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        for (int i = 0; i < n; i++)
            wrong += dst[i] != ranks * (i + round) + ranks * (ranks - 1) / 2;
        CHECK(wrong == 0);
        release(src, from_shared);
        release(dst, to_shared);
    }
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    freed_twice(2);
    freed_twice(9001);
    return end();
}
