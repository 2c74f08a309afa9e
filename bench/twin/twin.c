/* The loops of `muster bench` (internal/bench/loops.go), in C. It takes the same sizes and prints the same rows. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define WINDOW 64
#define COLUMN_STRIDE 16

static int rank, ranks, iterations;
static size_t size;

static int warm_up(void) { return iterations / 10 + 1; }

/* TIME sets us to the microseconds that a round takes on the slowest rank, after a warm-up. */
#define TIME(us, ...)                                                    \
    do {                                                                 \
        for (int pass = 0; pass < 2; pass++) {                           \
            int n = pass ? iterations : warm_up();                       \
            MPI_Barrier(WORLD);                                          \
            double start = MPI_Wtime();                                  \
            for (int round = 0; round < n; round++) {                    \
                __VA_ARGS__;                                             \
            }                                                            \
            us = (MPI_Wtime() - start) * 1e6 / iterations;               \
        }                                                                \
        MPI_Allreduce(MPI_IN_PLACE, &us, 1, MPI_DOUBLE, MPI_MAX, WORLD); \
    } while (0)

static void verify(int right) {
    if (!right) {
        fprintf(stderr, "rank %d has wrong data at a size of %zu bytes\n", rank, size);
        MPI_Abort(WORLD, 1);
    }
}

/* room returns zeroed, page-aligned memory that lasts until the next size. */
static void *rooms[5];
static int used;
static void *room(size_t n) {
    if (posix_memalign(&rooms[used], 4096, n + 1))
        MPI_Abort(WORLD, 1);
    return memset(rooms[used++], 0, n);
}

static unsigned char *fill(unsigned char *b, int of) {
    for (size_t i = 0; i < size; i++)
        b[i] = i % 251 + of + 1;
    return b;
}

static int holds(const unsigned char *b, int of) {
    for (size_t i = 0; i < size; i++)
        if (b[i] != (unsigned char)(i % 251 + of + 1))
            return 0;
    return 1;
}

static double latency(void) {
    unsigned char *src = fill(room(size), rank), *dst = room(size);
    double us;
    if (rank == 0)
        TIME(us, MPI_Send(src, size, MPI_BYTE, 1, 0, WORLD);
             MPI_Recv(dst, size, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE));
    else
        TIME(us, MPI_Recv(dst, size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
             MPI_Send(src, size, MPI_BYTE, 0, 0, WORLD));
    verify(holds(dst, 1 - rank));
    return us / 2;
}

static double column(void) {
    int rows = size / 8, peer = 1 - rank;
    double *matrix = room(size * COLUMN_STRIDE), us;
    MPI_Datatype t;
    MPI_Type_vector(rows, 1, COLUMN_STRIDE, MPI_DOUBLE, &t);
    MPI_Type_commit(&t);
    for (int i = 0; i < rows; i++)
        matrix[i * COLUMN_STRIDE] = i + rank;
    if (rank == 0)
        TIME(us, MPI_Send(matrix, 1, t, peer, 0, WORLD); MPI_Recv(matrix + 1, 1, t, peer, 0, WORLD, MPI_STATUS_IGNORE));
    else
        TIME(us, MPI_Recv(matrix + 1, 1, t, peer, 0, WORLD, MPI_STATUS_IGNORE); MPI_Send(matrix, 1, t, peer, 0, WORLD));
    for (int i = 0; i < rows; i++)
        verify(matrix[i * COLUMN_STRIDE + 1] == i + peer);
    MPI_Type_free(&t);
    return us / 2;
}

static void stream_round(unsigned char *buf) {
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++)
        if (rank == 0)
            MPI_Isend(buf, size, MPI_BYTE, 1, 0, WORLD, &requests[i]);
        else
            MPI_Irecv(buf, size, MPI_BYTE, 0, 0, WORLD, &requests[i]);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
}

static double stream(void) {
    unsigned char *buf = rank == 0 ? fill(room(size), 0) : room(size);
    double us;
    iterations = iterations / WINDOW + 1;
    TIME(us, stream_round(buf));
    verify(holds(buf, 0));
    return us / WINDOW;
}

static double bandwidth(void) { return size / stream(); }
static double rate(void) { return 1e6 / stream(); }

static double halo(void) {
    unsigned char *src = fill(room(size), rank), *dst = room(2 * size);
    int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks;
    MPI_Request r[4];
    double us;
    TIME(us, MPI_Irecv(dst, size, MPI_BYTE, up, 0, WORLD, &r[0]);
         MPI_Irecv(dst + size, size, MPI_BYTE, down, 1, WORLD, &r[1]);
         MPI_Isend(src, size, MPI_BYTE, up, 1, WORLD, &r[2]); MPI_Isend(src, size, MPI_BYTE, down, 0, WORLD, &r[3]);
         MPI_Waitall(4, r, MPI_STATUSES_IGNORE));
    verify(holds(dst, up) && holds(dst + size, down));
    return us;
}

/* The next seven have no twin in Go. */
static double halo_persistent(void) {
    unsigned char *src = fill(room(size), rank), *dst = room(2 * size);
    int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks;
    MPI_Request r[4];
    double us;
    MPI_Recv_init(dst, size, MPI_BYTE, up, 0, WORLD, &r[0]);
    MPI_Recv_init(dst + size, size, MPI_BYTE, down, 1, WORLD, &r[1]);
    MPI_Send_init(src, size, MPI_BYTE, up, 1, WORLD, &r[2]);
    MPI_Send_init(src, size, MPI_BYTE, down, 0, WORLD, &r[3]);
    TIME(us, MPI_Startall(4, r); MPI_Waitall(4, r, MPI_STATUSES_IGNORE));
    verify(holds(dst, up) && holds(dst + size, down));
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&r[i]);
    return us;
}

static double halo_waitany(void) {
    unsigned char *src = fill(room(size), rank), *dst = room(2 * size);
    int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks, index;
    MPI_Request r[2];
    double us;
    TIME(us, MPI_Irecv(dst, size, MPI_BYTE, up, 0, WORLD, &r[0]);
         MPI_Irecv(dst + size, size, MPI_BYTE, down, 1, WORLD, &r[1]); MPI_Send(src, size, MPI_BYTE, up, 1, WORLD);
         MPI_Send(src, size, MPI_BYTE, down, 0, WORLD); MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE);
         MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE));
    verify(holds(dst, up) && holds(dst + size, down));
    return us;
}

static double synchronous(void) {
    unsigned char *src = fill(room(size), rank), *dst = room(size);
    double us;
    TIME(us, if (round % 2 == rank) MPI_Ssend(src, size, MPI_BYTE, 1 - rank, 0, WORLD);
         else MPI_Recv(dst, size, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE));
    verify(holds(dst, 1 - rank));
    return us;
}

static double iprobe(void) {
    int found = 0;
    double us;
    TIME(us, MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE));
    verify(!found);
    return us;
}

static double scan(void) {
    unsigned char *src = fill(room(size), 0), *dst = room(size);
    double us;
    TIME(us, MPI_Scan(src, dst, size, MPI_UNSIGNED_CHAR, MPI_BOR, WORLD));
    verify(holds(dst, 0));
    return us;
}

static double prefix_sum(void) {
    double *src = room(size), *dst = room(size), us;
    src[0] = 1;
    TIME(us, MPI_Scan(src, dst, size / 8, MPI_DOUBLE, MPI_SUM, WORLD));
    verify(dst[0] == rank + 1);
    return us;
}

static double reduce_scatter(void) {
    size_t count = size / 8;
    double *src = room(size * ranks), *dst = room(size), us;
    for (size_t i = 0; i < count * ranks; i++)
        src[i] = i % 1000;
    TIME(us, MPI_Reduce_scatter_block(src, dst, count, MPI_DOUBLE, MPI_SUM, WORLD));
    for (size_t i = 0; i < count; i++)
        verify(dst[i] == ranks * ((rank * count + i) % 1000));
    return us;
}

static double barrier(void) {
    double us;
    TIME(us, MPI_Barrier(WORLD));
    return us;
}

static double broadcasts(int step) {
    unsigned char *buf = rank == 0 ? fill(room(size), 0) : room(size);
    int root = 0;
    double us;
    TIME(us, MPI_Bcast(buf, size, MPI_BYTE, root, WORLD); root = (root + step) % ranks);
    verify(holds(buf, 0));
    return us;
}

static double bcast(void) { return broadcasts(1); }
static double bcast_stream(void) { return broadcasts(0); }

enum reduction { TO_ROOT, TO_ALL, NONBLOCKING, NONBLOCKING_TO_ROOT };

static double reduction(enum reduction how) {
    MPI_Request r;
    size_t count = size / 8;
    double *src = room(size), *dst = room(size), us;
    for (size_t i = 0; i < count; i++)
        src[i] = i % 1000 + rank;
    if (how == NONBLOCKING)
        TIME(us, MPI_Iallreduce(src, dst, count, MPI_DOUBLE, MPI_SUM, WORLD, &r); MPI_Wait(&r, MPI_STATUS_IGNORE));
    else if (how == NONBLOCKING_TO_ROOT)
        TIME(us, MPI_Ireduce(src, dst, count, MPI_DOUBLE, MPI_SUM, 0, WORLD, &r); MPI_Wait(&r, MPI_STATUS_IGNORE));
    else if (how == TO_ALL)
        TIME(us, MPI_Allreduce(src, dst, count, MPI_DOUBLE, MPI_SUM, WORLD));
    else
        TIME(us, MPI_Reduce(src, dst, count, MPI_DOUBLE, MPI_SUM, 0, WORLD));
    for (size_t i = 0; i < count && (how == TO_ALL || how == NONBLOCKING || rank == 0); i++)
        verify(dst[i] == ranks * (i % 1000) + ranks * (ranks - 1) / 2.0);
    return us;
}

static double reduce(void) { return reduction(TO_ROOT); }
static double allreduce(void) { return reduction(TO_ALL); }
static double iallreduce(void) { return reduction(NONBLOCKING); }
static double ireduce(void) { return reduction(NONBLOCKING_TO_ROOT); }

/* IALLGATHER and ALLTOALLW have no twin in Go. */
enum exchange { GATHER, ALLGATHER, IALLGATHER, ALLTOALL, ALLTOALLV, ALLTOALLW };

static double exchange(enum exchange how) {
    const int parts = how >= ALLTOALL ? ranks : 1;
    unsigned char *src = room(size * parts), *dst = room(size * ranks);
    int *counts = room(ranks * sizeof *counts), *places = room(ranks * sizeof *places);
    MPI_Datatype *types = room(ranks * sizeof(MPI_Datatype));
    MPI_Request r;
    double us;
    for (int i = 0; i < parts; i++) {
        fill(src + i * size, rank);
        counts[i] = size;
        places[i] = i * size;
        types[i] = MPI_BYTE;
    }
    if (how == ALLTOALLW)
        TIME(us, MPI_Alltoallw(src, counts, places, types, dst, counts, places, types, WORLD));
    else if (how == IALLGATHER)
        TIME(us, MPI_Iallgather(src, size, MPI_BYTE, dst, size, MPI_BYTE, WORLD, &r); MPI_Wait(&r, MPI_STATUS_IGNORE));
    else if (how == ALLTOALLV)
        TIME(us, MPI_Alltoallv(src, counts, places, MPI_BYTE, dst, counts, places, MPI_BYTE, WORLD));
    else if (how == ALLTOALL)
        TIME(us, MPI_Alltoall(src, size, MPI_BYTE, dst, size, MPI_BYTE, WORLD));
    else if (how == ALLGATHER)
        TIME(us, MPI_Allgather(src, size, MPI_BYTE, dst, size, MPI_BYTE, WORLD));
    else
        TIME(us, MPI_Gather(src, size, MPI_BYTE, dst, size, MPI_BYTE, 0, WORLD));
    for (int i = 0; i < ranks && (how != GATHER || rank == 0); i++)
        verify(holds(dst + i * size, i));
    return us;
}

static double gather(void) { return exchange(GATHER); }
static double allgather(void) { return exchange(ALLGATHER); }
static double alltoall(void) { return exchange(ALLTOALL); }
static double alltoallv(void) { return exchange(ALLTOALLV); }
static double alltoallw(void) { return exchange(ALLTOALLW); }
static double iallgather(void) { return exchange(IALLGATHER); }

enum access { PUT, GET, ACCUMULATE };

/* A shared window is each peer's fastest on one host. */
static double fenced(enum access how) {
    int count = size / 8, peer = 1 - rank;
    double *buf = room(size), *local, us, own = rank + 1, theirs = peer + 1;
    MPI_Win w;
    MPI_Win_allocate_shared(size < 16 ? 16 : size, 8, MPI_INFO_NULL, WORLD, &local, &w);
    for (int i = 0; i < count; i++)
        buf[i] = local[i] = own;
    MPI_Win_fence(0, w);
    if (how == PUT)
        TIME(us, MPI_Put(buf, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, w); MPI_Win_fence(0, w));
    else if (how == GET)
        TIME(us, MPI_Get(buf, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, w); MPI_Win_fence(0, w));
    else
        TIME(us, MPI_Accumulate(buf, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, MPI_SUM, w); MPI_Win_fence(0, w));
    double in_window = how == PUT ? theirs : how == GET ? own : own + theirs * (warm_up() + iterations);
    for (int i = 0; i < count; i++)
        verify(buf[i] == (how == GET ? theirs : own) && local[i] == in_window);
    MPI_Win_free(&w);
    return us;
}

static double put(void) { return fenced(PUT); }
static double get(void) { return fenced(GET); }
static double accumulate(void) { return fenced(ACCUMULATE); }

static double fetch_op(void) {
    int64_t *local, one = 1, last = -1;
    double us;
    MPI_Win w;
    MPI_Win_allocate_shared(16, 8, MPI_INFO_NULL, WORLD, &local, &w);
    local[0] = 0;
    MPI_Win_lock_all(0, w);
    TIME(
        us, if (rank == 0) {
            MPI_Fetch_and_op(&one, &last, MPI_INT64_T, 1, 0, MPI_SUM, w);
            MPI_Win_flush(1, w);
        });
    verify(rank != 0 || last == warm_up() + iterations - 1);
    MPI_Win_unlock_all(w);
    MPI_Win_free(&w);
    return us;
}

static const struct {
    const char *name;
    double (*measure)(void);
} benchmarks[] = {
    {"latency", latency},
    {"bw", bandwidth},
    {"rate", rate},
    {"halo", halo},
    {"barrier", barrier},
    {"bcast", bcast},
    {"reduce", reduce},
    {"allreduce", allreduce},
    {"allgather", allgather},
    {"alltoall", alltoall},
    {"put", put},
    {"get", get},
    {"accumulate", accumulate},
    {"fetch-op", fetch_op},
    {"column", column},
    {"bcast-stream", bcast_stream},
    {"iallreduce", iallreduce},
    {"ireduce", ireduce},
    {"gather", gather},
    {"alltoallv", alltoallv},
    {"halo-persistent", halo_persistent},
    {"halo-waitany", halo_waitany},
    {"synchronous", synchronous},
    {"iprobe", iprobe},
    {"scan", scan},
    {"prefix-sum", prefix_sum},
    {"reduce-scatter", reduce_scatter},
    {"alltoallw", alltoallw},
    {"iallgather", iallgather},
};

static size_t flag(int argc, char **argv, const char *name) {
    for (int i = 2; i + 1 < argc; i++)
        if (strcmp(argv[i], name) == 0)
            return strtoul(argv[i + 1], NULL, 10);
    return 0;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    double (*measure)(void) = NULL;
    for (size_t i = 0; i < sizeof benchmarks / sizeof *benchmarks; i++)
        if (argc > 1 && strcmp(argv[1], benchmarks[i].name) == 0)
            measure = benchmarks[i].measure;
    if (!measure) {
        fprintf(stderr, "usage: twin NAME --min-size BYTES --max-size BYTES [--iterations N]\n");
        MPI_Abort(WORLD, 2);
    }
    const char *before = "{\"rows\": [";
    for (size = flag(argc, argv, "--min-size"); size <= flag(argc, argv, "--max-size"); size = size ? 2 * size : 1) {
        size_t usual = (256 << 20) / (size + (8 << 10)), given = flag(argc, argv, "--iterations");
        iterations = given ? given : usual < 4 ? 4 : usual;
        double value = measure();
        while (used)
            free(rooms[--used]);
        if (rank == 0)
            printf("%s{\"size\": %zu, \"value\": %g}", before, size, value);
        before = ", ";
    }
    if (rank == 0)
        puts("]}");
    return MPI_Finalize();
}
