/* Two threads of rank 1 take turns at answering rank 0, each on a tag of its own. It prints the microseconds of a
 * message. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 2, ROUNDS = 400 };

static void *answer(void *own) {
    const int tag = *(const int *)own;
    for (long i = tag, x = 0; i < ROUNDS; i += THREADS) {
        MPI_Recv(&x, 1, MPI_LONG, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        x = -x;
        MPI_Send(&x, 1, MPI_LONG, 0, tag, MPI_COMM_WORLD);
    }
    return NULL;
}

static void ask(void) {
    double start = 0;
    for (long i = 0, x = 0; i < ROUNDS; i++) {
        if (i == THREADS) /* all have started */
            start = MPI_Wtime();
        MPI_Send(&i, 1, MPI_LONG, 1, (int)(i % THREADS), MPI_COMM_WORLD);
        MPI_Recv(&x, 1, MPI_LONG, 1, (int)(i % THREADS), MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (x != -i)
            MPI_Abort(MPI_COMM_WORLD, 1);
    }
    printf("%g\n", (MPI_Wtime() - start) * 1e6 / (ROUNDS - THREADS) / 2);
}

int main(int argc, char **argv) {
    int level, rank, tags[THREADS];
    pthread_t threads[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (level != MPI_THREAD_MULTIPLE)
        return MPI_Abort(MPI_COMM_WORLD, 1);
    if (rank == 0) {
        ask();
        return MPI_Finalize();
    }
    for (int t = 0; t < THREADS; t++) {
        tags[t] = t;
        if (pthread_create(&threads[t], NULL, answer, &tags[t]) != 0)
            return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int t = 0; t < THREADS; t++)
        pthread_join(threads[t], NULL);
    return MPI_Finalize();
}
