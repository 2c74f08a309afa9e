/* The fast path's accumulates, fetches and swaps, on the predefined numbers. The core has the other types and ops. */
#include "window.h"

enum { LONGEST = 128 << 10 }; /* as pieceSize, which bounds how long the latch is held */

/* update is rma's. */
struct update {
    enum { OTHER, ADD, MIN_OR_MAX, REPLACE, READ, SWAP } does;
    uint8_t op; /* for combine */
    const struct muster_fact *type;
    const void *operand, *expected;
    void *old; /* gets the earlier contents, unless it is NULL */
};

static inline struct update update_by(MPI_Op op, const struct muster_fact *type, const void *operand, void *old) {
    struct update u = {OTHER, op_of(op, type), type, operand, NULL, old};
    if (!type || !type->number)
        return u;
    if (op == MPI_NO_OP)
        u.does = old ? READ : OTHER;
    else if (real(operand))
        u.does = op == MPI_SUM ? ADD : op == MPI_REPLACE ? REPLACE : u.op ? MIN_OR_MAX : OTHER;
    return u;
}

/* load and store are for one number of any size. */
static inline union number load(const void *address, const struct muster_fact *type) {
    if (type->size >= 4)
        return number_at(address, type);
    const uint8_t *bytes = address;
    return (union number){type->size == 1 ? bytes[0] : bytes[0] | (uint64_t)bytes[1] << 8};
}

static inline void store(void *address, union number x, const struct muster_fact *type) {
    if (type->size == 1)
        *(uint8_t *)address = (uint8_t)x.bits;
    else
        copy_short(address, &x, (size_t)type->size);
}

static inline bool overlap(const void *a, const void *b, size_t n) {
    return (uintptr_t)a - (uintptr_t)b < n || (uintptr_t)b - (uintptr_t)a < n;
}

/* apply_to_one makes a number what an update makes of it. It fails where combine does. */
static inline bool apply_to_one(const struct update *u, union number *x) {
    if (u->does == READ || (u->does == SWAP && x->bits != load(u->expected, u->type).bits))
        return true;
    const union number operand = load(u->operand, u->type);
    if (u->does == ADD && u->type->number != MUSTER_REAL)
        x->bits += operand.bits;
    else if (u->does == ADD || u->does == MIN_OR_MAX)
        return combine(u->op, u->type, x, operand);
    else
        *x = operand;
    return true;
}

/* update.apply. */
static inline bool apply(const struct update *u, struct site s) {
    if (s.size == (size_t)u->type->size) {
        const union number old = load(s.memory, u->type);
        union number x = old;
        if (!apply_to_one(u, &x))
            return false;
        if (x.bits != old.bits)
            store(s.memory, x, u->type);
        if (u->old)
            store(u->old, old, u->type);
        return true;
    }
    if (u->does == MIN_OR_MAX || (u->old && overlap(u->old, u->operand, s.size)))
        return false;
    if (u->old)
        memmove(u->old, s.memory, s.size);
    if (u->does == ADD)
        muster_add(s.memory, u->operand, s.size, u->type);
    else if (u->does == REPLACE)
        memmove(s.memory, u->operand, s.size);
    return true;
}

/* Window.updateWord. */
static inline bool update_word(const struct update *u, void *word) {
    const bool wide = u->type->size == 8;
    union number old, x;
    if (u->does == ADD && u->type->number != MUSTER_REAL) {
        x = load(u->operand, u->type);
        old.bits = wide ? __atomic_fetch_add((uint64_t *)word, x.bits, __ATOMIC_SEQ_CST)
                        : __atomic_fetch_add((uint32_t *)word, (uint32_t)x.bits, __ATOMIC_SEQ_CST);
    } else {
        do {
            x.bits = old.bits = wide ? __atomic_load_n((uint64_t *)word, __ATOMIC_SEQ_CST)
                                     : __atomic_load_n((uint32_t *)word, __ATOMIC_SEQ_CST);
            if (!apply_to_one(u, &x))
                return false;
        } while (x.bits != old.bits &&
                 !(wide ? __sync_bool_compare_and_swap((uint64_t *)word, old.bits, x.bits)
                        : __sync_bool_compare_and_swap((uint32_t *)word, (uint32_t)old.bits, (uint32_t)x.bits)));
    }
    if (u->old)
        store(u->old, old, u->type);
    return true;
}

/* target.lockFree. */
static inline bool lock_free(struct site s) {
    return s.at < __atomic_load_n(s.target->to, __ATOMIC_ACQUIRE) &&
           s.at >= __atomic_load_n(s.target->from, __ATOMIC_ACQUIRE);
}

/* target.contested. */
static inline bool contested(struct site s) {
    const struct muster_control_block *c = s.target->control;
    return __atomic_load_n(&c->lock_free, __ATOMIC_SEQ_CST) && s.at < c->hot.hi && c->hot.lo < s.at + (intptr_t)s.size;
}

/* Window.updatePiece, unless that would wait for the latch. */
static inline __attribute__((always_inline)) bool update(const struct update *u, int count, int rank,
                                                         MPI_Aint displacement, MPI_Win win) {
    const struct site s = u->does == OTHER ? (struct site){0} : find(win, rank, displacement, count, u->type);
    if (!s.memory || s.size > LONGEST)
        return false;
    if (count == 0)
        return true;
    if (count == 1 && s.size >= 4 && !((uintptr_t)s.memory & (s.size - 1))) {
        if (lock_free(s))
            return update_word(u, s.memory);
        if (u->old && locked(s.target))
            return false; /* it may be a counter that all ranks use, so the core registers for it */
    }
    struct muster_gate *latch = &s.target->control->latch;
    if (__atomic_exchange_n(&latch->uint64, 1, __ATOMIC_SEQ_CST))
        return false;
    const bool done = !contested(s) && apply(u, s);
    __atomic_store_n(&latch->uint64, 0, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&latch->waiters, __ATOMIC_SEQ_CST)) { /* the core wakes them, after any update of bytes */
        char byte;
        PMPI_Fetch_and_op(NULL, &byte, MPI_BYTE, rank, displacement, MPI_NO_OP, win);
    }
    return done;
}

bool quick_Accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                      MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win) {
    const struct update u = update_by(op, plain(target_datatype), origin_addr, NULL);
    return origin_count == target_count && origin_datatype == target_datatype &&
           update(&u, target_count, target_rank, target_disp, win);
}

bool quick_Get_accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, void *result_addr,
                          int result_count, MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
                          int target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win) {
    const struct update u = update_by(op, plain(target_datatype), origin_addr, result_addr);
    return (u.does == READ || (origin_count == target_count && origin_datatype == target_datatype)) &&
           result_count == target_count && result_datatype == target_datatype && real(result_addr) &&
           update(&u, target_count, target_rank, target_disp, win);
}

bool quick_Fetch_and_op(const void *origin_addr, void *result_addr, MPI_Datatype datatype, int target_rank,
                        MPI_Aint target_disp, MPI_Op op, MPI_Win win) {
    const struct update u = update_by(op, plain(datatype), origin_addr, result_addr);
    return real(result_addr) && update(&u, 1, target_rank, target_disp, win);
}

bool quick_Compare_and_swap(const void *origin_addr, const void *compare_addr, void *result_addr, MPI_Datatype datatype,
                            int target_rank, MPI_Aint target_disp, MPI_Win win) {
    const struct update u = {SWAP, 0, plain(datatype), origin_addr, compare_addr, result_addr};
    return u.type && u.type->number && u.type->number != MUSTER_REAL && real(origin_addr) && real(compare_addr) &&
           real(result_addr) && update(&u, 1, target_rank, target_disp, win);
}
