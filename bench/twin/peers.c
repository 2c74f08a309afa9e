/* Prints the MiB that rank 0 has resident, not counting files, once it has exchanged messages with so many peers. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    static char buf[64 << 10];
    int rank, peers = (int)strtol(argv[1], NULL, 10);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int peer = 1; peer <= peers; peer++)
        for (int size = 1; size <= (int)sizeof buf && (rank == 0 || rank == peer); size *= 4)
            MPI_Sendrecv_replace(buf, size, MPI_BYTE, peer - rank, 0, peer - rank, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
    FILE *status = rank == 0 ? fopen("/proc/self/status", "r") : NULL;
    double kib = 0;
    while (status && fgets(buf, sizeof buf, status))
        if (strncmp(buf, "RssAnon:", 8) == 0 || strncmp(buf, "RssShmem:", 9) == 0)
            kib += strtod(strchr(buf, ':') + 1, NULL);
    if (status && fclose(status) == 0)
        printf("%g\n", kib / 1024);
    /* The others must not speak to rank 0 before then, as a barrier would. */
    MPI_Bcast(buf, 1, MPI_BYTE, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
