/* Sends a column of a matrix, splits the world, and reduces with an op of its own that does not commute.
 * Ranks: 1 2 7. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROWS = 20000, COLUMNS = 3, ITEMS = 3000 };

static pthread_t main_thread;

static void verify(int right, const char *what) {
    if (!right) {
        printf("wrong: %s\n", what);
        exit(1);
    }
}

/* An item is a number in its first and last int: the digits, and ten to their count. The op joins the digits. */
static void join(void *in, void *inout, int *count, MPI_Datatype *type) {
    const int *low = in;
    int *high = inout;
    (void)type;
    verify(pthread_equal(pthread_self(), main_thread), "the op ran on another thread");
    for (int i = 0; i < *count * COLUMNS; i += COLUMNS) {
        high[i] += low[i] * high[i + 2];
        high[i + 2] *= low[i + 2];
    }
}

static void send_column(int rank, int ranks) {
    static double matrix[ROWS][COLUMNS], flat[ROWS];
    MPI_Datatype column;
    MPI_Status status;
    MPI_Type_vector(ROWS, 1, COLUMNS, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    for (int i = 0; i < ROWS; i++)
        matrix[i][0] = i + rank;
    MPI_Send(matrix, 1, column, rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL, 7, MPI_COMM_WORLD);
    if (rank > 0) {
        MPI_Recv(flat, ROWS, MPI_DOUBLE, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, &status);
        verify(status.MPI_SOURCE == rank - 1 && status.MPI_TAG == 7, "status");
        MPI_Send(flat, ROWS, MPI_DOUBLE, rank - 1, 8, MPI_COMM_WORLD);
    }
    if (rank + 1 < ranks) {
        MPI_Recv(&matrix[0][1], 1, column, rank + 1, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < ROWS; i++)
            verify(matrix[i][1] == i + rank && matrix[i][2] == 0, "column");
    }
    MPI_Type_free(&column);
}

static void reduce(MPI_Comm half, int rank, int ranks) {
    static int items[ITEMS][COLUMNS];
    MPI_Datatype ends;
    MPI_Op op;
    MPI_Request request;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    MPI_Op_create(join, 0, &op);
    for (int i = 0; i < ITEMS; i++) {
        items[i][0] = rank + 1;
        items[i][1] = -1;
        items[i][2] = 10;
    }
    MPI_Iallreduce(MPI_IN_PLACE, items, ITEMS, ends, op, half, &request);
    MPI_Op_free(&op);
    MPI_Type_free(&ends);
    /* The operands arrive meanwhile, and the op must wait for this thread. */
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    int want = 0;
    for (int r = ranks - 1; r >= 0; r--)
        want = r % 2 == rank % 2 ? 10 * want + r + 1 : want;
    for (int i = 0; i < ITEMS; i++)
        verify(items[i][0] == want && items[i][1] == -1, "reduction");
}

int main(int argc, char **argv) {
    int rank, ranks, sum = 1;
    MPI_Comm half;
    MPI_Request request;
    main_thread = pthread_self();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc > 1)
        MPI_Send(&sum, 1, MPI_INT, ranks, 0, MPI_COMM_WORLD);
    send_column(rank, ranks);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    reduce(half, rank, ranks);
    MPI_Comm_free(&half);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    verify(sum == ranks, "sum");
    MPI_Finalize();
    if (rank == 0)
        puts("ok");
    return 0;
}
