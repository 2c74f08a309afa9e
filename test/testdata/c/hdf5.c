/* Writes an array to out.h5 in each of parallel HDF5's ways, by columns, and reads it back by rows.
 * The values do not depend on the number of ranks. */
#include "../mpi/check.h"
#include <hdf5.h>

enum { ROWS = 60, COLUMNS = 90 };

static hid_t must(hid_t result) {
    CHECK(result >= 0);
    return result;
}

static int value(int row, int column) { return 1000 * row + column; }

/* Of several ranks, the last has nothing to write. */
static void write_columns(hid_t set, hid_t transfer) {
    static int data[ROWS * COLUMNS];
    int writers = ranks > 1 ? ranks - 1 : 1, n = 0;
    for (int i = 0; i < ROWS && rank < writers; i++)
        for (int j = rank; j < COLUMNS; j += writers)
            data[n++] = value(i, j);
    hsize_t size = n, start[] = {0, rank}, stride[] = {1, writers}, count[] = {ROWS, n / ROWS};
    hid_t memory = must(H5Screate_simple(1, &size, NULL)), place = must(H5Dget_space(set));
    must(n ? H5Sselect_hyperslab(place, H5S_SELECT_SET, start, stride, count, NULL) : H5Sselect_none(place));
    must(H5Dwrite(set, H5T_NATIVE_INT, memory, place, transfer, data));
    must(H5Sclose(memory));
    must(H5Sclose(place));
}

static void read_rows(hid_t set, hid_t transfer) {
    static int data[ROWS][COLUMNS];
    int first = ROWS * rank / ranks, last = ROWS * (rank + 1) / ranks;
    hsize_t start[] = {first, 0}, count[] = {last - first, COLUMNS};
    hid_t place = must(H5Dget_space(set));
    memset(data, -1, sizeof data);
    must(H5Sselect_hyperslab(place, H5S_SELECT_SET, start, NULL, count, NULL));
    must(H5Dread(set, H5T_NATIVE_INT, place, place, transfer, data));
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
            CHECK(data[i][j] == (i >= first && i < last ? value(i, j) : -1));
    must(H5Sclose(place));
}

static const struct way {
    const char *name;
    H5FD_mpio_xfer_t transfer;
    int chunked, compressed;
} ways[] = {
    {"independent", H5FD_MPIO_INDEPENDENT, 0, 0},
    {"collective", H5FD_MPIO_COLLECTIVE, 0, 0},
    {"chunked", H5FD_MPIO_COLLECTIVE, 1, 0},
    {"compressed", H5FD_MPIO_COLLECTIVE, 1, 1},
};

static hid_t create(hid_t file, const struct way *w) {
    hid_t space = must(H5Screate_simple(2, (hsize_t[]){ROWS, COLUMNS}, NULL));
    hid_t layout = must(H5Pcreate(H5P_DATASET_CREATE));
    if (w->chunked)
        must(H5Pset_chunk(layout, 2, (hsize_t[]){16, 25}));
    if (w->compressed)
        must(H5Pset_deflate(layout, 1));
    hid_t set = must(H5Dcreate2(file, w->name, H5T_STD_I32LE, space, H5P_DEFAULT, layout, H5P_DEFAULT));
    must(H5Pclose(layout));
    must(H5Sclose(space));
    return set;
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    hid_t access = must(H5Pcreate(H5P_FILE_ACCESS)), transfer = must(H5Pcreate(H5P_DATASET_XFER));
    must(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
    must(H5Pset_coll_metadata_write(access, 1));
    for (int writing = 1; writing >= 0; writing--) {
        hid_t file = must(writing ? H5Fcreate("out.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access)
                                  : H5Fopen("out.h5", H5F_ACC_RDONLY, access));
        for (const struct way *w = ways; w < ways + sizeof ways / sizeof *ways; w++) {
            hid_t set = writing ? create(file, w) : must(H5Dopen2(file, w->name, H5P_DEFAULT));
            must(H5Pset_dxpl_mpio(transfer, w->transfer));
            (writing ? write_columns : read_rows)(set, transfer);
            must(H5Dclose(set));
        }
        must(H5Fclose(file));
    }
    must(H5Pclose(transfer));
    must(H5Pclose(access));
    return end();
}
