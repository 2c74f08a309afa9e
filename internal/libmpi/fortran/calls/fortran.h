/* What the files of the Fortran bindings share. Package fortran explains the plans that they follow. */
#pragma once

#include "binding.h"
#include "mpi.h"

#include <stdbool.h>
#include <stddef.h>

/* The core's functions for these bindings. */
int PMPIX_Fortran_op(MPI_Op op);
int PMPIX_Fortran_errhandler(MPI_Errhandler errhandler);
int PMPIX_Fortran_box(MPI_Aint value, void *box);
int PMPIX_Fortran_drop(void *box);
int PMPIX_Fortran_unbox(int keyval, void *attribute, MPI_Aint *value);
int PMPIX_Fortran_watch(MPI_Request request, void *function, void *state);
int PMPIX_Fortran_section(const char *routine, MPI_Comm comm, MPI_Win win, MPI_File file);

/* The front takes this for the place of a call, unless it is NULL. */
extern _Thread_local __attribute__((tls_model("initial-exec"))) const void *muster_fortran_caller;

typedef void muster_function(void);

#pragma GCC visibility push(hidden)

/* MUSTER_IS says whether an address is that of a variable such as MPI_IN_PLACE, of any module. */
#define MUSTER_IS(name, address) muster_is_either(address, MUSTER_OLD_##name, MUSTER_F08_##name)
static inline bool muster_is_either(const void *address, const void *a, const void *b) {
    return address == a || address == b;
}

/* How an entry is called: as in mpif.h, as in mpi_f08, or that with a descriptor for each buffer. */
enum muster_style { MUSTER_OLD, MUSTER_F08, MUSTER_DESCRIBED };

/* The details of MUSTER_BUFFER, of MUSTER_PEER_TYPES and of MUSTER_CALLBACK. */
enum muster_use { MUSTER_FIRST, MUSTER_WHOLE, MUSTER_COPIED, MUSTER_SIZED, MUSTER_STAGED, MUSTER_TYPED };
enum { MUSTER_RECVTYPES, MUSTER_SENDTYPES, MUSTER_NEIGHBORS };
enum muster_role {
    MUSTER_COPY,
    MUSTER_DELETE,
    MUSTER_QUERY,
    MUSTER_FREE,
    MUSTER_CANCEL,
    MUSTER_READ,
    MUSTER_WRITE,
    MUSTER_EXTENT,
    MUSTER_ROLES
};

struct muster_plan {
    muster_function *function;
    const char *name;
    uint8_t count;
    bool finishes; /* some argument needs work after the call */
    struct muster_argument {
        uint8_t passing, detail, other; /* for a string, other is where its length is given */
    } arguments[MUSTER_MAX_ARGUMENTS];
};

/* A call in progress. */
struct muster_call {
    const struct muster_plan *plan;
    enum muster_style style;
    void *const *given;                    /* one for each of C's arguments, then ierror, then the strings' lengths */
    uintptr_t words[MUSTER_MAX_ARGUMENTS]; /* what C gets */
    uintptr_t cells[MUSTER_MAX_ARGUMENTS]; /* a word for each argument to point to, or to remember something in */
    void *owned[MUSTER_MAX_ARGUMENTS];     /* from the heap, for the arguments that need work after the call */
    uintptr_t spare[64];                   /* for the first array of handles, if that is short */
    bool spare_taken;
};

/* muster_run calls a routine's C function. */
void muster_run(const void *caller, const struct muster_plan *plan, enum muster_style style, void *const *given);
#define MUSTER_RUN(...) muster_run(__builtin_return_address(0), __VA_ARGS__)

/* muster_allocate ends the job if there is no memory. The bytes are zero. */
void *muster_allocate(size_t size);

/* muster_find returns the index of a call's first argument with some passing and detail, or -1. */
int muster_find(const struct muster_plan *plan, enum muster_passing passing, int detail);

/* muster_is_root is false where a collective call, such as MPI_Comm_spawn, ignores what only its root passes. */
bool muster_is_root(const struct muster_call *call);

/* Each file's part in an argument, before the call and after it. */
void muster_handles_before(struct muster_call *call, int i);
void muster_handles_after(struct muster_call *call, int i);
void muster_text_before(struct muster_call *call, int i);
void muster_text_after(struct muster_call *call, int i);
void muster_callbacks_before(struct muster_call *call, int i);
void muster_callbacks_after(struct muster_call *call, int i, int code);

/* The copies and datatypes that stand in for a call's array sections with gaps. */
struct muster_section;
struct muster_descriptor {
    char *base;
    ptrdiff_t offset;
    size_t element;
    int32_t version;
    int8_t rank, type;
    int16_t attribute;
    ptrdiff_t span; /* the unit of the strides, in bytes */
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[];
};
int muster_sections_before(struct muster_call *call, struct muster_section **sections);
void muster_sections_after(const struct muster_call *call, struct muster_section *sections, int code);

/* Open MPI's predefined objects of each kind, by their values in Fortran. */
extern const struct muster_objects {
    int count;
    const void *const *objects;
} muster_predefined[MUSTER_KINDS];

/* These two are the C interface's f2c and c2f, which would each cost a call into the core. */
static inline uintptr_t muster_from_int(enum muster_kind kind, MPI_Fint n) {
#ifdef MUSTER_ABI_MPICH
    if (kind != MUSTER_FILE)
        return (uint32_t)n;
#endif
    if ((uint32_t)n - MUSTER_FIRST_INT < 1U << MUSTER_INDEX_BITS)
        return ((uintptr_t)kind << MUSTER_INDEX_BITS) + (uintptr_t)(n - MUSTER_FIRST_INT);
#ifdef MUSTER_ABI_OPENMPI
    return n >= 0 && n < muster_predefined[kind].count ? (uintptr_t)muster_predefined[kind].objects[n] : 0;
#else
    return n >= 0 && n < MUSTER_FIRST_INT ? (uintptr_t)n : (uintptr_t)-1;
#endif
}

static inline MPI_Fint muster_to_int(enum muster_kind kind, uintptr_t handle) {
#ifdef MUSTER_ABI_MPICH
    if (kind != MUSTER_FILE)
        return (MPI_Fint)handle;
#endif
    if (handle >> MUSTER_INDEX_BITS == kind)
        return MUSTER_FIRST_INT + (MPI_Fint)(handle % (1U << MUSTER_INDEX_BITS));
#ifdef MUSTER_ABI_OPENMPI
    for (int n = 0; n < muster_predefined[kind].count; n++)
        if ((uintptr_t)muster_predefined[kind].objects[n] == handle)
            return n;
    return -1;
#else
    return (MPI_Fint)handle;
#endif
}

#pragma GCC visibility pop
