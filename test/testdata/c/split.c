/* Each rank of an Open MPI job prints how many ranks share each part of the hardware with it. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    const int kinds[] = {OMPI_COMM_TYPE_NUMA,    OMPI_COMM_TYPE_SOCKET, OMPI_COMM_TYPE_L3CACHE, OMPI_COMM_TYPE_L2CACHE,
                         OMPI_COMM_TYPE_L1CACHE, OMPI_COMM_TYPE_CORE,   OMPI_COMM_TYPE_HWTHREAD};
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("rank %d:", rank);
    for (unsigned i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        MPI_Comm part;
        MPI_Comm_split_type(MPI_COMM_WORLD, kinds[i], 0, MPI_INFO_NULL, &part);
        MPI_Comm_size(part, &size);
        printf(" %d", size);
    }
    printf("\n");
    MPI_Finalize();
    return 0;
}
