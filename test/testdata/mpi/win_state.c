/* What a window carries, its shared memory, and its errors. Ranks: 1 4. */
#include "check.h"

#include <sys/mman.h>
#include <unistd.h>

static void *attribute(MPI_Win win, int key) {
    void *value = NULL;
    int found = 0;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found);
    return value;
}

static int has_hint(MPI_Win win, const char *key, const char *expected) {
    MPI_Info info;
    char value[64];
    int found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, key, sizeof value - 1, value, &found);
    MPI_Info_free(&info);
    return found && strcmp(value, expected) == 0;
}

static int count_deletion(MPI_Win win, int key, void *value, void *state) {
    (void)win, (void)key, (void)state;
    ++*(int *)value;
    return MPI_SUCCESS;
}

static void state(void) {
    char memory[10], name[MPI_MAX_OBJECT_NAME];
    MPI_Win win;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Info_set(info, "unknown", "1");
    MPI_Win_create(memory, sizeof memory, 4, info, MPI_COMM_WORLD, &win);
    CHECK(attribute(win, MPI_WIN_BASE) == memory && *(MPI_Aint *)attribute(win, MPI_WIN_SIZE) == 10);
    CHECK(*(int *)attribute(win, MPI_WIN_DISP_UNIT) == 4 && *(int *)attribute(win, MPI_WIN_MODEL) == MPI_WIN_UNIFIED);
    CHECK(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR) == MPI_WIN_FLAVOR_CREATE);
    CHECK(has_hint(win, "accumulate_ordering", "none") && has_hint(win, "no_locks", "false"));
    MPI_Info_set(info, "no_locks", "true");
    MPI_Win_set_info(win, info);
    CHECK(has_hint(win, "no_locks", "true") && !has_hint(win, "unknown", "1"));
    MPI_Info_free(&info);

    /* MPI_PROC_NULL stands for the same rank everywhere, whether or not its memory is in reach. */
    MPI_Aint size;
    int unit;
    void *start;
    MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &start);
    CHECK(rank == 0 ? start == memory && size == 10 : size == 0);

    int length, key, deletions = 0;
    MPI_Win_get_name(win, name, &length);
    CHECK(length == 0);
    MPI_Win_set_name(win, "halo");
    MPI_Win_get_name(win, name, &length);
    CHECK(length == 4 && strcmp(name, "halo") == 0);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL);
    MPI_Win_set_attr(win, key, &deletions);
    CHECK(attribute(win, key) == &deletions);
    MPI_Win_delete_attr(win, key);
    MPI_Win_set_attr(win, key, &deletions);
    MPI_Win_free_keyval(&key);
    MPI_Win_free(&win);
    CHECK(deletions == 2);
}

static void shared(void) {
    MPI_Comm host;
    int r, n, unit;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &r);
    MPI_Comm_size(host, &n);
    MPI_Win win;
    MPI_Aint size;
    char *own, *start;
    MPI_Win_allocate_shared(r, 1 + r, MPI_INFO_NULL, host, &own, &win);
    CHECK(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR) == MPI_WIN_FLAVOR_SHARED);
    memset(own, '0' + r, (size_t)r);
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &start);
    CHECK(n == 1 ? size == 0 : size == 1 && unit == 2 && memcmp(start, "122333", (size_t)(n * (n - 1) / 2)) == 0);
    MPI_Win_shared_query(win, 0, &size, &unit, &start);
    CHECK(size == 0 && start == NULL);
    MPI_Win_free(&win);

    /* Pages that nobody touches take no memory. */
    unsigned char resident = 1;
    long page = sysconf(_SC_PAGESIZE);
    MPI_Win_allocate_shared(64 * page, 1, MPI_INFO_NULL, host, &own, &win);
    CHECK(mincore(own + 32 * page - (size_t)own % (size_t)page, 1, &resident) == 0 && !(resident & 1));
    MPI_Win_free(&win);
    MPI_Comm_free(&host);
#if MPI_VERSION >= 4
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Win_allocate_c(8, (MPI_Aint)1 << 32, info, MPI_COMM_WORLD, &own, &win);
    MPI_Info_free(&info);
    MPI_Aint large_unit;
    MPI_Win_shared_query_c(win, rank, &size, &large_unit, &start);
    CHECK((size_t)own % 65536 == 0 && start == own && size == 8 && large_unit == (MPI_Aint)1 << 32);
    MPI_Win_fence(0, win);
    MPI_Put_c("counted", 8, MPI_CHAR, (rank + 1) % ranks, 0, 8, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK(strcmp(own, "counted") == 0);
    MPI_Win_free(&win);
#endif
}

static int handled;

static void note(MPI_Win *win, int *code, ...) { /* NOLINT(readability-non-const-parameter): the type is MPI's */
    (void)win;
    handled = class_of(*code);
}

static void wrong_accesses(MPI_Win win) {
    int x[3] = {0};
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    FAILS(MPI_ERR_TYPE, MPI_Put(x, 2, MPI_INT, 0, 0, 1, pair, win));
    MPI_Type_commit(&pair);
    FAILS(MPI_ERR_RMA_RANGE, MPI_Put(x, 2, MPI_INT, 0, 1, 1, pair, win));
    FAILS(MPI_ERR_DISP, MPI_Get(x, 1, MPI_INT, 0, -1, 1, MPI_INT, win));
    FAILS(MPI_ERR_RANK, MPI_Get(x, 1, MPI_INT, ranks, 0, 1, MPI_INT, win));
    FAILS(MPI_ERR_RANK, MPI_Get(x, 1, MPI_INT, MPI_ANY_SOURCE, 0, 1, MPI_INT, win));
    FAILS(MPI_ERR_COUNT, MPI_Get(x, -1, MPI_INT, 0, 0, 1, MPI_INT, win));
    FAILS(MPI_ERR_COUNT, MPI_Get(x, 1, MPI_INT, 0, 0, -1, MPI_INT, win));
    FAILS(MPI_ERR_BUFFER, MPI_Get(NULL, 1, MPI_INT, 0, 0, 1, MPI_INT, win));
    FAILS(MPI_ERR_TRUNCATE, MPI_Put(x, 2, MPI_INT, 0, 0, 1, MPI_INT, win));
    FAILS(MPI_ERR_OP, MPI_Accumulate(x, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_NO_OP, win));
    FAILS(MPI_ERR_OP, MPI_Accumulate(x, 1, MPI_FLOAT, 0, 0, 1, MPI_FLOAT, MPI_BAND, win));
    FAILS(MPI_ERR_TYPE, MPI_Accumulate(x, 1, MPI_FLOAT, 0, 0, 1, MPI_INT, MPI_SUM, win));
    FAILS(MPI_ERR_TYPE, MPI_Fetch_and_op(x, &x[2], pair, 0, 0, MPI_SUM, win));
    FAILS(MPI_ERR_TYPE, MPI_Compare_and_swap(x, &x[1], &x[2], MPI_FLOAT, 0, 0, win));
    FAILS(MPI_ERR_BUFFER, MPI_Compare_and_swap(x, NULL, &x[2], MPI_INT, 0, 0, win));
    MPI_Type_free(&pair);
    MPI_Request request;
    MPI_Rget(x, 1, MPI_INT, 0, 0, 1, MPI_INT, win, &request);
    FAILS(MPI_ERR_REQUEST, MPI_Cancel(&request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void errors(void) {
    MPI_Win win;
    int x[2] = {0}, over;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_SIZE, MPI_Win_create(x, rank == 0 ? -1 : 4, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    FAILS(MPI_ERR_DISP, MPI_Win_create(x, 4, rank, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    FAILS(MPI_ERR_BASE, MPI_Win_create(NULL, 4, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    void *memory;
    FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate((MPI_Aint)1 << 50, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win));
    FAILS(MPI_ERR_WIN, MPI_Win_fence(0, MPI_WIN_NULL));

    MPI_Win_create(x, sizeof x, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Errhandler handler;
    MPI_Win_get_errhandler(win, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(note, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    CHECK(MPI_Win_call_errhandler(win, MPI_ERR_IO) == MPI_SUCCESS && handled == MPI_ERR_IO);
    FAILS(MPI_ERR_RMA_SYNC, MPI_Put(x, 1, MPI_INT, 0, 0, 1, MPI_INT, win));
    CHECK(handled == MPI_ERR_RMA_SYNC);
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_test(win, &over));
    FAILS(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(win, x, sizeof x));
    FAILS(MPI_ERR_KEYVAL, MPI_Win_set_attr(win, MPI_WIN_BASE, x));
    FAILS(MPI_ERR_LOCKTYPE, MPI_Win_lock(-1, 0, 0, win));
    FAILS(MPI_ERR_ASSERT, MPI_Win_lock_all(MPI_MODE_NOPUT, win));
    FAILS(MPI_ERR_ASSERT, MPI_Win_fence(MPI_MODE_NOCHECK, win));
    MPI_Win_fence(0, win);
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_flush(0, win));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_flush_local_all(win));
    MPI_Win_lock_all(0, win);
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_free(&win));
    wrong_accesses(win);
    MPI_Win_unlock_all(win);
    CHECK(MPI_Win_free(&win) == MPI_SUCCESS);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    state();
    shared();
    errors();
    return end();
}
