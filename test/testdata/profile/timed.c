/* Programs whose profiles are known. It is C++ too. The tests find a line by the word after its @. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int rank, size, next, prior;
#define world MPI_COMM_WORLD

static void nap(long milliseconds) {
    struct timespec t = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    nanosleep(&t, NULL);
}

/* In the ring only one rank waits for the late one itself. */
static void steps(const char *how, int late) {
    for (int step = 0; step < 10; step++) {
        double x = 0, y;
        nap(rank == late ? 160 : late < 0 ? 100 : 10);
        if (!strcmp(how, "ring"))
            MPI_Sendrecv(&x, 1, MPI_DOUBLE, next, 0, &y, 1, MPI_DOUBLE, prior, 0, world, MPI_STATUS_IGNORE); /* @ring */
        else
            MPI_Allreduce(&x, &y, 1, MPI_DOUBLE, MPI_SUM, world); /* @allreduce */
    }
}

/* So many rounds that the fast path takes over. On three ranks. */
static void count(void) {
    static int out[30000], in[30000];
    const int counts[] = {1, 2, 3}, starts[] = {0, 1, 3}, mine[] = {rank + 1, rank + 1, rank + 1}, at[] = {0, 4, 8};
    MPI_Comm reversed;
    MPI_Request requests[2], again;
    MPI_Win win;
    int *part;
    MPI_Comm_split(world, 0, -rank, &reversed);
    MPI_Win_allocate(400, 4, MPI_INFO_NULL, reversed, &part, &win);
    MPI_Send_init(out, 5, MPI_INT, next, 2, world, &again);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 200; i++) {
        MPI_Send(out, 2, MPI_INT, next, 0, world);                            /* @short */
        MPI_Recv(in, 100, MPI_INT, prior, 0, world, MPI_STATUS_IGNORE);       /* @room */
        MPI_Send(out, 2, MPI_INT, MPI_PROC_NULL, 0, world);                   /* @nobody */
        MPI_Irecv(in, 30000, MPI_INT, 2 - next, 1, reversed, requests);       /* @irecv */
        MPI_Isend(out, 30000, MPI_INT, 2 - prior, 1, reversed, requests + 1); /* @long */
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);                        /* @waitall */
        MPI_Start(&again);
        MPI_Recv(in, 5, MPI_INT, prior, 2, world, MPI_STATUS_IGNORE);
        MPI_Wait(&again, MPI_STATUS_IGNORE);
        MPI_Bcast(in, 3, MPI_INT, 1, world);                                       /* @bcast */
        MPI_Alltoallv(out, counts, starts, MPI_INT, in, mine, at, MPI_INT, world); /* @alltoallv */
        MPI_Gather(out, 7, MPI_INT, in, 7, MPI_INT, 1, world);                     /* @gather */
        MPI_Put(out, 10, MPI_INT, 2 - next, 0, 10, MPI_INT, win);                  /* @put */
        MPI_Get(in, 20, MPI_INT, 2 - next, 50, 20, MPI_INT, win);                  /* @get */
        MPI_Win_fence(0, win);                                                     /* @fence */
    }
    MPI_Request_free(&again);
    MPI_Win_free(&win);
    MPI_Comm_free(&reversed);
}

static void *exchange(void *tag) {
    for (int i = 0, x = 0, y, t = *(int *)tag; i < 500; i++)
        MPI_Sendrecv(&x, 1, MPI_INT, next, t, &y, 1, MPI_INT, prior, t, world, MPI_STATUS_IGNORE); /* @threads */
    return NULL;
}

static void threads(void) {
    pthread_t all[4];
    int tags[] = {0, 1, 2, 3};
    if (rank == 0)
        nap(300); /* so that the other rank's threads are all in a call */
    for (int i = 0; i < 4; i++)
        pthread_create(all + i, NULL, exchange, tags + i);
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
}

static jmp_buf back;

static void jump(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    longjmp(back, 1);
}

static int tidy(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    nap(1000);
    return MPI_Barrier(world); /* @inside */
}

static void callbacks(void) {
    MPI_Errhandler handler;
    int key;
    MPI_Comm_create_errhandler(jump, &handler);
    MPI_Comm_set_errhandler(world, handler);
    if (!setjmp(back))
        MPI_Send(&key, 1, MPI_INT, size, 0, world); /* @wrong */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, tidy, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void fail(const char *how) {
    MPI_Barrier(world); /* @before */
    if (rank != 1)
        MPI_Recv(&next, 1, MPI_INT, 1, 0, world, MPI_STATUS_IGNORE); /* @stuck */
    nap(1000);
    if (!strcmp(how, "abort"))
        MPI_Abort(world, 7);
    else if (!strcmp(how, "kill"))
        raise(SIGKILL);
    for (;;)
        nap(100);
}

static void spawn(char *program, MPI_Comm other) {
    int x = 0;
    if (other == MPI_COMM_NULL) {
        char mode[] = "spawn", *args[] = {mode, NULL};
        MPI_Comm_spawn(program, args, 2, MPI_INFO_NULL, 0, world, &other, MPI_ERRCODES_IGNORE);
        MPI_Send(&x, 1, MPI_INT, 0, 0, other);
    } else {
        if (rank == 0)
            MPI_Recv(&x, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        steps("allreduce", 1);
    }
    MPI_Comm_disconnect(&other);
}

int main(int argc, char **argv) {
    const char *mode = argv[1];
    int level;
    MPI_Comm parent;
    if (!strcmp(mode, "deaf"))
        signal(SIGTERM, SIG_IGN);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Comm_get_parent(&parent);
    next = (rank + 1) % size, prior = (rank + size - 1) % size;
    if (!strcmp(mode, "ring") || !strcmp(mode, "allreduce"))
        steps(mode, atoi(argv[2]));
    else if (!strcmp(mode, "count"))
        count();
    else if (!strcmp(mode, "threads"))
        threads();
    else if (!strcmp(mode, "callbacks"))
        callbacks();
    else if (!strcmp(mode, "spawn"))
        spawn(argv[0], parent);
    else if (!strcmp(mode, "many"))
        for (int i = atoi(argv[2]); i > 0; i--)
            MPI_Barrier(MPI_COMM_SELF);
    else
        fail(mode);
    return MPI_Finalize(); /* @finalize */
}
