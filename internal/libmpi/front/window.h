/* How the fast path finds its way in a window whose parts are all mapped. That needs no lock. */
#pragma once

#include "quick.h"

static inline const struct muster_fact *window(MPI_Win win) {
    const struct muster_lanes *lanes = (const struct muster_lanes *)muster_shared.lanes;
    if (!lanes || !__atomic_load_n(&lanes->may_send, __ATOMIC_RELAXED))
        return NULL; /* the core has work, which a program that polls a window must not hold up */
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(win), MUSTER_WIN_FACT);
    return fact && __atomic_load_n(&fact->route, __ATOMIC_ACQUIRE) ? fact : NULL;
}

static inline struct muster_access *access_of(const struct muster_fact *w) { return (struct muster_access *)w->route; }

static inline bool locked(const struct muster_mapping *t) {
    return __atomic_load_n(t->epoch, __ATOMIC_ACQUIRE) >= MUSTER_EPOCH_LOCKED;
}

/* site is memory in a target. */
struct site {
    const struct muster_mapping *target;
    intptr_t at;
    void *memory; /* NULL if the access is the core's */
    size_t size;
};

/* Window.find, for count items of a type without gaps. */
static inline struct site find(MPI_Win win, int rank, MPI_Aint displacement, int count,
                               const struct muster_fact *type) {
    const struct muster_fact *w = window(win);
    if (!w || !type || count < 0 || (uint64_t)rank >= (uint64_t)w->size)
        return (struct site){0};
    const struct muster_mapping *t = &access_of(w)->targets[rank];
    bool open = __atomic_load_n(access_of(w)->fenced, __ATOMIC_ACQUIRE) ||
                __atomic_load_n(t->epoch, __ATOMIC_ACQUIRE) >= MUSTER_EPOCH_OPEN;
    int64_t size;
    if (!open || (uintptr_t)displacement > (uintptr_t)t->count || __builtin_mul_overflow(count, type->size, &size) ||
        size > t->size - displacement * t->unit)
        return (struct site){0};
    return (struct site){t, displacement * t->unit, (char *)t->memory + displacement * t->unit, (size_t)size};
}

/* muster_add adds n bytes of numbers to as many others. Neither need be aligned. */
__attribute__((visibility("hidden"))) void muster_add(char *dst, const char *src, size_t n,
                                                      const struct muster_fact *type);
