/* A tool that wraps calls through PMPI. It prints its counts at the end: those of the program's own calls, since a
 * library that called MPI_ names itself would add to them. */
#include <mpi.h>
#include <stdio.h>

static int sends, reductions, questions;

int MPI_Send(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buf, count, type, dest, tag, comm);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    reductions++;
    return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Comm_rank(MPI_Comm comm, int *rank) {
    questions++;
    return PMPI_Comm_rank(comm, rank);
}

int MPI_Finalize(void) {
    int rank, counts[] = {sends, reductions, questions}, sums[3];
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Reduce(counts, sums, 3, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d sends, %d reductions, %d questions\n", sums[0], sums[1], sums[2]);
    return PMPI_Finalize();
}
