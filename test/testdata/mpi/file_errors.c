/* The classes of files' errors, whose handler gets them, and a disk that fills.
 * Ranks: 1 3. */
#include "check.h"
#include <signal.h>
#include <sys/resource.h>

enum { ROOM = 1 << 20, NEW = MPI_MODE_RDWR | MPI_MODE_CREATE };

static int handled;
static MPI_File handled_on;

static void forgive(MPI_File *f, int *code, ...) {
    handled = class_of(*code);
    handled_on = *f;
    *code = MPI_SUCCESS;
}

/* The world's errors stay fatal throughout. */
static void opening(void) {
    MPI_File f;
    FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_open(MPI_COMM_WORLD, "none", MPI_MODE_RDONLY, MPI_INFO_NULL, &f));
    CHECK(f == MPI_FILE_NULL);
    FAILS(MPI_ERR_BAD_FILE, MPI_File_open(MPI_COMM_WORLD, ".", MPI_MODE_RDONLY, MPI_INFO_NULL, &f));
    FAILS(MPI_ERR_FILE_EXISTS, MPI_File_open(MPI_COMM_WORLD, ".", NEW | MPI_MODE_EXCL, MPI_INFO_NULL, &f));
    FAILS(MPI_ERR_AMODE, MPI_File_open(MPI_COMM_WORLD, "x", MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &f));
    FAILS(MPI_ERR_ARG, MPI_File_open(MPI_COMM_WORLD, NULL, NEW, MPI_INFO_NULL, &f));
    FAILS(MPI_ERR_FILE, MPI_File_sync(MPI_FILE_NULL));
    if (ranks > 1)
        FAILS(MPI_ERR_NOT_SAME, MPI_File_open(MPI_COMM_WORLD, "x", rank ? NEW : MPI_MODE_RDWR, MPI_INFO_NULL, &f));
}

static void misuse(void) {
    int x = 0;
    MPI_File f;
    MPI_Status s;
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &f);
    FAILS(MPI_ERR_ACCESS, MPI_File_read(f, &x, 1, MPI_INT, &s));
    FAILS(MPI_ERR_ARG, MPI_File_write_at(f, -1, &x, 1, MPI_INT, &s));
    FAILS(MPI_ERR_ARG, MPI_File_write_at(f, 0x7fffffffffffffff, &x, 1, MPI_INT, &s));
    FAILS(MPI_ERR_ARG, MPI_File_seek(f, -1, MPI_SEEK_CUR));
    FAILS(MPI_ERR_COUNT, MPI_File_write_all(f, &x, rank == ranks - 1 ? -1 : 1, MPI_INT, &s));
    FAILS(MPI_ERR_TYPE, MPI_File_write_all(f, &x, 1, rank == ranks - 1 ? MPI_DATATYPE_NULL : MPI_INT, &s));
    FAILS(MPI_ERR_IO, MPI_File_write_all_end(f, &x, &s));
    FAILS(MPI_ERR_TYPE, MPI_File_set_view(f, 0, MPI_INT, MPI_CHAR, "native", MPI_INFO_NULL));
    FAILS(MPI_ERR_UNSUPPORTED_DATAREP, MPI_File_set_view(f, 0, MPI_INT, MPI_INT, "odd", MPI_INFO_NULL));
    MPI_Offset position;
    MPI_File_get_position(f, &position);
    CHECK(position == 0);
    FAILS(MPI_ERR_COUNT, MPI_File_write_ordered(f, &x, rank == ranks - 1 ? -1 : 1, MPI_INT, &s));
    MPI_File_get_position_shared(f, &position);
    CHECK(position == 0);
    MPI_File_close(&f);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL, MPI_INFO_NULL, &f);
    FAILS(MPI_ERR_READ_ONLY, MPI_File_write_shared(f, &x, 1, MPI_INT, &s));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_read_at(f, 0, &x, 1, MPI_INT, &s));
    MPI_File_close(&f);
}

/* Only rank 0, the one aggregator, has too little room, and it runs out after several rounds. */
static void full_disk(void) {
    static char data[2 * ROOM];
    struct rlimit old, tight;
    MPI_File f;
    MPI_Info info;
    MPI_Datatype run, turn;
    MPI_Request request;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_nodes", "1");
    MPI_Info_set(info, "cb_buffer_size", "300000");
    MPI_File_open(MPI_COMM_WORLD, "data", NEW | MPI_MODE_DELETE_ON_CLOSE, info, &f);
    MPI_Info_free(&info);
    MPI_Type_contiguous(64, MPI_CHAR, &run);
    MPI_Type_create_resized(run, 0, 64L * ranks, &turn);
    MPI_Type_commit(&turn);
    MPI_File_set_view(f, 64L * rank, MPI_CHAR, turn, "native", MPI_INFO_NULL);
    CHECK(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &old) == 0);
    tight = (struct rlimit){ROOM, old.rlim_max};
    CHECK(rank > 0 || setrlimit(RLIMIT_FSIZE, &tight) == 0);

    FAILS(MPI_ERR_NO_SPACE, MPI_File_write_at_all(f, 0, data, sizeof data, MPI_CHAR, MPI_STATUS_IGNORE));
    MPI_File_iwrite_at_all(f, 0, data, sizeof data, MPI_CHAR, &request);
    FAILS(MPI_ERR_NO_SPACE, MPI_Wait(&request, MPI_STATUS_IGNORE));
    FAILS(MPI_ERR_NO_SPACE, MPI_File_preallocate(f, sizeof data));
    if (rank == 0)
        FAILS(MPI_ERR_NO_SPACE, MPI_File_write(f, data, sizeof data, MPI_CHAR, MPI_STATUS_IGNORE));
    MPI_Offset position;
    MPI_File_get_position(f, &position);
    CHECK(position == 0);

    CHECK(setrlimit(RLIMIT_FSIZE, &old) == 0);
    FAILS(MPI_SUCCESS, MPI_File_write_at_all(f, 0, data, sizeof data, MPI_CHAR, MPI_STATUS_IGNORE));
    FAILS(MPI_SUCCESS, MPI_File_close(&f));
    MPI_Type_free(&run);
    MPI_Type_free(&turn);
}

static void handlers(void) {
    MPI_File f;
    MPI_Errhandler h;
    MPI_File_get_errhandler(MPI_FILE_NULL, &h);
    CHECK(h == MPI_ERRORS_RETURN);
    MPI_File_create_errhandler(forgive, &h);
    MPI_File_set_errhandler(MPI_FILE_NULL, h);
    MPI_Errhandler_free(&h);
    FAILS(MPI_SUCCESS, MPI_File_delete("none", MPI_INFO_NULL));
    CHECK(handled == MPI_ERR_NO_SUCH_FILE && handled_on == MPI_FILE_NULL);
    MPI_File_open(MPI_COMM_WORLD, "data", NEW | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &f);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_size(f, -1);
    CHECK(handled == MPI_ERR_ARG && handled_on == f);
    MPI_File_close(&f);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    opening();
    misuse();
    full_disk();
    handlers();
    return end();
}
