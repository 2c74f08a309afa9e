/* An MPI program that checks its own wire-up.
 *
 *   hello          reduces, splits by host, and accumulates through a window
 *   hello abort    rank 1 aborts with code 42 while the others wait
 *   hello leave    rank 1 exits with status 0, unfinalized, while the others wait
 *   hello publish  also passes a name from the first rank to the last
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static void check(int ok, const char *what) {
    if (!ok) {
        fprintf(stderr, "rank %d: wrong %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void reduce(void) {
    int mine = rank + 1, sum = 0;
    MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    check(sum == size * (size + 1) / 2, "sum");
}

/* Returns the number of ranks on this host. */
static int split(void) {
    MPI_Comm host;
    int local_rank, local_size, share, total = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    MPI_Comm_size(host, &local_size);
    share = local_rank == 0 ? local_size : 0;
    MPI_Allreduce(&share, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    check(total == size, "split");
    MPI_Comm_free(&host);
    return local_size;
}

static void accumulate(void) {
    MPI_Win win;
    int *cell, mine = rank + 1;
    /* MPICH 4.0 misplaces windows whose size is not a multiple of 16 bytes. */
    MPI_Win_allocate(16, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
    *cell = 0;
    MPI_Win_fence(0, win);
    for (int target = 0; target < size; target++)
        MPI_Accumulate(&mine, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    check(*cell == size * (size + 1) / 2, "window");
    MPI_Win_free(&win);
}

static void publish(void) {
    char port[MPI_MAX_PORT_NAME] = "port-of-rank-0", found[MPI_MAX_PORT_NAME] = "";
    if (rank == 0)
        MPI_Publish_name("hello", MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        MPI_Lookup_name("hello", MPI_INFO_NULL, found);
        check(strcmp(found, port) == 0, "port");
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Unpublish_name("hello", MPI_INFO_NULL, port);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    if (rank == 1 && strcmp(mode, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 42);
    if (rank == 1 && strcmp(mode, "leave") == 0)
        exit(0);
    MPI_Barrier(MPI_COMM_WORLD);

    if (strcmp(mode, "publish") == 0)
        publish();
    reduce();
    int local_size = split();
    accumulate();
    printf("rank %d of %d, %d local ok\n", rank, size, local_size);
    MPI_Finalize();
    return 0;
}
