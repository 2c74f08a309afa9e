/* Views, file pointers, and each form of reading and writing.
 * Ranks: 1 3. */
#include "check.h"

enum { N = 8 };

static MPI_File open_file(int mode) {
    MPI_File f;
    CHECK(MPI_File_open(MPI_COMM_WORLD, "ufs:data", mode, MPI_INFO_NULL, &f) == MPI_SUCCESS);
    MPI_File_set_errhandler(f, MPI_ERRORS_ARE_FATAL);
    return f;
}

static int ints_in(const MPI_Status *s) {
    int n;
    MPI_Get_count(s, MPI_INT, &n);
    return n;
}

/* The ranks take the ints of the file in turn, after a header of 5 bytes. */
static void interleave(MPI_File f) {
    MPI_Datatype turn, etype, filetype;
    MPI_Offset displacement;
    MPI_Aint lb, extent;
    char name[MPI_MAX_DATAREP_STRING];
    MPI_Type_create_resized(MPI_INT, 0, 4L * ranks, &turn);
    MPI_Type_commit(&turn);
    MPI_File_set_view(f, 5 + 4 * rank, MPI_INT, turn, "native", MPI_INFO_NULL);
    MPI_Type_free(&turn);
    MPI_File_get_view(f, &displacement, &etype, &filetype, name);
    MPI_Type_get_extent(filetype, &lb, &extent);
    CHECK(displacement == 5 + 4 * rank && etype == MPI_INT && extent == 4L * ranks && !strcmp(name, "native"));
    MPI_Type_free(&filetype);
}

static void write_in_all_forms(MPI_File f) {
    int own[N];
    MPI_Request requests[4];
    MPI_Status s;
    MPI_Offset at;
    for (int i = 0; i < N; i++)
        own[i] = i * ranks + rank;
    MPI_File_write(f, own, 1, MPI_INT, &s);
    MPI_File_write_all(f, own + 1, 1, MPI_INT, &s);
    MPI_File_iwrite(f, own + 2, 1, MPI_INT, requests);
    MPI_File_iwrite_all(f, own + 3, 1, MPI_INT, requests + 1);
    MPI_File_iwrite_at(f, 5, own + 5, 1, MPI_INT, requests + 2);
    MPI_File_iwrite_at_all(f, 6, own + 6, 1, MPI_INT, requests + 3);
    for (int i = 3; i >= 0; i--) {
        MPI_Wait(requests + i, &s);
        CHECK(ints_in(&s) == 1);
    }
    MPI_File_write_at_all(f, 7, own + 7, 1, MPI_INT, &s);
    MPI_File_write_all_begin(f, own + 4, 1, MPI_INT);
    MPI_File_write_all_end(f, own + 4, &s);
    MPI_File_get_position(f, &at);
    CHECK(ints_in(&s) == 1 && at == 5);
    MPI_File_get_byte_offset(f, 2, &at);
    CHECK(at == 5 + 4 * (2 * ranks + rank));
    MPI_File_sync(f);
}

static void read_past_the_end(MPI_File f) {
    int got[N] = {0};
    MPI_Status s;
    MPI_File_seek(f, -3, MPI_SEEK_END);
    MPI_File_seek(f, 1, MPI_SEEK_CUR);
    MPI_File_read_all(f, got, N, MPI_INT, &s);
    CHECK(ints_in(&s) == 2 && got[0] == (N - 2) * ranks + rank && got[2] == 0);
    MPI_File_read_at(f, N, got, 1, MPI_INT, &s);
    CHECK(ints_in(&s) == 0);
}

static void read_in_order(void) {
    int got[2];
    MPI_Offset at;
    MPI_File f = open_file(MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL);
    MPI_File_read_ordered(f, got, rank == 0 ? 5 : 0, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_set_view(f, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    for (int i = 0; i < N / 2; i++) {
        MPI_File_read_ordered_begin(f, got, 2, MPI_INT);
        MPI_File_read_ordered_end(f, got, MPI_STATUS_IGNORE);
        CHECK(got[0] == 2 * (i * ranks + rank) && got[1] == got[0] + 1);
    }
    MPI_File_get_position_shared(f, &at);
    CHECK(at == (MPI_Offset)N * ranks);
    MPI_File_close(&f);
}

static void append_and_resize(void) {
    MPI_Offset size, end = 5 + 4L * N * ranks;
    MPI_File f = open_file(MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
    CHECK(MPI_File_f2c(MPI_File_c2f(f)) == f);
    MPI_File_write_shared(f, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_preallocate(f, 3);
    MPI_File_get_size(f, &size);
    CHECK(size == end + ranks);
    MPI_File_set_size(f, 2);
    MPI_File_preallocate(f, 9);
    MPI_File_get_size(f, &size);
    CHECK(size == 9);
    MPI_File_close(&f);
    CHECK(f == MPI_FILE_NULL);
    FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_delete("data", MPI_INFO_NULL));
}

static void hints(MPI_File f) {
    char value[16];
    int found;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "20");
    MPI_Info_set(info, "cb_nodes", "99");
    MPI_Info_set(info, "romio_cb_write", "enable");
    MPI_File_set_info(f, info);
    MPI_Info_free(&info);
    MPI_File_get_info(f, &info);
    MPI_Info_get(info, "cb_buffer_size", 15, value, &found);
    CHECK(found && !strcmp(value, "20"));
    MPI_Info_get(info, "cb_nodes", 15, value, &found);
    CHECK(found && strtol(value, NULL, 10) == ranks);
    MPI_Info_free(&info);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_File f = open_file(MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL);
    hints(f);
    interleave(f);
    write_in_all_forms(f);
    read_past_the_end(f);
    MPI_File_close(&f);
    read_in_order();
    append_and_resize();
    return end();
}
