/* Threads draw tickets in one epoch, and then each locks a target of its own. Ranks: 3. */
#include "check.h"

#include <pthread.h>

enum { THREADS = 3, ROUNDS = 100 };

static MPI_Win win;

static void *draw(void *sum) {
    for (int i = 0; i < ROUNDS; i++) {
        long one = 1, ticket;
        MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, win);
        MPI_Win_flush(0, win);
        *(long *)sum += ticket;
    }
    return NULL;
}

static void *count_under_lock(void *whose) {
    int target = (int)*(long *)whose;
    for (int i = 0; i < ROUNDS; i++) {
        long count;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Get(&count, 1, MPI_LONG, target, 1, 1, MPI_LONG, win);
        MPI_Win_flush_all(win); /* while another thread may be waiting for its lock */
        count++;
        MPI_Put(&count, 1, MPI_LONG, target, 1, 1, MPI_LONG, win);
        MPI_Win_unlock(target, win);
    }
    return NULL;
}

static void together(void *(*work)(void *), long args[THREADS]) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, &args[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void use(long *own) {
    own[0] = own[1] = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    long sums[THREADS] = {0}, targets[THREADS] = {0, 1, 2}, tickets = (long)ranks * THREADS * ROUNDS;
    MPI_Win_lock_all(0, win);
    together(draw, sums);
    MPI_Win_unlock_all(win);
    MPI_Allreduce(MPI_IN_PLACE, sums, THREADS, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sums[0] + sums[1] + sums[2] == tickets * (tickets - 1) / 2);
    together(count_under_lock, targets);
    MPI_Win_fence(0, win);
    CHECK(own[1] == (long)ranks * ROUNDS);
    MPI_Win_free(&win);
}

int main(void) {
    begin(MPI_THREAD_MULTIPLE);
    long *allocated, memory[2];
    MPI_Win_allocate(sizeof memory, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &allocated, &win);
    use(allocated);
    MPI_Win_create(memory, sizeof memory, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    use(memory);
    return end();
}
