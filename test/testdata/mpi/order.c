/* Messages match in their order, whichever of C and Go sends, receives and completes each. Ranks: 2 3. */
#include "check.h"

#include <pthread.h>

enum { ROUNDS = 120, BATCH = 300, LONGEST = 2100, THREADS = 3 };

static unsigned random_below(unsigned *state, unsigned n) {
    *state = *state * 1103515245 + 12345;
    return (*state >> 16) % n;
}

struct stream {
    MPI_Comm comm;
    int rounds, out[BATCH][LONGEST], in[BATCH][LONGEST];
};

static void complete(int how, int n, MPI_Request *r, MPI_Status *statuses) {
    if (how == 0)
        MPI_Waitall(n, r, statuses);
    for (int i = n - 1; i >= 0 && how == 1; i--)
        MPI_Wait(&r[i], &statuses[i]);
    for (int i = 0; i < n && how == 2; i++)
        for (int done = 0; !done;)
            MPI_Test(&r[i], &done, &statuses[i]);
    for (int i = 0; i < n && how == 3; i++) {
        MPI_Status status;
        int index;
        MPI_Waitany(n, r, &index, &status);
        statuses[index] = status;
    }
    for (int done = 0; how == 4 && !done;)
        MPI_Testall(n, r, &done, statuses);
    for (int i = 0; i < n; i++)
        CHECK(r[i] == MPI_REQUEST_NULL);
}

static void batch(struct stream *s, unsigned *all, unsigned *own, int round) {
    MPI_Request sends[BATCH], receives[BATCH];
    MPI_Status statuses[BATCH];
    int lengths[BATCH], n = 1 + (int)random_below(all, round % 8 ? 6 : BATCH), from = (rank + ranks - 1) % ranks;
    int mixed = random_below(all, 3) == 0, blocking = random_below(own, 3) == 0;
    for (int i = 0; i < n; i++) {
        lengths[i] = (int)random_below(all, mixed ? LONGEST : 12);
        for (int j = 0; j < lengths[i]; j++)
            s->out[i][j] = round + i + j + rank;
        if (!blocking)
            MPI_Irecv(s->in[i], LONGEST, MPI_INT, mixed && i % 5 == 3 ? MPI_ANY_SOURCE : from, i % 2 ? MPI_ANY_TAG : 0,
                      s->comm, &receives[i]);
        MPI_Isend(s->out[i], lengths[i], MPI_INT, (rank + 1) % ranks, i % 2, s->comm, &sends[i]);
    }
    for (int i = 0; i < n && blocking; i++)
        MPI_Recv(s->in[i], LONGEST, MPI_INT, from, MPI_ANY_TAG, s->comm, &statuses[i]);
    if (!blocking)
        complete((int)random_below(own, 5), n, receives, statuses);
    for (int i = 0; i < n; i++) {
        int count;
        MPI_Get_count(&statuses[i], MPI_INT, &count);
        CHECK(count == lengths[i] && statuses[i].MPI_SOURCE == from && statuses[i].MPI_TAG == i % 2);
        for (int j = 0; j < count; j++)
            CHECK(s->in[i][j] == round + i + j + from);
    }
    complete((int)random_below(own, 5), n, sends, statuses);
}

static void *run(void *stream) {
    struct stream *s = stream;
    unsigned all = 1, own = 7 + (unsigned)rank;
    for (int round = 0; round < s->rounds; round++) {
        batch(s, &all, &own, round);
        for (int i = 0, root = round / 10 % ranks; i < 20; i++) {
            int n = 1 + i % 3 * 20, values[41] = {0};
            values[n - 1] = rank == root ? round + i : -1;
            MPI_Bcast(values, n, MPI_INT, root, s->comm);
            CHECK(values[n - 1] == round + i);
        }
    }
    return NULL;
}

int main(void) {
    static struct stream streams[THREADS];
    pthread_t threads[THREADS];
    begin(MPI_THREAD_MULTIPLE);
    streams[0].comm = MPI_COMM_WORLD;
    streams[0].rounds = ROUNDS;
    run(&streams[0]);
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &streams[i].comm);
        streams[i].rounds = ROUNDS / 10;
        pthread_create(&threads[i], NULL, run, &streams[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return end();
}
