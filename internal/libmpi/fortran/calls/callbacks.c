/* Attributes, and the functions that stand between the library and a program's procedures. The core itself calls
 * those of ops and error handlers, which have no state that could lead here. */
#include "fortran.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A closure is the state that C is given in place of the program's. */
struct closure {
    struct {
        muster_function *procedures[MUSTER_ROLES];
        MPI_Aint *variable; /* a request's state, which programs expect their procedures to be able to change */
        MPI_Aint state;
        int32_t kind, narrow; /* of the object that has the attributes, and whether these have 32 bits */
    } is;
    struct closure *next;
};

/* lasting returns a closure for a key or a data representation. Nothing tells when C is done with one, so equal ones
 * are shared, and a program that makes and frees a key again and again does not grow. */
static struct closure *lasting(const struct closure *wanted) {
    static struct closure *all;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    struct closure *c = all;
    while (c && memcmp(&c->is, &wanted->is, sizeof c->is) != 0)
        c = c->next;
    if (!c) {
        c = memcpy(muster_allocate(sizeof *c), wanted, sizeof *c);
        c->next = all;
        all = c;
    }
    pthread_mutex_unlock(&mutex);
    return c;
}

/* A procedure takes at most seven addresses. An integer of 32 bits is the start of one of 64. */
static void call_procedure(const struct closure *c, enum muster_role role, void *const a[7]) {
    ((void (*)(void *, void *, void *, void *, void *, void *, void *))c->is.procedures[role])(a[0], a[1], a[2], a[3],
                                                                                               a[4], a[5], a[6]);
}
#define CALL(closure, role, ...) call_procedure(closure, role, (void *[7]){__VA_ARGS__})

static MPI_Aint integer_at(const void *address, bool narrow) {
    MPI_Aint wide;
    MPI_Fint low;
    if (narrow)
        return memcpy(&low, address, sizeof low), low;
    return memcpy(&wide, address, sizeof wide), wide;
}

static MPI_Aint unbox(int key, void *attribute) {
    MPI_Aint value = 0;
    PMPIX_Fortran_unbox(key, attribute, &value);
    return value;
}

static int on_copy(uintptr_t from, int key, const struct closure *c, void *attribute, void **copy, int *copied) {
    const MPI_Aint value = unbox(key, attribute);
    MPI_Fint handle = muster_to_int(c->is.kind, from), code = MPI_SUCCESS;
    MPI_Aint state = c->is.state, in = value, out = 0;
    CALL(c, MUSTER_COPY, &handle, &key, &state, &in, &out, copied, &code);
    *copy = attribute; /* a plain copy is still C's pointer, if it was one */
    if (code == MPI_SUCCESS && *copied && integer_at(&out, c->is.narrow) != integer_at(&value, c->is.narrow))
        PMPIX_Fortran_box(integer_at(&out, c->is.narrow), copy);
    return code;
}

static int on_delete(uintptr_t from, int key, void *attribute, const struct closure *c) {
    MPI_Fint handle = muster_to_int(c->is.kind, from), code = MPI_SUCCESS;
    MPI_Aint state = c->is.state, value = unbox(key, attribute);
    CALL(c, MUSTER_DELETE, &handle, &key, &value, &state, &code);
    return code;
}

static int on_query(const struct closure *c, MPI_Status *status) {
    MPI_Fint code = MPI_SUCCESS;
    CALL(c, MUSTER_QUERY, c->is.variable, status, &code);
    return code;
}

static int on_free(struct closure *c) {
    MPI_Fint code = MPI_SUCCESS;
    CALL(c, MUSTER_FREE, c->is.variable, &code);
    free(c);
    return code;
}

static int on_cancel(const struct closure *c, int complete) {
    MPI_Fint code = MPI_SUCCESS;
    CALL(c, MUSTER_CANCEL, c->is.variable, &complete, &code);
    return code;
}

/* This serves both widths of the count, since a procedure for the narrow one reads only its start. */
static int convert(enum muster_role role, void *items, uintptr_t type, MPI_Count count, void *stored,
                   MPI_Offset position, const struct closure *c) {
    MPI_Fint handle = muster_to_int(MUSTER_TYPE, type), code = MPI_SUCCESS;
    MPI_Aint state = c->is.state;
    CALL(c, role, items, &handle, &count, stored, &position, &state, &code);
    return code;
}

static int on_read(void *items, uintptr_t type, MPI_Count count, void *stored, MPI_Offset position, void *c) {
    return convert(MUSTER_READ, items, type, count, stored, position, c);
}

static int on_write(void *items, uintptr_t type, MPI_Count count, void *stored, MPI_Offset position, void *c) {
    return convert(MUSTER_WRITE, items, type, count, stored, position, c);
}

static int on_extent(uintptr_t type, MPI_Aint *extent, const struct closure *c) {
    MPI_Fint handle = muster_to_int(MUSTER_TYPE, type), code = MPI_SUCCESS;
    MPI_Aint state = c->is.state;
    CALL(c, MUSTER_EXTENT, &handle, extent, &state, &code);
    return code;
}

/* A program that is not position-independent has an address of its own for each name. */
muster_function mpi_conversion_fn_null_, mpi_conversion_fn_null_c_, __mpi_f08_callbacks_MOD_mpi_conversion_fn_null,
    __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c;

static bool is_null_conversion(muster_function *p) {
    return p == mpi_conversion_fn_null_ || p == mpi_conversion_fn_null_c_ ||
           p == __mpi_f08_callbacks_MOD_mpi_conversion_fn_null || p == __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c;
}

static uintptr_t stand_in(enum muster_role role, void *procedure) {
    const uintptr_t functions[MUSTER_ROLES] = {
        [MUSTER_COPY] = (uintptr_t)on_copy,     [MUSTER_DELETE] = (uintptr_t)on_delete,
        [MUSTER_QUERY] = (uintptr_t)on_query,   [MUSTER_FREE] = (uintptr_t)on_free,
        [MUSTER_CANCEL] = (uintptr_t)on_cancel, [MUSTER_READ] = (uintptr_t)on_read,
        [MUSTER_WRITE] = (uintptr_t)on_write,   [MUSTER_EXTENT] = (uintptr_t)on_extent,
    };
    return is_null_conversion((muster_function *)procedure) ? 0 : functions[role];
}

static struct closure *closure_for(struct muster_call *call, int i) {
    const struct muster_argument *a = call->plan->arguments;
    struct closure c = {.is = {.state = integer_at(call->given[i], a[i].detail), .kind = a[i].other}};
    c.is.narrow = a[i].detail;
    for (int j = 0; j < i; j++)
        if (a[j].passing == MUSTER_CALLBACK)
            c.is.procedures[a[j].detail] = (muster_function *)call->given[j];
    if (!c.is.procedures[MUSTER_FREE])
        return lasting(&c);
    c.is.variable = call->given[i];
    return call->owned[i] = memcpy(muster_allocate(sizeof c), &c, sizeof c);
}

void muster_callbacks_before(struct muster_call *call, int i) {
    const struct muster_argument a = call->plan->arguments[i];
    if (a.passing == MUSTER_CALLBACK) {
        call->words[i] = stand_in(a.detail, call->given[i]);
    } else if (a.passing == MUSTER_STATE) {
        call->words[i] = (uintptr_t)closure_for(call, i);
    } else if (a.passing == MUSTER_ATTRIBUTE_IN) {
        PMPIX_Fortran_box(integer_at(call->given[i], a.detail), &call->words[i]);
    } else { /* a result */
        call->cells[i] = 0;
        call->words[i] = (uintptr_t)&call->cells[i];
    }
}

void muster_callbacks_after(struct muster_call *call, int i, int code) {
    const struct muster_argument a = call->plan->arguments[i];
    const uintptr_t result = call->cells[i];
    if (code != MPI_SUCCESS) {
        if (a.passing == MUSTER_ATTRIBUTE_IN)
            PMPIX_Fortran_drop((void *)call->words[i]);
    } else if (a.passing == MUSTER_STATE) {
        call->owned[i] = NULL;                                                         /* on_free frees it */
    } else if (a.passing == MUSTER_ATTRIBUTE_OUT && *(MPI_Fint *)call->given[i + 1]) { /* between key and flag */
        MPI_Aint value = unbox((int)call->words[i - 1], (void *)result);
        memcpy(call->given[i], &value, a.detail ? sizeof(MPI_Fint) : sizeof value);
    } else if (a.passing == MUSTER_NEW_OP) {
        PMPIX_Fortran_op((MPI_Op)result);
        *(MPI_Fint *)call->given[i] = muster_to_int(MUSTER_OP, result);
    } else if (a.passing == MUSTER_NEW_HANDLER) {
        PMPIX_Fortran_errhandler((MPI_Errhandler)result);
        *(MPI_Fint *)call->given[i] = muster_to_int(MUSTER_ERRHANDLER, result);
    }
}
