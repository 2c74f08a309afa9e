/* Datatypes, groups, communicators, attributes, infos and errors. Ranks: 1 4. */
#include "check.h"

#include <setjmp.h>

static void datatypes(void) {
    struct {
        char c;
        long l;
        long double d;
    } item = {'x', -2, 1.5L}, copy = {0};
    MPI_Aint at[3], position = 0, addresses[3];
    MPI_Datatype members[] = {MPI_CHAR, MPI_LONG, MPI_LONG_DOUBLE}, t, got[3];
    MPI_Get_address(&item.c, &at[0]);
    MPI_Get_address(&item.l, &at[1]);
    MPI_Get_address(&item.d, &at[2]);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, at, members, &t);
    unsigned char packed[64];
    FAILS(MPI_ERR_TYPE, MPI_Send(MPI_BOTTOM, 1, t, MPI_PROC_NULL, 0, MPI_COMM_WORLD));
    MPI_Type_commit(&t);
    MPI_Pack_external("external32", MPI_BOTTOM, 1, t, packed, sizeof packed, &position);
    CHECK(position == 21 && memcmp(packed, "x\xff\xff\xff\xfe\x3f\xff\x80\0", 9) == 0);
    item = copy;
    position = 0;
    MPI_Unpack_external("external32", packed, sizeof packed, &position, MPI_BOTTOM, 1, t);
    CHECK(item.c == 'x' && item.l == -2 && item.d == 1.5L);
    int n[3], combiner, integers[4];
    MPI_Type_get_envelope(t, &n[0], &n[1], &n[2], &combiner);
    CHECK(combiner == MPI_COMBINER_STRUCT && n[0] == 4 && n[1] == 3 && n[2] == 3);
    MPI_Type_get_contents(t, 4, 3, 3, integers, addresses, got);
    CHECK(integers[0] == 3 && addresses[2] == at[2] && got[1] == MPI_LONG);
    CHECK(MPI_Type_f2c(MPI_Type_c2f(t)) == t && MPI_Type_f2c(MPI_Type_c2f(MPI_INT)) == MPI_INT);
    MPI_Datatype stale = t;
    MPI_Type_free(&t);
    CHECK(t == MPI_DATATYPE_NULL);
    FAILS(MPI_ERR_TYPE, MPI_Type_size(stale, n));
}

static void communicators(void) {
    MPI_Group world, evens;
    MPI_Comm even, half, inter, twin;
    MPI_Request r;
    int result, size, dims[3] = {0};
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{(ranks - 1) / 2 * 2, 0, -2}}, &evens);
    MPI_Comm_create(MPI_COMM_WORLD, evens, &even);
    CHECK((even == MPI_COMM_NULL) == rank % 2);
    if (even != MPI_COMM_NULL) {
        MPI_Comm_rank(even, &result);
        CHECK(result == (ranks - 1 - rank) / 2);
        MPI_Comm_free(&even);
    }
    MPI_Dims_create(5040, 3, dims);
    CHECK(dims[0] == 21 && dims[1] == 16 && dims[2] == 15);
    if (ranks < 2)
        return;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &inter);
    MPI_Comm_idup(inter, &twin, &r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    MPI_Comm_compare(inter, twin, &result);
    MPI_Comm_remote_size(twin, &size);
    CHECK(result == MPI_CONGRUENT);
    MPI_Allreduce(&(int){1 + rank % 2}, &result, 1, MPI_INT, MPI_SUM, twin);
    CHECK(result == size * (2 - rank % 2));
}

/* Rank 0 stays out, which it may whatever the others' type. */
static void split_types(void) {
#if MPI_VERSION >= 5
    MPI_Info info;
    MPI_Comm rest;
    int size = 0;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_pset_name", "mpi://WORLD");
    MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_COMM_TYPE_RESOURCE_GUIDED : MPI_UNDEFINED, 0, info, &rest);
    CHECK(rank ? MPI_Comm_size(rest, &size) == MPI_SUCCESS && size == ranks - 1 : rest == MPI_COMM_NULL);
    MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_COMM_TYPE_HW_UNGUIDED : MPI_UNDEFINED, 0, MPI_INFO_NULL, &rest);
    CHECK(rank ? MPI_Comm_size(rest, &size) == MPI_SUCCESS && size < ranks : rest == MPI_COMM_NULL);
    MPI_Info_free(&info);
#endif
}

static int deleted, refusing;

static int copy_next(MPI_Comm from, int key, void *state, void *value, void *copy, int *copied) {
    (void)from, (void)key, (void)state;
    *(char **)copy = (char *)value + 1;
    *copied = 1;
    return refusing;
}

static int count_deletion(MPI_Comm from, int key, void *value, void *state) {
    (void)from, (void)value, (void)state;
    deleted++;
    return refusing ? refusing : MPI_Comm_free_keyval(&key); /* as libraries do, perhaps several times */
}

static void attributes(void) {
    static char text[] = "ab";
    char *value;
    int key, found, *bound;
    MPI_Comm first, second;
    MPI_Comm_create_keyval(copy_next, count_deletion, &key, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &first);
    MPI_Comm_set_attr(first, key, text);
    refusing = MPI_ERR_OTHER;
    FAILS(MPI_ERR_OTHER, MPI_Comm_dup(first, &second));
    FAILS(MPI_ERR_OTHER, MPI_Comm_free(&first));
    CHECK(second == MPI_COMM_NULL && first != MPI_COMM_NULL);
    refusing = deleted = 0;
    MPI_Comm_dup(first, &second);
    MPI_Comm_get_attr(second, key, (void *)&value, &found);
    CHECK(found && *value == 'b');
    CHECK(MPI_Comm_free(&first) == MPI_SUCCESS && MPI_Comm_free(&second) == MPI_SUCCESS && deleted == 2);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&bound, &found);
    CHECK(found && *bound >= 32767);
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL));
}

static void infos(void) {
    MPI_Info info;
    char value[4];
    int found;
    MPI_Info_create(&info);
    MPI_Info_set(info, "key", "a long value");
    MPI_Info_get(info, "key", 3, value, &found);
    CHECK(found && strcmp(value, "a l") == 0);
    FAILS(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "other"));
    MPI_Info_free(&info);
}

static jmp_buf escape;

static void jump_out(MPI_Comm *comm, int *code, ...) { longjmp(escape, *comm == MPI_COMM_WORLD ? *code : -1); }

static void errors(void) {
    int x = 0, class, code, length;
    char text[MPI_MAX_ERROR_STRING];
    FAILS(MPI_ERR_RANK, MPI_Send(&x, 1, MPI_INT, ranks, 0, MPI_COMM_WORLD));
    FAILS(MPI_ERR_RANK, MPI_Send(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD));
    FAILS(MPI_ERR_TAG, MPI_Send(&x, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD));
    FAILS(MPI_ERR_COUNT, MPI_Send(&x, -1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    FAILS(MPI_ERR_COMM, MPI_Barrier(MPI_COMM_NULL));
    FAILS(MPI_ERR_ROOT, MPI_Bcast(&x, 1, MPI_INT, ranks, MPI_COMM_WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_FLOAT, MPI_BAND, MPI_COMM_WORLD));
    FAILS(MPI_ERR_ARG, MPI_Comm_rank(MPI_COMM_WORLD, NULL));
    FAILS(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(MPI_COMM_WORLD, &x));
    MPI_Comm graph;
    FAILS(MPI_ERR_RANK, MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &(int){MPI_ANY_SOURCE}, &(int){1}, &x, &x,
                                              MPI_INFO_NULL, 0, &graph));
#if MPI_VERSION >= 5
    FAILS(MPI_ERR_COUNT, MPI_Pack_external_size_c("external32", 1L << 62, MPI_DOUBLE, &(MPI_Count){0}));
#endif
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "ours");
    MPI_Error_string(code, text, &length);
    CHECK(class > MPI_ERR_LASTCODE && class_of(code) == class && strcmp(text, "ours") == 0 && length == 4);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    switch (setjmp(escape)) {
    case MPI_ERR_RANK:
        return;
    case 0:
        MPI_Ssend(NULL, 0, MPI_INT, ranks, 0, MPI_COMM_WORLD);
    }
    CHECK(!"the handler has jumped, with the class");
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "early") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    begin(MPI_THREAD_SINGLE);
    if (argc > 1) {
        puts("buffered");
        MPI_Send(&argc, 1, MPI_INT, 5, 0, MPI_COMM_WORLD);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    datatypes();
    communicators();
    split_types();
    attributes();
    infos();
    errors();
    return end();
}
