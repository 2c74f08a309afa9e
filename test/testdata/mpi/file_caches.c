/* Ranks share every page of a file, and must see each other's bytes where MPI's consistency rules say so. This is
 * hard only where each has a cache of its own, as on NFS.
 * Ranks: 3. */
#include "check.h"

enum { RUN = 5, RUNS = 1000, OWN = RUN * RUNS, MOST_RANKS = 4 };

static MPI_File file;

static void view_all(void) { MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL); }

static void write_own(int letter, int together) {
    static char data[OWN];
    MPI_Datatype run, turn;
    MPI_Type_contiguous(RUN, MPI_CHAR, &run);
    MPI_Type_create_resized(run, 0, (MPI_Aint)RUN * ranks, &turn);
    MPI_Type_commit(&turn);
    MPI_File_set_view(file, (MPI_Offset)RUN * rank, MPI_CHAR, turn, "native", MPI_INFO_NULL);
    memset(data, letter + rank, OWN);
    (together ? MPI_File_write_all : MPI_File_write)(file, data, OWN, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_Type_free(&run);
    MPI_Type_free(&turn);
    view_all();
}

/* It also fills the rank's cache, with what the next writes make stale. */
static void expect(int letter) {
    static char data[MOST_RANKS * OWN];
    int count;
    MPI_Offset size;
    MPI_Status status;
    MPI_File_get_size(file, &size);
    MPI_File_read_at(file, 0, data, sizeof data, MPI_CHAR, &status);
    MPI_Get_count(&status, MPI_CHAR, &count);
    CHECK(count == ranks * OWN && size == count);
    for (int i = 0; i < count; i++)
        CHECK(data[i] == letter + i / RUN % ranks);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void reopen(int mode) {
    if (file != MPI_FILE_NULL)
        MPI_File_close(&file);
    MPI_File_open(MPI_COMM_WORLD, "shared", mode, MPI_INFO_NULL, &file);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    CHECK(ranks <= MOST_RANKS);
    MPI_File_set_errhandler(file = MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    if (rank == ranks - 1) /* its host now remembers that there is no such file */
        CHECK(!fopen("shared", "r"));
    MPI_Barrier(MPI_COMM_WORLD);
    reopen(MPI_MODE_RDWR | MPI_MODE_CREATE);
    for (int together = 0; together < 2; together++) {
        write_own('a' + 10 * together, together);
        MPI_File_sync(file);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_File_sync(file);
        expect('a' + 10 * together);
    }
    MPI_File_set_atomicity(file, 1);
    write_own('A', 0);
    MPI_Barrier(MPI_COMM_WORLD);
    expect('A');
    for (int letter = '0'; letter < '2'; letter++) {
        reopen(MPI_MODE_WRONLY);
        write_own(letter, 1);
        reopen(MPI_MODE_RDONLY | (letter == '1' ? MPI_MODE_DELETE_ON_CLOSE : 0));
        expect(letter);
    }
    MPI_File_close(&file);
    return end();
}
