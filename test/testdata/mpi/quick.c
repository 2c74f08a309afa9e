/* Short collectives and accesses give the same bits, whichever ranks do them in C and whichever in Go. Ranks: 1 2 5. */
#include "check.h"

#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <unistd.h>

enum { ROUNDS = 400, LONG = 8 }; /* only Go reduces that many */

static unsigned all = 1, own;

static unsigned random_below(unsigned *state, unsigned n) {
    *state = *state * 1103515245 + 12345;
    return (*state >> 16) % n;
}

/* disturb now and then has the core take over what is under way, or makes the peers wait until they sleep. */
static void disturb(void) {
    int flag;
    if (random_below(&own, 8) == 0)
        MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    if (random_below(&own, 100) == 0)
        usleep(3000);
}

union numbers {
    double d[LONG];
    float f[LONG];
    int64_t l[LONG];
    int32_t i[LONG];
};

static void fill(union numbers *x, MPI_Datatype type) {
    static const double rare[] = {0.0, -0.0, INFINITY, NAN};
    const int delicate = random_below(&all, 6) == 0;
    for (int i = 0; i < LONG; i++) {
        double value = ldexp((double)random_below(&own, 2001) - 1000, (int)random_below(&own, 20)) / 7;
        if (type == MPI_DOUBLE)
            x->d[i] = delicate ? rare[random_below(&own, 2 + i % 3)] : value;
        else if (type == MPI_FLOAT)
            x->f[i] = (float)(delicate ? rare[random_below(&own, 2 + i % 3)] : value);
        else if (type == MPI_INT || type == MPI_UNSIGNED)
            x->i[i] = (int32_t)value;
        else
            x->l[i] = (int64_t)(value * 1e9);
    }
}

static void reductions(MPI_Comm comm, int nonblocking) {
    const MPI_Datatype types[] = {MPI_DOUBLE,  MPI_FLOAT,    MPI_INT,   MPI_UNSIGNED,
                                  MPI_INT64_T, MPI_UINT64_T, MPI_SHORT, MPI_SIGNED_CHAR};
    const MPI_Op ops[] = {MPI_SUM, MPI_MAX, MPI_MIN};
    for (int kind = 0; kind < 24; kind++) {
        MPI_Datatype type = types[kind / 3], copy; /* the copy is not predefined, and so its calls go to Go */
        int size, count = 1 + (int)random_below(&all, 3);
        MPI_Type_size(type, &size);
        MPI_Type_contiguous(1, type, &copy);
        MPI_Type_commit(&copy);
        for (int round = 0; round < ROUNDS / 16; round++) {
            union numbers x = {{0}}, want, got;
            fill(&x, type);
            MPI_Allreduce(&x, &want, LONG, type, ops[kind % 3], comm);
            got = x;
            const void *src = random_below(&all, 2) ? &x : MPI_IN_PLACE;
            MPI_Datatype as = random_below(&own, 5) ? type : copy;
            disturb();
            if (nonblocking) {
                MPI_Request r;
                MPI_Iallreduce(src, &got, count, as, ops[kind % 3], comm, &r);
                disturb();
                for (int done = (int)random_below(&own, 2); !done;)
                    MPI_Test(&r, &done, MPI_STATUS_IGNORE);
                MPI_Wait(&r, MPI_STATUS_IGNORE);
            } else {
                MPI_Allreduce(src, &got, count, as, ops[kind % 3], comm);
            }
            size_t n = (size_t)count * (size_t)size;
            CHECK(memcmp((char *)&got, (char *)&want, n) == 0);
            CHECK(memcmp((char *)&got + n, (char *)&x + n, sizeof x - n) == 0);
        }
        MPI_Type_free(&copy);
    }
}

/* A collective that C has started goes on while its rank does not call. */
static void background(void) {
    for (int round = 0; round < 12; round++) {
        volatile int sum = 0;
        const int one = 1;
        MPI_Request r;
        MPI_Iallreduce(&one, (int *)&sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &r);
        while (round >= 8 && sum != ranks)
            usleep(100);
        MPI_Wait(&r, MPI_STATUS_IGNORE);
    }
}

/* The library's threads round as the program does. */
static void rounding(void) {
    fesetround(FE_UPWARD);
    for (int round = 0; round < 12; round++) {
        volatile double sum = 0;
        const double part = rank ? 1e-30 : 1;
        MPI_Request r;
        MPI_Iallreduce(&part, (double *)&sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &r);
        usleep(rank == round % ranks ? 12000 : 0);
        MPI_Wait(&r, MPI_STATUS_IGNORE);
        CHECK(ranks == 1 || sum > 1);
    }
    fesetround(FE_TONEAREST);
}

static void add(void *in, void *inout, int *n, MPI_Datatype *type) { // NOLINT(readability-non-const-parameter)
    (void)type;
    for (int i = 0; i < *n; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* A rank that only polls a window still runs its op, for which rank 0 waits. */
static void polling(void) {
    static int numbers[100000];
    int *flag, one = 1, zero = 0, seen = rank == 0;
    MPI_Op op;
    MPI_Win win;
    MPI_Request r;
    MPI_Op_create(add, 1, &op);
    MPI_Win_allocate(sizeof *flag, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &win);
    *flag = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    usleep(rank ? 0 : 5000);
    MPI_Iallreduce(MPI_IN_PLACE, numbers, 100000, MPI_INT, op, MPI_COMM_WORLD, &r);
    while (!seen) {
        MPI_Fetch_and_op(&zero, &seen, MPI_INT, 0, 0, MPI_SUM, win);
        MPI_Win_flush(0, win);
    }
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Op_free(&op);
}

static void mismatch(MPI_Comm comm) {
    int x = 1, y = -1;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(MPI_Allreduce(&x, &y, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, comm) != MPI_SUCCESS);
    FAILS(MPI_ERR_BUFFER, MPI_Allreduce(&x, NULL, 1, MPI_INT, MPI_SUM, comm));
}

static void fences(void) {
    double *mine, one = 1, got = 0;
    const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    MPI_Win win;
    MPI_Win_allocate(4 * sizeof *mine, sizeof *mine, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    memset(mine, 0, 4 * sizeof *mine);
    FAILS(MPI_ERR_RMA_SYNC, MPI_Put(&one, 1, MPI_DOUBLE, next, 0, 1, MPI_DOUBLE, win));
    MPI_Win_fence(0, win);
    FAILS(MPI_ERR_RMA_RANGE, MPI_Put(mine, 2, MPI_DOUBLE, next, 3, 2, MPI_DOUBLE, win));
    FAILS(MPI_ERR_RANK, MPI_Get(&got, 1, MPI_DOUBLE, ranks, 0, 1, MPI_DOUBLE, win));
    for (int round = 1; round <= ROUNDS; round++) {
        const double value = 100 * round + rank;
        disturb();
        MPI_Put(&value, 1, MPI_DOUBLE, next, round % 2, 1, MPI_DOUBLE, win);
        MPI_Get(&got, 1, MPI_DOUBLE, next, 1 - round % 2, 1, MPI_DOUBLE, win);
        MPI_Accumulate(&one, 1, MPI_DOUBLE, 0, 2 + round % 2, 1, MPI_DOUBLE, MPI_SUM, win);
        CHECK(MPI_Win_fence(0, win) == MPI_SUCCESS);
        CHECK(mine[round % 2] == 100 * round + previous && (round == 1 || got == value - 100));
        const int added = (round + 1) / 2 * ranks;
        CHECK(rank > 0 || mine[2 + round % 2] == added);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    FAILS(MPI_ERR_RMA_SYNC, MPI_Get(&got, 1, MPI_DOUBLE, next, 0, 1, MPI_DOUBLE, win));
    MPI_Win_free(&win);
}

/* Some ranks add under the latch, and others without it. */
static void counter(void) {
    int64_t *mine, one = 1, before;
    MPI_Win win;
    MPI_Win_allocate(sizeof *mine, sizeof *mine, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &win);
    *mine = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        const int fetches = random_below(&own, 4) == 0;
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        for (int i = 0; i < 200; i++)
            if (fetches)
                MPI_Fetch_and_op(&one, &before, MPI_INT64_T, 0, 0, MPI_SUM, win);
            else
                MPI_Accumulate(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(rank > 0 || *mine == (int64_t)200 * ROUNDS * ranks);
    MPI_Win_free(&win);
}

/* More busy communicators than a rank has shared areas for, so that some that C has used are taken back. */
static void many_communicators(void) {
    MPI_Comm comms[18];
    for (int i = 0; i < 18; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int turn = 0; turn < 21; turn++)
        for (int round = 0, sum; round < 35; round++) {
            MPI_Barrier(comms[turn % 18]);
            MPI_Allreduce(&turn, &sum, 1, MPI_INT, MPI_SUM, comms[turn % 18]);
            CHECK(sum == turn * ranks);
        }
    for (int i = 0; i < 18; i++)
        MPI_Comm_free(&comms[i]);
}

int main(void) {
    MPI_Comm comm;
    begin(MPI_THREAD_SINGLE);
    own = 2 + (unsigned)rank;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    reductions(comm, 0);
    reductions(comm, 1);
    if (ranks > 1)
        mismatch(comm);
    MPI_Comm_free(&comm);
    background();
    rounding();
    polling();
    fences();
    counter();
    many_communicators();
    return end();
}
