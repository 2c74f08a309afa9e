/* What C adds to the collectives: displacements, a type for each peer, working in place, and graphs. Ranks: 1 4. */
#include "check.h"

#include <complex.h>

enum { MOST = 8, GAP = 10 };

static int counts[MOST], displacements[MOST];

/* Each rank's part has as many ints as its number, and the parts lie backwards, with gaps. */
static void check_parts(const int *all) {
    for (int i = 0; i < ranks * GAP; i++) {
        int owner = ranks - 1 - i / GAP;
        CHECK(all[i] == (i % GAP < owner ? 100 * owner + i % GAP : -1));
    }
}

static void displaced(void) {
    int all[MOST * GAP], own[MOST];
    MPI_Request r;
    memset(all, -1, sizeof all);
    for (int i = 0; i < rank; i++)
        all[displacements[rank] + i] = 100 * rank + i;
    MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, counts, displacements, MPI_INT, MPI_COMM_WORLD, &r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    check_parts(all);
    MPI_Scatterv(all, counts, displacements, MPI_INT, own, rank, MPI_INT, 0, MPI_COMM_WORLD);
    memset(all, -1, sizeof all);
    int last = rank == ranks - 1;
    MPI_Gatherv(own, rank, MPI_INT, last ? all : NULL, last ? counts : NULL, last ? displacements : NULL,
                last ? MPI_INT : MPI_DATATYPE_NULL, ranks - 1, MPI_COMM_WORLD);
    if (last)
        check_parts(all);
}

static void typed(void) {
    double out[MOST], in[MOST] = {0};
    int ones[MOST], offsets[MOST];
    MPI_Datatype sent[MOST], received[MOST];
    for (int i = 0; i < ranks; i++) {
        out[i] = rank + 0.5 * i;
        ones[i] = 1;
        offsets[i] = (int)sizeof(double) * i;
        sent[i] = MPI_DOUBLE;
        MPI_Type_contiguous(1, MPI_DOUBLE, &received[i]);
        MPI_Type_commit(&received[i]);
    }
    MPI_Alltoallw(out, ones, offsets, sent, in, ones, offsets, received, MPI_COMM_WORLD);
    for (int i = 0; i < ranks; i++) {
        CHECK(in[i] == i + 0.5 * rank);
        MPI_Type_free(&received[i]);
    }
}

/* Parts of several types, of which some are empty. They lie side by side, or with a gap, or in the opposite order. */
static void mixed(int gap, int backwards) {
    short out[3 * MOST + 1], in[3 * MOST + 1], want[3 * MOST + 1];
    int counts[MOST], offsets[MOST], at = 1;
    MPI_Datatype types[MOST], pair;
    MPI_Type_contiguous(2, MPI_SHORT, &pair);
    MPI_Type_commit(&pair);
    memset(want, -1, sizeof want);
    memset(in, -1, sizeof in);
    for (int n = 0; n < ranks; n++) {
        const int i = backwards ? ranks - 1 - n : n, shorts = (rank + i + 1) % 3;
        counts[i] = shorts > 0;
        types[i] = shorts == 2 ? pair : MPI_SHORT;
        offsets[i] = shorts ? at * (int)sizeof(short) : 0;
        for (int j = 0; j < shorts; j++, at++) {
            out[at] = (short)(100 * rank + 2 * i + j);
            want[at] = (short)(100 * i + 2 * rank + j);
        }
        at += gap;
    }
    MPI_Alltoallw(out, counts, offsets, types, in, counts, offsets, types, MPI_COMM_WORLD);
    CHECK(memcmp(in, want, sizeof in) == 0);
    MPI_Type_free(&pair);
}

static void reductions(void) {
    long double tiny = 0x1p-60L, sum = rank == 0 ? 1 + tiny : tiny;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == 1 + ranks * tiny);
    long double complex turn = I, product, expected = 1;
    MPI_Scan(&turn, &product, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, MPI_COMM_WORLD);
    for (int i = 0; i <= rank; i++)
        expected *= I;
    CHECK(product == expected);
    struct {
        double value;
        int index;
    } least[2] = {{-rank, rank}, {1, rank}};
    MPI_Allreduce(MPI_IN_PLACE, least, 2, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
    CHECK(least[0].index == ranks - 1 && least[1].index == 0);
    int values[MOST * MOST], below = -1;
    for (int i = 0; i < MOST * MOST; i++)
        values[i] = i;
    MPI_Reduce_scatter(MPI_IN_PLACE, values, counts, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < rank; i++)
        CHECK(values[i] == ranks * (rank * (rank - 1) / 2 + i));
    MPI_Exscan(&rank, rank ? &below : NULL, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    CHECK(below == rank - 1);
}

/* Rank 0 alone says that each rank has an edge to every higher one. */
static void graph(void) {
    int sources[MOST], degrees[MOST], destinations[MOST * MOST], weights[MOST * MOST], edges = 0, in, out, weighted;
    for (int i = 0; i < ranks; i++) {
        sources[i] = i;
        degrees[i] = ranks - 1 - i;
        for (int j = i + 1; j < ranks; j++, edges++)
            destinations[edges] = weights[edges] = j;
    }
    MPI_Comm comm;
    MPI_Dist_graph_create(MPI_COMM_WORLD, rank ? 0 : ranks, sources, degrees, destinations, weights, MPI_INFO_NULL, 0,
                          &comm);
    MPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    CHECK(in == rank && out == ranks - 1 - rank && weighted);
    int own[MOST] = {rank, rank, rank, rank}, all[MOST * GAP];
    memset(all, -1, sizeof all);
    MPI_Neighbor_allgatherv(own, rank, MPI_INT, all, counts, displacements, MPI_INT, comm);
    for (int i = 1; i < ranks; i++)
        CHECK(all[displacements[i] + i - 1] == (i < rank ? i : -1));
    MPI_Comm_free(&comm);
}

/* Only some ranks meet the mismatch, and the others must not wait for their data. */
static void mismatch(void) {
    int values[2] = {0};
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int code = MPI_Bcast(values, rank ? 2 : 1, MPI_INT, 0, comm);
    CHECK(rank == 0 || class_of(code) == MPI_ERR_NOT_SAME);
    CHECK(MPI_Barrier(comm) == MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

/* Enough calls for the communicator to get shared memory, and to renew it, while a rank passes nothing at all. */
static void between_groups(void) {
    MPI_Comm half, inter;
    int size, value = -1, root = rank == 0 ? MPI_ROOT : rank % 2 ? 0 : MPI_PROC_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &inter);
    MPI_Comm_remote_size(inter, &size);
    for (int turn = 0; turn < 150; turn++) {
        if (root == MPI_PROC_NULL)
            MPI_Reduce(NULL, NULL, 0, MPI_BYTE, MPI_OP_NULL, root, inter);
        else
            MPI_Reduce(&turn, &value, 1, MPI_INT, MPI_SUM, root, inter);
        CHECK(rank != 0 || value == turn * size);
    }
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* The standard forbids this, but the peers allow it, and mpi4py's stand-in for MPIX_Comm_iagree does it. */
static void interleaved(void) {
    for (int turn = 0; turn < 100; turn++) {
        int sum = turn, greatest = rank, early = rank == turn % ranks;
        MPI_Request r;
        if (early)
            MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &r);
        MPI_Allreduce(MPI_IN_PLACE, &greatest, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (!early)
            MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &r);
        MPI_Wait(&r, MPI_STATUS_IGNORE);
        CHECK(sum == turn * ranks && greatest == ranks - 1);
    }
}

#if MPI_VERSION >= 4
static void persistent(void) {
    int value = 0, sum;
    MPI_Request r;
    MPI_Allreduce_init_c(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &r);
    for (value = 1; value < 4; value++) {
        MPI_Start(&r);
        MPI_Wait(&r, MPI_STATUS_IGNORE);
        CHECK(sum == value * ranks);
    }
    MPI_Request_free(&r);
}
#endif

int main(void) {
    begin(MPI_THREAD_SINGLE);
    for (int i = 0; i < ranks; i++) {
        counts[i] = i;
        displacements[i] = GAP * (ranks - 1 - i);
    }
    displaced();
    typed();
    mixed(0, 0);
    mixed(1, 0);
    mixed(0, 1);
    reductions();
    graph();
    mismatch();
    interleaved();
    if (ranks > 1)
        between_groups();
#if MPI_VERSION >= 4
    persistent();
#endif
    return end();
}
