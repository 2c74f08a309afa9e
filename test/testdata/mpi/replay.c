/* Calls that come again and again, which the front may repeat by itself, while their buffers move, their arrays
 * change, and the core takes over at any moment. Ranks: 1 2 3 5. */
#include "check.h"

#include <unistd.h>

enum { ROUNDS = 40, MOST_RANKS = 5, MOST = 2100, ROOM = MOST_RANKS * (MOST + 2) + 8, GUARD = -7 };

static unsigned all = 1, own;

static unsigned random_below(unsigned *state, unsigned n) {
    *state = *state * 1103515245 + 12345;
    return (*state >> 16) % n;
}

static void disturb(void) {
    int flag;
    if (random_below(&own, 12) == 0)
        MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    if (random_below(&own, 1500) == 0)
        usleep(3000);
}

enum kind {
    BCAST,
    REDUCE,
    ALLREDUCE,
    SCAN,
    EXSCAN,
    MAXIMUM,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHERV,
    ALLTOALLV,
    REDUCE_SCATTER,
    NEIGHBORS,
    KINDS
};
enum form { BLOCKING, NONBLOCKING, PERSISTENT };

struct call {
    enum kind kind;
    MPI_Comm comm;
    int n, root, in_place;
    int counts[MOST_RANKS], places[MOST_RANKS];
    int *src, *dst;
};

#if MPI_VERSION >= 4
#define INIT(name, ...) MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, r)
enum { FORMS = 3 };
#else
#define INIT(name, ...) MPI_ERR_OTHER
enum { FORMS = 2 };
#endif
#define CALL(name, started, ...)                           \
    (form == BLOCKING      ? MPI_##name(__VA_ARGS__)       \
     : form == NONBLOCKING ? MPI_##started(__VA_ARGS__, r) \
                           : INIT(name, __VA_ARGS__))

static int make(const struct call *c, enum form form, MPI_Request *r) {
    const void *src = c->in_place ? MPI_IN_PLACE : c->src;
    const int n = c->n, mine = c->counts[rank];
    switch (c->kind) {
    case BCAST:
        return CALL(Bcast, Ibcast, c->dst, n, MPI_INT, c->root, c->comm);
    case REDUCE:
        return CALL(Reduce, Ireduce, rank == c->root ? src : c->src, c->dst, n, MPI_INT, MPI_SUM, c->root, c->comm);
    case ALLREDUCE:
    case MAXIMUM:
        return CALL(Allreduce, Iallreduce, src, c->dst, n, MPI_INT, c->kind == MAXIMUM ? MPI_MAX : MPI_SUM, c->comm);
    case SCAN:
        return CALL(Scan, Iscan, src, c->dst, n, MPI_INT, MPI_SUM, c->comm);
    case EXSCAN:
        return CALL(Exscan, Iexscan, c->src, c->dst, n, MPI_INT, MPI_SUM, c->comm);
    case REDUCE_SCATTER:
        return CALL(Reduce_scatter_block, Ireduce_scatter_block, c->src, c->dst, n, MPI_INT, MPI_SUM, c->comm);
    case GATHER:
        return CALL(Gather, Igather, c->src, n, MPI_INT, c->dst, n, MPI_INT, c->root, c->comm);
    case GATHERV:
        return CALL(Gatherv, Igatherv, c->src, mine, MPI_INT, c->dst, c->counts, c->places, MPI_INT, c->root, c->comm);
    case SCATTER:
        return CALL(Scatter, Iscatter, c->src, n, MPI_INT, c->dst, n, MPI_INT, c->root, c->comm);
    case SCATTERV:
        return CALL(Scatterv, Iscatterv, c->src, c->counts, c->places, MPI_INT, c->dst, mine, MPI_INT, c->root,
                    c->comm);
    case ALLGATHERV:
        return CALL(Allgatherv, Iallgatherv, src, mine, MPI_INT, c->dst, c->counts, c->places, MPI_INT, c->comm);
    case ALLTOALLV:
        return CALL(Alltoallv, Ialltoallv, src, c->counts, c->places, MPI_INT, c->dst, c->counts, c->places, MPI_INT,
                    c->comm);
    default:
        return CALL(Neighbor_allgather, Ineighbor_allgather, c->src, n, MPI_INT, c->dst, n, MPI_INT, c->comm);
    }
}

static int value(int of, int round, int i) { return 100000 * of + 7 * round + i; }

/* divide changes the arrays where they are. */
static void divide(struct call *c) {
    const int varies = c->kind == GATHERV || c->kind == SCATTERV || c->kind == ALLGATHERV;
    const int alike = c->n + (c->kind == ALLTOALLV ? (int)random_below(&all, 2) : 0);
    for (int i = 0, at = varies || c->kind == ALLTOALLV ? (int)random_below(&all, 3) : 0; i < ranks; i++) {
        c->counts[i] = alike + (varies ? (int)random_below(&all, 2) : 0);
        c->places[i] = at;
        at += c->counts[i];
    }
}

static int extent(const struct call *c) { return (ranks + (ranks == 1)) * (c->n + 1) + 4; }

static void fill(const struct call *c, int round) {
    for (int i = 0; i < extent(c); i++) {
        c->src[i] = value(rank, round, i);
        c->dst[i] = GUARD;
    }
    const size_t item = sizeof *c->dst;
    if (c->kind == BCAST
            ? rank == c->root
            : c->in_place && c->kind <= MAXIMUM && c->kind != EXSCAN && (c->kind != REDUCE || rank == c->root))
        memcpy(c->dst, c->src, (size_t)c->n * item);
    else if (c->in_place && c->kind == ALLGATHERV)
        memcpy(c->dst + c->places[rank], c->src, (size_t)c->counts[rank] * item);
    else if (c->in_place && c->kind == ALLTOALLV)
        memcpy(c->dst + c->places[0], c->src + c->places[0], (size_t)(ranks * c->counts[0]) * item);
}

/* total adds up a value of the first n ranks. */
static int total(int n, int round, int i) {
    int sum = 0;
    for (int r = 0; r < n; r++)
        sum += value(r, round, i);
    return sum;
}

static int expected(const struct call *c, int round, int i) {
    int part = 0;
    for (int r = 0; r < ranks; r++)
        part = i >= c->places[r] ? r : part;
    const int within = i - c->places[part], covered = within >= 0 && within < c->counts[part];
    switch (c->kind) {
    case BCAST:
        return i < c->n ? value(c->root, round, i) : GUARD;
    case REDUCE:
    case ALLREDUCE:
        return i < c->n && (c->kind == ALLREDUCE || rank == c->root) ? total(ranks, round, i) : GUARD;
    case SCAN:
        return i < c->n ? total(rank + 1, round, i) : GUARD;
    case EXSCAN:
        return i < c->n && rank > 0 ? total(rank, round, i) : GUARD;
    case REDUCE_SCATTER:
        return i < c->n ? total(ranks, round, rank * c->n + i) : GUARD;
    case MAXIMUM:
        return i < c->n ? value(ranks - 1, round, i) : GUARD;
    case GATHER:
    case GATHERV:
    case ALLGATHERV:
        return covered && (c->kind == ALLGATHERV || rank == c->root) ? value(part, round, within) : GUARD;
    case SCATTER:
    case SCATTERV:
        return i < c->counts[rank] ? value(c->root, round, c->places[rank] + i) : GUARD;
    case ALLTOALLV:
        return covered ? value(part, round, c->places[rank] + within) : GUARD;
    default:
        return i < 2 * c->n ? value((rank + (i < c->n ? ranks - 1 : 1)) % ranks, round, i % c->n) : GUARD;
    }
}

static void await(MPI_Request *r) {
    disturb();
    for (int done = (int)random_below(&own, 2); !done;)
        MPI_Test(r, &done, MPI_STATUS_IGNORE);
    MPI_Wait(r, MPI_STATUS_IGNORE);
}

static void repeat(struct call *c, enum form form) {
    static int buffers[3][ROOM];
    MPI_Request r = MPI_REQUEST_NULL;
    for (int round = 0; round < ROUNDS; round++) {
        if (round == 0 || (form != PERSISTENT && random_below(&own, 3) == 0)) {
            const unsigned first = random_below(&own, 3);
            c->src = buffers[first] + random_below(&own, 4);
            c->dst = buffers[(first + 1 + random_below(&own, 2)) % 3] + random_below(&own, 4);
        }
        if (round == 0 || (form != PERSISTENT && round % 16 == 0))
            divide(c);
        fill(c, round);
        disturb();
        if (round == 0 || form != PERSISTENT)
            CHECK(make(c, form, &r) == MPI_SUCCESS);
        if (form == PERSISTENT)
            MPI_Start(&r);
        await(&r);
        for (int i = 0; i < extent(c); i++)
            CHECK(c->dst[i] == expected(c, round, i) && c->src[i] == value(rank, round, i));
    }
    if (form == PERSISTENT)
        MPI_Request_free(&r);
}

static MPI_Comm settled_ring(void) {
    const int periodic = 1;
    MPI_Comm comm;
    MPI_Request r;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &comm);
    for (int i = 0; i < 64; i++) {
        MPI_Barrier(comm);
        MPI_Ibarrier(comm, &r);
        MPI_Wait(&r, MPI_STATUS_IGNORE);
    }
    return comm;
}

static void collectives(void) {
    const int lengths[] = {1, 9, 2048};
    for (int i = 0; i < 3; i++) {
        struct call c = {.comm = settled_ring(), .n = lengths[i]}; /* with the handle of the last, as a rule */
        for (c.kind = 0; c.kind < KINDS; c.kind++)
            for (int form = 0; form < FORMS; form++) {
                c.root = (int)random_below(&all, (unsigned)ranks);
                c.in_place = random_below(&all, 3) == 0;
                repeat(&c, (enum form)form);
            }
        MPI_Comm_free(&c.comm);
    }
}

/* A type's handle may come to mean another, and buffers that were apart may come to overlap. */
static void changes(void) {
    MPI_Comm comm = settled_ring();
    int src[4], dst[4 * MOST_RANKS];
    for (int round = 0; round < ROUNDS; round++) {
        const int n = 1 + round / 10;
        MPI_Datatype type;
        MPI_Type_contiguous(n, MPI_INT, &type);
        MPI_Type_commit(&type);
        src[n - 1] = value(rank, round, 0);
        MPI_Gather(src, 1, type, dst, 1, type, 0, comm);
        CHECK(rank > 0 || dst[n * ranks - 1] == value(ranks - 1, round, 0));
        MPI_Type_free(&type);
    }
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int round = 0; round <= ROUNDS; round++) {
        int *from = round < ROUNDS ? src : dst + 1;
        MPI_Request r = MPI_REQUEST_NULL;
        from[0] = 1, from[1] = 2;
        const int code = MPI_Iallreduce(from, dst, 2, MPI_INT, MPI_SUM, comm, &r);
        MPI_Wait(&r, MPI_STATUS_IGNORE);
        CHECK(code == MPI_SUCCESS ? dst[0] == ranks && dst[1] == 2 * ranks
                                  : round == ROUNDS && class_of(code) == MPI_ERR_BUFFER);
    }
    for (int round = 0; round <= ROUNDS && ranks > 1; round++) {
        MPI_Request r;
        MPI_Iallreduce(src, dst, 2, MPI_INT, round < ROUNDS || rank ? MPI_SUM : MPI_MAX, comm, &r);
        CHECK((MPI_Wait(&r, MPI_STATUS_IGNORE) == MPI_SUCCESS) == (round < ROUNDS));
    }
    MPI_Comm_free(&comm);
}

/* Sums of every width, as long as leaves a tail to any vector. */
static void widths(void) {
    enum { N = 45 };
    MPI_Comm comm = settled_ring();
#define SUMS(number, type)                                  \
    for (int round = 0; round < ROUNDS / 2; round++) {      \
        number x[N], sum[N];                                \
        MPI_Request r;                                      \
        for (int i = 0; i < N; i++)                         \
            x[i] = (number)(i - round);                     \
        MPI_Iallreduce(x, sum, N, type, MPI_SUM, comm, &r); \
        await(&r);                                          \
        for (int i = 0; i < N; i++)                         \
            CHECK(sum[i] == (number)((i - round) * ranks)); \
    }
    SUMS(signed char, MPI_SIGNED_CHAR)
    SUMS(unsigned short, MPI_UNSIGNED_SHORT)
    SUMS(long, MPI_LONG)
    SUMS(float, MPI_FLOAT)
    SUMS(double, MPI_DOUBLE)
    SUMS(long double, MPI_LONG_DOUBLE)
    MPI_Comm_free(&comm);
}

/* Minima and maxima of every width, among values that order otherwise if their sign is mistaken. */
static void extremes(void) {
    MPI_Comm comm = settled_ring();
#define EXTREMES(number, type)                                                         \
    for (int round = 0; round < ROUNDS; round++) {                                     \
        const int least = round < ROUNDS / 2;                                          \
        number x = (number)(rank - 1), got, want = (number)-1;                         \
        MPI_Request r;                                                                 \
        for (int other = 1; other < ranks; other++)                                    \
            want = ((number)(other - 1) < want) == least ? (number)(other - 1) : want; \
        MPI_Iallreduce(&x, &got, 1, type, least ? MPI_MIN : MPI_MAX, comm, &r);        \
        MPI_Wait(&r, MPI_STATUS_IGNORE);                                               \
        CHECK(got == want);                                                            \
    }
    EXTREMES(signed char, MPI_SIGNED_CHAR)
    EXTREMES(unsigned char, MPI_UNSIGNED_CHAR)
    EXTREMES(short, MPI_SHORT)
    EXTREMES(unsigned short, MPI_UNSIGNED_SHORT)
    EXTREMES(int, MPI_INT)
    EXTREMES(unsigned, MPI_UNSIGNED)
    EXTREMES(long, MPI_LONG)
    EXTREMES(unsigned long, MPI_UNSIGNED_LONG)
    EXTREMES(float, MPI_FLOAT)
    EXTREMES(double, MPI_DOUBLE)
    MPI_Comm_free(&comm);
}

/* An intercommunicator's collectives do not go the way of its messages. One side is the first rank alone. */
static void between_groups(void) {
    MPI_Comm side, inter;
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 0, 0, &inter);
    for (enum form form = BLOCKING; (int)form < FORMS; form++) {
        MPI_Request request = MPI_REQUEST_NULL, *r = &request;
        int mine, theirs;
        for (int round = 0; round < 3 * ROUNDS; round++) {
            mine = value(rank, round, 0);
            if (round == 0 || form != PERSISTENT)
                CHECK(CALL(Allreduce, Iallreduce, &mine, &theirs, 1, MPI_INT, MPI_SUM, inter) == MPI_SUCCESS);
            if (form == PERSISTENT)
                MPI_Start(r);
            await(r);
            CHECK(theirs == (rank ? value(0, round, 0) : total(ranks, round, 0) - mine));
        }
        if (form == PERSISTENT)
            MPI_Request_free(r);
    }
    MPI_Comm_free(&inter);
    MPI_Comm_free(&side);
}

/* A halo by persistent requests, which outlive their communicator, and by MPI_Sendrecv. */
static void halos(void) {
    const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    int out[2], in[3], count, canceled;
    MPI_Comm comm;
    MPI_Request r[5] = {[4] = MPI_REQUEST_NULL};
    MPI_Status statuses[5];
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Recv_init(&in[0], 1, MPI_INT, previous, 0, comm, &r[0]);
    MPI_Recv_init(&in[1], 2, MPI_INT, next, MPI_ANY_TAG, comm, &r[1]);
    MPI_Send_init(&out[0], 1, MPI_INT, next, 0, comm, &r[2]);
    MPI_Send_init(&out[1], 1, MPI_INT, previous, 1, comm, &r[3]);
    for (int round = 0; round < 20 * ROUNDS; round++) {
        out[0] = value(rank, round, 0), out[1] = value(rank, round, 1);
        if (round == 15 * ROUNDS)
            MPI_Comm_free(&comm);
        if (random_below(&own, 2))
            MPI_Startall(4, r);
        else
            for (int i = 0; i < 4; disturb())
                MPI_Start(&r[i++]);
        const unsigned way = random_below(&own, 3);
        for (int i = 0; way == 0 && i < 4; i++)
            await(&r[i]);
        MPI_Waitall(way == 1 ? 4 : 5, r, way == 1 ? statuses : MPI_STATUSES_IGNORE);
        CHECK(in[0] == value(previous, round, 0) && in[1] == value(next, round, 1) && r[0] != MPI_REQUEST_NULL);
        if (way == 1) {
            MPI_Get_count(&statuses[1], MPI_INT, &count);
            CHECK(count == 1 && statuses[1].MPI_SOURCE == next && statuses[1].MPI_TAG == 1);
        }
        disturb();
        MPI_Sendrecv(out, 2, MPI_INT, next, 5, in, 3, MPI_INT, previous, 5, MPI_COMM_WORLD, statuses);
        MPI_Get_count(statuses, MPI_INT, &count);
        CHECK(count == 2 && in[1] == value(previous, round, 1) && statuses[0].MPI_SOURCE == previous);
    }
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&r[i]);

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Recv_init(in, 1, MPI_INT, next, 6, MPI_COMM_WORLD, r);
    for (int round = 0; round < 4; round++) {
        CHECK(MPI_Start(r) == MPI_SUCCESS);
        FAILS(MPI_ERR_REQUEST, MPI_Start(r));
        MPI_Cancel(r);
        MPI_Wait(r, statuses);
        MPI_Test_cancelled(statuses, &canceled);
        CHECK(canceled);
    }
    MPI_Request_free(r);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    own = 2 + (unsigned)rank;
    collectives();
    changes();
    widths();
    extremes();
    if (ranks > 1)
        between_groups();
    halos();
    return end();
}
