/* Each rank of an Open MPI job prints how many ranks share each part of the hardware with it.
 *
 *   split spawn    starts one more rank, which is counted with the others
 */
#include <mpi.h>
#include <stdio.h>

static void report(MPI_Comm all) {
    const int kinds[] = {OMPI_COMM_TYPE_NUMA,    OMPI_COMM_TYPE_SOCKET, OMPI_COMM_TYPE_L3CACHE, OMPI_COMM_TYPE_L2CACHE,
                         OMPI_COMM_TYPE_L1CACHE, OMPI_COMM_TYPE_CORE,   OMPI_COMM_TYPE_HWTHREAD};
    int rank, size;
    MPI_Comm_rank(all, &rank);
    printf("rank %d:", rank);
    for (unsigned i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        MPI_Comm part;
        MPI_Comm_split_type(all, kinds[i], 0, MPI_INFO_NULL, &part);
        MPI_Comm_size(part, &size);
        MPI_Comm_free(&part);
        printf(" %d", size);
    }
    printf("\n");
}

int main(int argc, char **argv) {
    MPI_Comm other, all;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    int spawned = other != MPI_COMM_NULL;
    if (argc > 1)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    if (other == MPI_COMM_NULL) {
        report(MPI_COMM_WORLD);
    } else {
        MPI_Intercomm_merge(other, spawned, &all);
        report(all);
        MPI_Comm_free(&all);
        MPI_Comm_disconnect(&other);
    }
    MPI_Finalize();
    return 0;
}
