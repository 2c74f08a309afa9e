/* What the files of a front share. A front is the library that a program links with: it has one binary
 * interface's names and types, and hands each call to the Go core. */
#pragma once

#include "link.h"

/* The Fortran bindings keep their caller's return address here, for as long as they are in a call. */
extern _Thread_local __attribute__((tls_model("initial-exec"))) const void *muster_fortran_caller;

#pragma GCC visibility push(hidden)

/* A handle as the core sees it. */
#ifdef MUSTER_ABI_MPICH
#define MUSTER_WORD(handle) ((uintptr_t)(uint32_t)(handle))
#else
#define MUSTER_WORD(handle) ((uintptr_t)(handle))
#endif

/* The predefined callbacks of attributes, for the interfaces in which they are functions. */
#define MUSTER_DUP_FN(name)                                                                 \
    int name(uintptr_t from, int key, void *state, void *value, void **copy, int *copied) { \
        (void)from, (void)key, (void)state;                                                 \
        *copy = value;                                                                      \
        *copied = 1;                                                                        \
        return MPI_SUCCESS;                                                                 \
    }
#define MUSTER_NULL_COPY_FN(name)                                                           \
    int name(uintptr_t from, int key, void *state, void *value, void **copy, int *copied) { \
        (void)from, (void)key, (void)state, (void)value, (void)copy;                        \
        *copied = 0;                                                                        \
        return MPI_SUCCESS;                                                                 \
    }

extern struct muster_shared muster_shared;

/* muster_call runs a function in the core, and any callbacks that it asks for. */
intptr_t muster_call(int function, const uintptr_t *words, const void *caller);

/* muster_caller turns the return address of a function of the front into a word for the program's own call. */
uintptr_t muster_caller(const void *return_address);

/* muster_fact returns what the core has published about a handle, or NULL. */
static inline const struct muster_fact *muster_fact(uintptr_t handle, int kind) {
    unsigned index = (unsigned)(handle * MUSTER_FACT_HASH >> 32) % MUSTER_NUM_FACTS;
    const struct muster_fact *fact = &muster_shared.facts[index];
    if (__atomic_load_n(&fact->handle, __ATOMIC_ACQUIRE) != handle) {
        fact = &muster_shared.facts[index ^ 1];
        if (__atomic_load_n(&fact->handle, __ATOMIC_ACQUIRE) != handle)
            return 0;
    }
    return fact->kind == kind ? fact : 0;
}

#pragma GCC visibility pop
