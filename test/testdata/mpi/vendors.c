/* What the peers' interfaces have beyond the standard's, or lack of it. Ranks: 1 3.
 * Debian's peers are too old for some of the names, so those are looked up, or given as their numbers. */
#define _GNU_SOURCE /* NOLINT: for RTLD_DEFAULT */
#include "check.h"

#include <dlfcn.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

static void has_name(MPI_Datatype type, const char *want) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(type, name, &length);
    CHECK(strcmp(name, want) == 0);
}

#if defined(OPEN_MPI) || defined(MPICH)
static void *find(const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    check_at(address != NULL, name, __FILE__, __LINE__);
    return address;
}
#define CALL(name, ...) CHECK(((int (*)())find("MPIX_Comm_" #name))(__VA_ARGS__) == MPI_SUCCESS)

/* Each rank gives the bits of 1.0. */
static void sums(MPI_Datatype type, const char *name, uint16_t one, uint16_t three) {
    uint16_t sum = 0;
    has_name(type, name);
    MPI_Allreduce(&one, &sum, 1, type, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == (ranks == 1 ? one : three));
}

/* The calls before the revoking open the fast path. */
static void revoking(int revoked) {
    MPI_Comm comm, shrunk;
    MPI_Request request;
    int one = 1, sum, next = (rank + 1) % ranks;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int i = 0; i < 100; i++) {
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
        MPI_Send(&one, 1, MPI_INT, next, 0, comm);
        MPI_Recv(&sum, 1, MPI_INT, (rank + ranks - 1) % ranks, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Irecv(&sum, 1, MPI_INT, next, 1, comm, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        CALL(revoke, comm);
    FAILS(revoked, MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_MAX, comm));
    FAILS(revoked, MPI_Wait(&request, MPI_STATUS_IGNORE));
    FAILS(revoked, MPI_Send(&one, 1, MPI_INT, next, 0, comm));
    FAILS(revoked, MPI_Send(&one, 1, MPI_INT, MPI_PROC_NULL, 0, comm));
    FAILS(revoked, MPI_Recv(&one, 1, MPI_INT, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE));
    FAILS(revoked, MPI_Barrier(comm));
#ifdef OPEN_MPI
    CALL(is_revoked, comm, &sum);
    CHECK(sum == 1);
#endif
    sum = rank == 0 ? 6 : 3;
    CALL(agree, comm, &sum);
    CHECK(sum == (ranks == 1 ? 6 : 2));
    CALL(shrink, comm, &shrunk);
    MPI_Comm_free(&comm);
    one = 1;
    CHECK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, shrunk) == MPI_SUCCESS && sum == ranks);
    MPI_Comm_free(&shrunk);
}

static void no_failures(void) {
    MPI_Comm shrunk;
    MPI_Group failed;
    int flag = 0xff & ~(1 << rank), answer;
    CALL(agree, MPI_COMM_WORLD, &flag);
    CHECK(flag == 256 - (1 << ranks));
    CALL(get_failed, MPI_COMM_WORLD, &failed);
    MPI_Group_size(failed, &answer);
    CHECK(answer == 0);
    CALL(shrink, MPI_COMM_WORLD, &shrunk);
    MPI_Comm_compare(shrunk, MPI_COMM_WORLD, &answer);
    CHECK(answer == MPI_CONGRUENT);
    MPI_Comm_free(&shrunk);
#ifdef OPEN_MPI
    MPI_Request request;
    flag = rank == 0 ? 6 : 3;
    CALL(iagree, MPI_COMM_WORLD, &flag, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(flag == (ranks == 1 ? 6 : 2));
    CALL(ishrink, MPI_COMM_WORLD, &shrunk, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CALL(ack_failed, shrunk, ranks, &answer);
    CHECK(answer == 0);
    MPI_Comm_free(&shrunk);
#endif
}
#endif

#ifdef MPICH
/* neighbors returns how many ranks share a folder with this one. */
static int neighbors(const char *folder) {
    MPI_Info info;
    MPI_Comm comm;
    int size = 0;
    MPI_Info_create(&info);
    MPI_Info_set(info, "nbhd_common_dirname", folder);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPIX_COMM_TYPE_NEIGHBORHOOD, 0, info, &comm);
    MPI_Info_free(&info);
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_size(comm, &size);
        MPI_Comm_free(&comm);
    }
    return size;
}

static void folders(void) {
    const char *own = rank % 2 ? "odd" : "even";
    CHECK(neighbors(".") == ranks && neighbors(rank ? "." : "missing") == 0);
    mkdir(own, 0700);
    CHECK(chdir(own) == 0 && neighbors(".") == (ranks + 1 - rank % 2) / 2 && chdir("..") == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(rank > 1 || rmdir(own) == 0); /* so nothing has been left in it */
}

struct uses {
    int calls, destroyed;
};

static void add(const int *in, int *inout, MPI_Count count, MPI_Datatype type, struct uses *state) {
    CHECK(count == 1 && type == MPI_INT && !state->destroyed);
    *inout += *in;
}

static void handle(MPI_Comm comm, int code, struct uses *state) {
    CHECK(comm != MPI_COMM_NULL && code != MPI_SUCCESS && !state->destroyed);
    state->calls++;
}

static void destroy(struct uses *state) { state->destroyed++; }

/* A callback's state outlives its handle for as long as a request or a communicator has the callback. */
static void destructors(void) {
    struct uses of_op = {0}, of_handler = {0};
    MPI_Op op;
    MPI_Request request;
    int sum = 1;
    CHECK(((int (*)())find("MPIX_Op_create_x"))(add, destroy, 1, &of_op, &op) == MPI_SUCCESS);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, &request);
    MPI_Op_free(&op);
    CHECK(!of_op.destroyed);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == ranks && of_op.destroyed == 1);

    MPI_Errhandler handler;
    MPI_Comm comm;
    CALL(create_errhandler_x, handle, destroy, &of_handler, &handler);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, &request);
    MPI_Send(&sum, 1, MPI_INT, 0, 0, comm);
    MPI_Comm_free(&comm);
    FAILS(MPI_ERR_TRUNCATE, MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(of_handler.calls == 1 && of_handler.destroyed == 1);
}
#endif

int main(void) {
    begin(MPI_THREAD_SINGLE);
    int version, subversion;
    MPI_Get_version(&version, &subversion);
    has_name(MPI_C_FLOAT_COMPLEX, "MPI_C_COMPLEX");
#ifdef OPEN_MPI
    CHECK(version == 3 && subversion == 1 && !dlsym(RTLD_DEFAULT, "MPI_Send_c"));
    CHECK(class_of(77) == 77); /* MPI_ERR_REVOKED */
    sums(find("ompi_mpi_short_float"), "MPIX_C_FLOAT16", 0x3c00, 0x4200);
    no_failures();
    revoking(77);
#else
    CHECK(version == 5 && subversion == 0);
#endif
#ifdef MPICH
    CHECK(class_of(MPIX_ERR_REVOKED) == MPIX_ERR_REVOKED);
    sums(MPIX_C_FLOAT16, "MPIX_C_FLOAT16", 0x3c00, 0x4200);
    sums(0x4c00024c, "MPIX_BFLOAT16", 0x3f80, 0x4040);
    no_failures();
    revoking(MPIX_ERR_REVOKED);
    folders();
    destructors();
#endif
    return end();
}
