/* Prints the milliseconds from before MPI_Init to after MPI_Finalize, and the MiB resident after Init, of rank 0. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return 1e3 * (double)t.tv_sec + (double)t.tv_nsec / 1e6;
}

static double resident(void) {
    char line[128], *second;
    FILE *f = fopen("/proc/self/statm", "r");
    if (!f || !fgets(line, sizeof line, f))
        abort();
    fclose(f);
    strtol(line, &second, 10);
    return strtod(second, NULL) * (double)getpagesize() / (1 << 20);
}

int main(int argc, char **argv) {
    double start = milliseconds();
    int rank;
    MPI_Init(&argc, &argv);
    double memory = resident();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Finalize();
    if (rank == 0)
        printf("%g %g\n", milliseconds() - start, memory);
    return 0;
}
