/* MPI with OpenMP. Each thread prints "RANK HOST THREAD CPU,CPU,...", the CPUs that the kernel lets it use. */
#define _GNU_SOURCE
#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static void report(int rank, const char *host) {
    cpu_set_t cpus;
    char separator = ' ';
    CPU_ZERO(&cpus);
    sched_getaffinity(0, sizeof cpus, &cpus);
    printf("%d %s %d", rank, host, omp_get_thread_num());
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus)) {
            printf("%c%d", separator, cpu);
            separator = ',';
        }
    printf("\n");
}

int main(int argc, char **argv) {
    char host[256] = "";
    int level, rank, size, threads = 0, total = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    gethostname(host, sizeof host - 1);

#pragma omp parallel
#pragma omp critical
    {
        report(rank, host);
        threads++;
    }

    MPI_Allreduce(&threads, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return level < MPI_THREAD_FUNNELED || total != size * threads;
}
