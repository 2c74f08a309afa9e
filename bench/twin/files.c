/* Writes a 3-D array of 256 MiB to a new file collectively, each rank a block, and reads it back.
 * usage: files PATH PARTS_X PARTS_Y PARTS_Z [CB_BUFFER_SIZE]
 * It prints the milliseconds of each, from opening to closing, and the most MiB by which that has grown a rank. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static const int sides[3] = {256, 256, 512};

static double peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

static double access_block(const char *path, int mode, MPI_Info hints, MPI_Datatype block, double *data, int count) {
    MPI_File file;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    MPI_File_open(MPI_COMM_WORLD, path, mode, hints, &file);
    MPI_File_set_view(file, 0, MPI_DOUBLE, block, "native", hints);
    if (mode == MPI_MODE_RDONLY)
        MPI_File_read_all(file, data, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    else
        MPI_File_write_all(file, data, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return 1e3 * (MPI_Wtime() - start);
}

int main(int argc, char **argv) {
    int rank, lengths[3], starts[3], count = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    for (int d = 2, rest = rank; d >= 0; d--) {
        int parts = (int)strtol(argv[2 + d], NULL, 10);
        lengths[d] = sides[d] / parts;
        starts[d] = rest % parts * lengths[d];
        rest /= parts;
        count *= lengths[d];
    }
    MPI_Datatype block;
    MPI_Type_create_subarray(3, sides, lengths, starts, MPI_ORDER_C, MPI_DOUBLE, &block);
    MPI_Type_commit(&block);
    MPI_Info hints;
    MPI_Info_create(&hints);
    if (argc > 5)
        MPI_Info_set(hints, "cb_buffer_size", argv[5]);
    double *data = malloc(count * sizeof *data), first = (double)rank * count;
    for (int i = 0; i < count; i++)
        data[i] = first + i;

    double before = peak_mib(), figures[3], most[3];
    figures[0] = access_block(argv[1], MPI_MODE_WRONLY | MPI_MODE_CREATE, hints, block, data, count);
    memset(data, 0, count * sizeof *data);
    figures[1] = access_block(argv[1], MPI_MODE_RDONLY, hints, block, data, count);
    figures[2] = peak_mib() - before;
    for (int i = 0; i < count; i++)
        if (data[i] != first + i)
            MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Reduce(figures, most, 3, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%f %f %f\n", most[0], most[1], most[2]);
    free(data);
    MPI_Finalize();
    return 0;
}
