/* What the parts of the fast path share. A quick_ function returns whether it has done its call. If not, the core does
 * all of it, and reports any error. */
#pragma once

#include "front.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

enum { LOOKS = 4096 }; /* at shared memory, before the core waits instead; about two microseconds */

static inline const struct muster_fact *plain(MPI_Datatype type) {
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(type), MUSTER_TYPE_FACT);
    return fact && __atomic_load_n(&fact->plain, __ATOMIC_ACQUIRE) ? fact : NULL;
}

static inline bool real(const void *address) { return (intptr_t)address >= MUSTER_LEAST_ADDRESS; }

static inline void copy_short(void *dst, const void *src, size_t n) {
    if (n == 8)
        memcpy(dst, src, 8);
    else if (n == 4)
        memcpy(dst, src, 4);
    else if (n > 0)
        memcpy(dst, src, n);
}

/* reaches reports whether a counter gets to a value soon. */
static inline bool reaches(const uint64_t *counter, uint64_t value) {
    for (int looks = LOOKS; looks > 0; looks--)
        if (__atomic_load_n(counter, __ATOMIC_SEQ_CST) >= value)
            return true;
    return false;
}

/* op_of returns the core's name for an op that combine has for a type, or 0. */
static inline uint8_t op_of(MPI_Op op, const struct muster_fact *type) {
    if (!type || !type->number || (type->size < 4 && op != MPI_SUM))
        return 0;
    return op == MPI_SUM ? MUSTER_SUM : op == MPI_MAX ? MUSTER_MAX : op == MPI_MIN ? MUSTER_MIN : 0;
}

/* number holds a narrower one in its first bytes, and zeros in the rest. */
union number {
    uint64_t bits;
    double wide;
    float narrow;
};

static inline union number number_at(const void *address, const struct muster_fact *type) {
    union number x = {0};
    copy_short(&x, address, (size_t)type->size);
    return x;
}

/* combine sets a to a op b. It fails where the bits of the core's result might differ: for a NaN, and between zeros
 * of both signs. */
static inline bool combine(uint8_t op, const struct muster_fact *type, union number *a, union number b) {
    bool wide = type->size == sizeof b, less;
    if (type->number != MUSTER_REAL) {
        uint64_t sign = type->number != MUSTER_SIGNED ? 0 : wide ? 1ULL << 63 : 1ULL << 31;
        less = (a->bits ^ sign) < (b.bits ^ sign);
        if (op == MUSTER_SUM)
            a->bits = wide ? a->bits + b.bits : (uint32_t)(a->bits + b.bits);
    } else if (op == MUSTER_SUM) {
        return wide ? !isnan(a->wide += b.wide) : !isnan(a->narrow += b.narrow);
    } else {
        double x = wide ? a->wide : a->narrow, y = wide ? b.wide : b.narrow;
        if (isunordered(x, y) || (x == y && a->bits != b.bits))
            return false;
        less = x < y;
    }
    if (op != MUSTER_SUM && less == (op == MUSTER_MAX))
        *a = b;
    return true;
}
