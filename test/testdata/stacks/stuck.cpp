// As stuck.c, in C++.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>

namespace grid {
template <class T> struct Solver {
    __attribute__((noinline)) void converge() {
        while (access("hold", F_OK) == 0)
            usleep(200000);
    }
    void exchange() { MPI_Barrier(MPI_COMM_WORLD); }
};
} // namespace grid

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::printf("%d\n", getpid());
    (void)std::fflush(stdout);
    grid::Solver<double> solver;
    if (rank == 1)
        solver.converge();
    solver.exchange();
    std::puts("done");
    return MPI_Finalize();
}
