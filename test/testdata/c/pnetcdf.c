/* Writes an array to out.nc in each of PnetCDF's ways, by columns, and reads it back by rows.
 * The values do not depend on the number of ranks. */
#include "../mpi/check.h"
#include <pnetcdf.h>

#define MUST(call) check_at((call) == NC_NOERR, #call, __FILE__, __LINE__)

enum { ROWS = 60, COLUMNS = 90 };
enum { INDEPENDENT, COLLECTIVE, QUEUED, WAYS };

static int value(int row, int column) { return 1000 * row + column; }

static void write_columns(int file, const int variables[WAYS]) {
    static int data[ROWS * COLUMNS];
    int n = 0;
    for (int i = 0; i < ROWS; i++)
        for (int j = rank; j < COLUMNS; j += ranks)
            data[n++] = value(i, j);
    MPI_Offset start[] = {0, rank}, count[] = {ROWS, n / ROWS}, stride[] = {1, ranks};
    MUST(ncmpi_put_vars_int_all(file, variables[COLLECTIVE], start, count, stride, data));
    MUST(ncmpi_begin_indep_data(file));
    MUST(ncmpi_put_vars_int(file, variables[INDEPENDENT], start, count, stride, data));
    MUST(ncmpi_end_indep_data(file));
    /* PnetCDF joins these, a record each, into one access. */
    for (count[0] = 1; start[0] < ROWS; start[0]++)
        MUST(ncmpi_iput_vars_int(file, variables[QUEUED], start, count, stride, data + start[0] * count[1], NULL));
    MUST(ncmpi_wait_all(file, NC_REQ_ALL, NULL, NULL));
}

static void read_rows(int file, int variable) {
    static int data[ROWS][COLUMNS];
    int first = ROWS * rank / ranks, last = ROWS * (rank + 1) / ranks;
    memset(data, -1, sizeof data);
    MPI_Offset start[] = {first, 0}, count[] = {last - first, COLUMNS};
    MUST(ncmpi_get_vara_int_all(file, variable, start, count, data[first]));
    for (int i = first; i < last; i++)
        for (int j = 0; j < COLUMNS; j++)
            CHECK(data[i][j] == value(i, j));
}

int main(void) {
    static const char *const names[WAYS] = {"independent", "collective", "queued"};
    static char note[5000];
    int file, rows, records, columns, variables[WAYS];
    begin(MPI_THREAD_SINGLE);
    MUST(ncmpi_create(MPI_COMM_WORLD, "out.nc", NC_CLOBBER | NC_64BIT_DATA, MPI_INFO_NULL, &file));
    MUST(ncmpi_def_dim(file, "rows", ROWS, &rows));
    MUST(ncmpi_def_dim(file, "records", NC_UNLIMITED, &records));
    MUST(ncmpi_def_dim(file, "columns", COLUMNS, &columns));
    for (int w = 0; w < WAYS; w++)
        MUST(ncmpi_def_var(file, names[w], NC_INT, 2, (int[]){w == QUEUED ? records : rows, columns}, &variables[w]));
    MUST(ncmpi_enddef(file));
    write_columns(file, variables);

    /* The header outgrows its room, so the ranks move all the data. */
    memset(note, '.', sizeof note);
    MUST(ncmpi_redef(file));
    MUST(ncmpi_put_att_text(file, NC_GLOBAL, "note", sizeof note, note));
    MUST(ncmpi_enddef(file));
    MUST(ncmpi_close(file));

    MUST(ncmpi_open(MPI_COMM_WORLD, "out.nc", NC_NOWRITE, MPI_INFO_NULL, &file));
    for (int w = 0; w < WAYS; w++)
        read_rows(file, variables[w]);
    MUST(ncmpi_close(file));
    return end();
}
