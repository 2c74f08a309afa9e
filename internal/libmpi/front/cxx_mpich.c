/* What MPICH's libmpicxx imports. */
#define _GNU_SOURCE
#include "guest.h"

#include "cxx.h"

#ifdef MUSTER_ABI_MPICH

/* Up to MPICH 4.1, an object is made through the C interface, and then given a function that calls its callback. */

typedef void op_caller(void *in, void *inout, int count, MPI_Datatype type, void *callback);
typedef void error_caller(int kind, void *handle, int *code, void *callback);

static void call_op(void *in, void *inout, const int *count, const MPI_Datatype *type, op_caller *caller,
                    void *callback) {
    caller(in, inout, *count, *type, callback);
}

static void call_handler(void *handle, int *code, error_caller *caller, void *callback, uintptr_t kind) {
    caller(kind == MUSTER_FILE_MARK ? 1 : kind == MUSTER_WIN_MARK ? 2 : 0, handle, code, callback);
}

void MPII_Op_set_cxx(MPI_Op op, void *caller) { PMPIX_Cxx_op(op, (void *)call_op, caller); }

void MPII_Errhandler_set_cxx(MPI_Errhandler errhandler, void *caller) {
    PMPIX_Cxx_errhandler(errhandler, (void *)call_handler, caller);
}

/* It is never freed, since attributes outlive their key. */
struct proxies {
    void *on_copy, *on_delete, *state; /* the program's */
    int (*copy)(void *callback, int handle, int key, void *state, int kind, void *value, void **copy, int *copied);
    int (*delete)(void *callback, int handle, int key, int kind, void *value, void *state);
};

enum { POINTER = 0 }; /* the kind of an attribute that C or C++ has set */

static int call_copy(int handle, int key, const struct proxies *p, void *value, void **copy, int *copied) {
    return p->on_copy ? p->copy(p->on_copy, handle, key, p->state, POINTER, value, copy, copied) : MPI_SUCCESS;
}

static int call_delete(int handle, int key, void *value, const struct proxies *p) {
    return p->on_delete ? p->delete (p->on_delete, handle, key, POINTER, value, p->state) : MPI_SUCCESS;
}

void MPII_Keyval_set_proxy(int key, void *copy, void *delete) {
    struct proxies *p = malloc(sizeof *p);
    if (!p)
        muster_fail("out of memory");
    *p = (struct proxies){.copy = (__typeof__(p->copy))copy, .delete = (__typeof__(p->delete))delete};
    PMPIX_Cxx_keyval(key, (void *)call_copy, (void *)call_delete, p);
}

/* Later releases have calls that take a callback with a state, and a destructor for that. */

static void call_op_x(void *in, void *inout, const MPI_Count *count, const MPI_Datatype *type, void *state,
                      void (*callback)(void *, void *, MPI_Count, MPI_Datatype, void *)) {
    callback(in, inout, *count, *type, state);
}

int local_Op_create_x(void *function, void *destructor, int commute, void *state, MPI_Op *op) {
    int code = PMPI_Op_create_c((MPI_User_function_c *)function, commute, op);
    code = code ? code : PMPIX_Cxx_op(*op, (void *)call_op_x, state);
    return code ? code : PMPIX_Cxx_destructor(*op, MPI_ERRHANDLER_NULL, destructor);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): Kind is part of names */
#define CREATE_ERRHANDLER_X(Kind)                                                                                 \
    static void call_##Kind(const MPI_##Kind *handle, const int *code, void *state,                               \
                            void (*callback)(MPI_##Kind, int, void *)) {                                          \
        callback(*handle, *code, state);                                                                          \
    }                                                                                                             \
    int local_##Kind##_create_errhandler_x(void *function, void *destructor, void *state, MPI_Errhandler *made) { \
        int code = PMPI_##Kind##_create_errhandler((MPI_##Kind##_errhandler_function *)function, made);           \
        code = code ? code : PMPIX_Cxx_errhandler(*made, (void *)call_##Kind, state);                             \
        return code ? code : PMPIX_Cxx_destructor(MPI_OP_NULL, *made, destructor);                                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

CREATE_ERRHANDLER_X(Comm)
CREATE_ERRHANDLER_X(File)
CREATE_ERRHANDLER_X(Win)

#endif
