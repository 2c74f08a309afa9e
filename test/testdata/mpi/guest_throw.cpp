// An exception from an error handler or an attribute's callback reaches the program, which can go on.
#include <mpi.h>

#include <cstdio>

static void throw_code(MPI_Comm *, int *code, ...) { throw *code; }

static int refuse_copy(MPI_Comm, int, void *, void *, void *, int *) { throw "copy"; }

static int refuse_deletion(MPI_Comm, int, void *, void *refuses) {
    if (*static_cast<bool *>(refuses))
        throw "deletion";
    return MPI_SUCCESS;
}

int main() { // NOLINT(bugprone-exception-escape)
    MPI_Init(nullptr, nullptr);
    MPI_Comm comm, copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(throw_code, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    try {
        MPI_Send(nullptr, 0, MPI_INT, 99, 0, comm);
    } catch (int code) {
        MPI_Error_class(code, &code);
        std::puts(code == MPI_ERR_RANK ? "rank" : "another class");
    }

    int key;
    bool refuses = true;
    MPI_Comm_create_keyval(refuse_copy, refuse_deletion, &key, &refuses);
    MPI_Comm_set_attr(comm, key, &key);
    try {
        MPI_Comm_dup(comm, &copy);
    } catch (const char *what) {
        std::puts(what);
    }
    try {
        MPI_Comm_delete_attr(comm, key);
    } catch (const char *what) {
        std::puts(what);
    }
    refuses = false;
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
