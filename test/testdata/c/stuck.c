/* Rank 1 computes for as long as the file "hold" exists, while the others wait for it. Then each prints "done". */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static volatile double field = 1;

__attribute__((noinline)) static void relax(void) {
    for (int i = 0; i < 1000000; i++)
        field = field * 0.5 + 1;
}

static inline void converge(void) {
    while (access("hold", F_OK) == 0)
        for (int i = 0; i < 20; i++)
            relax();
}

__attribute__((noinline)) static int exchange(int own) {
    int sum = 0;
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%d\n", getpid());
    (void)fflush(stdout);
    if (rank == 1)
        converge();
    if (exchange(1) == size)
        puts("done");
    return MPI_Finalize();
}
