// An object of main's outlives MPI_Finalize.
// Ranks: 2. Error: a call comes after the rank has finalized.
#include <mpi.h>

struct Twin {
    MPI_Comm comm = MPI_COMM_WORLD;
    ~Twin() {
        MPI_Barrier(comm); // here
    }
};

int main() {
    MPI_Init(nullptr, nullptr);
    Twin twin;
    MPI_Finalize(); // here
}
