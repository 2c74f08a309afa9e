/* The procedures that follow no plan. They are here because an alias must be in the same file as its function, and the
 * generated one gives each of them its names. */
#pragma once

#include "fortran.h"

#include <string.h>

#define MUSTER_EXPORT(function, name) extern __typeof__(function) name __attribute__((alias(#function)))

static double wtime(void) { return PMPI_Wtime(); }
static double wtick(void) { return PMPI_Wtick(); }
static MPI_Aint aint_add(const MPI_Aint *base, const MPI_Aint *disp) { return PMPI_Aint_add(*base, *disp); }
static MPI_Aint aint_diff(const MPI_Aint *a, const MPI_Aint *b) { return PMPI_Aint_diff(*a, *b); }
static void pcontrol(const MPI_Fint *level) { MPI_Pcontrol(*level); }

/* All that MPI_F_sync_reg has to do is to be a call that the program's compiler cannot see into. */
static void f_sync_reg(void) {}

static MPI_Fint equal(const MPI_Fint *a, const MPI_Fint *b) { return *a == *b; }
static MPI_Fint unequal(const MPI_Fint *a, const MPI_Fint *b) { return *a != *b; }

#ifdef MUSTER_ABI_MPICH
static void copy_status(const MPI_Status *from, MPI_Status *to, MPI_Fint *code) {
    *to = *from;
    if (code)
        *code = MPI_SUCCESS;
}
#endif

static void null_copy(void *from, void *key, void *state, const void *in, void *out, MPI_Fint *copied, MPI_Fint *code) {
    (void)from, (void)key, (void)state, (void)in, (void)out;
    *copied = 0;
    *code = MPI_SUCCESS;
}

static void dup(void *from, void *key, void *state, const MPI_Aint *in, MPI_Aint *out, MPI_Fint *copied,
                MPI_Fint *code) {
    null_copy(from, key, state, in, out, copied, code);
    *out = *in;
    *copied = 1;
}

static void old_dup(void *from, void *key, void *state, const MPI_Fint *in, MPI_Fint *out, MPI_Fint *copied,
                    MPI_Fint *code) {
    null_copy(from, key, state, in, out, copied, code);
    *out = *in;
    *copied = 1;
}

static void null_delete(void *from, void *key, void *value, void *state, MPI_Fint *code) {
    (void)from, (void)key, (void)value, (void)state;
    *code = MPI_SUCCESS;
}

/* Only its address has a meaning, so a call of it is an error. */
static void null_conversion(void *items, void *type, void *count, void *stored, void *position, void *state,
                            MPI_Fint *code) {
    (void)items, (void)type, (void)count, (void)stored, (void)position, (void)state;
    *code = MPI_ERR_CONVERSION;
}

#define MUSTER_SIZE_OF(name, bytes)                                          \
    static void name(const void *variable, MPI_Fint *size, MPI_Fint *code) { \
        (void)variable;                                                      \
        *size = bytes;                                                       \
        if (code)                                                            \
            *code = MPI_SUCCESS;                                             \
    }

/* What gfortran knows at run time of a derived type. */
struct muster_derived_type {
    int32_t hash;
    size_t size;
    const void *parent, *initial;
    void (*copy)(const void *from, void *to);
    const void *finalize, *deallocate;
};

#define MUSTER_DERIVED_TYPE(module, name, hash, bytes)                                           \
    char __##module##_MOD___def_init_##name[bytes];                                              \
    void __##module##_MOD___copy_##name(const void *from, void *to) { memcpy(to, from, bytes); } \
    struct muster_derived_type __##module##_MOD___vtab_##name = {                                \
        hash, bytes, NULL, __##module##_MOD___def_init_##name, __##module##_MOD___copy_##name, NULL, NULL};
