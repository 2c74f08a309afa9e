/* What Open MPI 4.1's libmpi_cxx imports, and the programs that include its headers. */
#define _GNU_SOURCE
#include "guest.h"

#include "cxx.h"

#include <dlfcn.h>

#ifdef MUSTER_ABI_OPENMPI

/* The op's function is that library's, and takes the program's as a fifth argument. */
void ompi_op_set_cxx_callback(MPI_Op op, void *callback) { PMPIX_Cxx_op(op, NULL, callback); }

enum { FOR_COMM = 1, FOR_WIN, FOR_FILE };

/* The caller writes into what this returns. That is never freed, so that no handle is given out twice. */
MPI_Errhandler ompi_errhandler_create(int kind, void *callback) {
    MPI_Errhandler made;
    void *memory = calloc(1, sizeof ompi_mpi_errors_return);
    int code = kind == FOR_COMM  ? PMPI_Comm_create_errhandler((MPI_Comm_errhandler_function *)callback, &made)
               : kind == FOR_WIN ? PMPI_Win_create_errhandler((MPI_Win_errhandler_function *)callback, &made)
                                 : PMPI_File_create_errhandler((MPI_File_errhandler_function *)callback, &made);
    if (!memory || code != MPI_SUCCESS || PMPIX_Cxx_embody(made, memory) != MPI_SUCCESS)
        muster_fail("cannot make an error handler for C++");
    return memory;
}

/* It is for that library's own errors, which are on MPI_COMM_WORLD or MPI_FILE_NULL. */
int ompi_errhandler_invoke(void *errhandler, void *object, int kind, int code) {
    (void)errhandler, (void)kind;
    if (object == MPI_FILE_NULL)
        PMPI_File_call_errhandler(object, code);
    else
        PMPI_Comm_call_errhandler(object, code);
    return code;
}

/* An empty table of Open MPI's internal error codes, and an empty list that MPI::Register_datarep appends to. */
int ompi_errcode_intern_lastused;
void *ompi_errcodes_intern[15];
void *ompi_registered_datareps[8] = {[4] = &ompi_registered_datareps[2], [5] = &ompi_registered_datareps[2]};

/* That library's adapters for a communicator's attributes would look inside the handle, to choose a class for it.
 * These take their place. */

struct cxx_comm {
    const void *methods;
    MPI_Comm handle;
};

struct cxx_callbacks {
    MPI_Comm_copy_attr_function *c_copy;
    MPI_Comm_delete_attr_function *c_delete;
    int (*copy)(const struct cxx_comm *comm, int key, void *state, void *value, void *copy, bool *copied);
    int (*delete)(struct cxx_comm *comm, int key, void *value, void *state);
    void *state;
};

static void *_Atomic cxx_library;

static struct cxx_comm object_for(MPI_Comm comm) {
    int inter = 0, topology = MPI_UNDEFINED;
    PMPI_Comm_test_inter(comm, &inter);
    PMPI_Topo_test(comm, &topology);
    void **table = dlsym(cxx_library, inter                   ? "_ZTVN3MPI9IntercommE"
                                      : topology == MPI_CART  ? "_ZTVN3MPI8CartcommE"
                                      : topology == MPI_GRAPH ? "_ZTVN3MPI9GraphcommE"
                                                              : "_ZTVN3MPI9IntracommE");
    return (struct cxx_comm){table + 2, comm}; /* the methods follow an offset and the type's description */
}

static int call_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *copied) {
    const struct cxx_callbacks *c = state;
    if (c->c_copy)
        return c->c_copy(comm, key, c->state, value, copy, copied);
    struct cxx_comm object = object_for(comm);
    bool flag = false;
    int code = c->copy(&object, key, c->state, value, copy, &flag);
    *copied = flag;
    return code;
}

static int call_delete(MPI_Comm comm, int key, void *value, void *state) {
    const struct cxx_callbacks *c = state;
    if (c->c_delete)
        return c->c_delete(comm, key, value, c->state);
    struct cxx_comm object = object_for(comm);
    return c->delete (&object, key, value, c->state);
}

enum { COMM_KEY = 1, TYPE_KEY, WIN_KEY };

int ompi_attr_create_keyval(int kind, void *copy, void *delete, int *key, void *state) {
    if (kind == TYPE_KEY)
        return PMPI_Type_create_keyval((MPI_Type_copy_attr_function *)copy, (MPI_Type_delete_attr_function *)delete,
                                       key, state);
    if (kind == WIN_KEY)
        return PMPI_Win_create_keyval((MPI_Win_copy_attr_function *)copy, (MPI_Win_delete_attr_function *)delete, key,
                                      state);
    Dl_info caller; /* which an interpreter may have loaded for one module alone */
    if (!cxx_library && dladdr(copy, &caller))
        cxx_library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return PMPI_Comm_create_keyval(call_copy, call_delete, key, state);
}

#endif
