// An exception leaves a request behind.
// Ranks: 2. Error: a request is never completed.
#include <mpi.h>

int main() {
    MPI_Init(nullptr, nullptr);
    try {
        MPI_Request request;
        MPI_Ibarrier(MPI_COMM_WORLD, &request); // here
        throw 1;
    } catch (int) {
        MPI_Finalize();
    }
}
