/* Spends all its time in long calls that neither sleep nor call back, so on our library in Go code. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static double from[1 << 22], into[1 << 22];

__attribute__((noinline)) static void reduce(void) {
    for (;;)
        MPI_Reduce_local(from, into, 1 << 22, MPI_DOUBLE, MPI_SUM);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    printf("%d\n", getpid());
    (void)fflush(stdout);
    if (argc == 1)
        reduce();
    return MPI_Finalize();
}
