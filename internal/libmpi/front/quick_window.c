/* The fast path's accesses and fences, on a window whose parts are all mapped. They need no lock. */
#include "quick.h"

static inline const struct muster_fact *window(MPI_Win win) {
    const struct muster_lanes *lanes = (const struct muster_lanes *)muster_shared.lanes;
    if (!lanes || !__atomic_load_n(&lanes->may_send, __ATOMIC_RELAXED))
        return NULL; /* the core has work, which a program that polls a window must not hold up */
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(win), MUSTER_WIN_FACT);
    return fact && __atomic_load_n(&fact->route, __ATOMIC_ACQUIRE) ? fact : NULL;
}

static inline struct muster_access *access_of(const struct muster_fact *w) { return (struct muster_access *)w->route; }

/* site is memory in a target. */
struct site {
    const struct muster_mapping *target;
    intptr_t at;
    void *memory; /* NULL if the access is the core's */
};

/* Window.find, for count items of a type without gaps. */
static inline struct site find(MPI_Win win, int rank, MPI_Aint displacement, int count,
                               const struct muster_fact *type) {
    const struct muster_fact *w = window(win);
    if (!w || !type || count <= 0 || (uint64_t)rank >= (uint64_t)w->size)
        return (struct site){0};
    const struct muster_mapping *t = &access_of(w)->targets[rank];
    bool open = __atomic_load_n(access_of(w)->fenced, __ATOMIC_ACQUIRE) ||
                __atomic_load_n(t->epoch, __ATOMIC_ACQUIRE) >= MUSTER_EPOCH_OPEN;
    int64_t size;
    if (!open || (uintptr_t)displacement > (uintptr_t)t->count || __builtin_mul_overflow(count, type->size, &size) ||
        size > t->size - displacement * t->unit)
        return (struct site){0};
    return (struct site){t, displacement * t->unit, (char *)t->memory + displacement * t->unit};
}

static inline bool move(void *dst, const void *src, int count, const struct muster_fact *type) {
    if (!real(dst) || !real(src))
        return false;
    memmove(dst, src, (size_t)(count * type->size));
    return true;
}

bool quick_Put(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
               MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win) {
    const struct muster_fact *type = plain(origin_datatype);
    return origin_count == target_count && origin_datatype == target_datatype &&
           move(find(win, target_rank, target_disp, target_count, type).memory, origin_addr, target_count, type);
}

bool quick_Get(void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
               int target_count, MPI_Datatype target_datatype, MPI_Win win) {
    const struct muster_fact *type = plain(origin_datatype);
    return origin_count == target_count && origin_datatype == target_datatype &&
           move(origin_addr, find(win, target_rank, target_disp, target_count, type).memory, target_count, type);
}

/* target.lockFree, for an aligned word. */
static inline bool lock_free(struct site s, const struct muster_fact *type) {
    return s.at < __atomic_load_n(s.target->to, __ATOMIC_ACQUIRE) &&
           s.at >= __atomic_load_n(s.target->from, __ATOMIC_ACQUIRE) &&
           !((uintptr_t)s.memory & (uintptr_t)(type->size - 1));
}

/* Window.TryFetch, for a sum of integers. */
bool quick_Fetch_and_op(const void *origin_addr, void *result_addr, MPI_Datatype datatype, int target_rank,
                        MPI_Aint target_disp, MPI_Op op, MPI_Win win) {
    const struct muster_fact *type = plain(datatype);
    struct site s = find(win, target_rank, target_disp, 1, type);
    if (!s.memory || op_of(op, type) != MUSTER_SUM || type->number == MUSTER_REAL || !real(origin_addr) ||
        !real(result_addr) || !lock_free(s, type))
        return false;
    union number x = number_at(origin_addr, type);
    if (type->size == sizeof x)
        x.bits = __atomic_fetch_add((uint64_t *)s.memory, x.bits, __ATOMIC_SEQ_CST);
    else
        x.bits = __atomic_fetch_add((uint32_t *)s.memory, (uint32_t)x.bits, __ATOMIC_SEQ_CST);
    copy_short(result_addr, &x, (size_t)type->size);
    return true;
}

/* Window.updateMapped, for one number, while every origin uses the latch and none has to wait for it. */
bool quick_Accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                      MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win) {
    const struct muster_fact *type = plain(origin_datatype);
    struct site s = find(win, target_rank, target_disp, 1, type);
    if (!s.memory || origin_count != 1 || target_count != 1 || origin_datatype != target_datatype || !op_of(op, type) ||
        !real(origin_addr))
        return false;
    struct muster_control_block *c = s.target->control;
    union number operand = number_at(origin_addr, type), x;
    if (__atomic_load_n(&c->lock_free, __ATOMIC_RELAXED) || __atomic_exchange_n(&c->latch.uint64, 1, __ATOMIC_SEQ_CST))
        return false;
    x = number_at(s.memory, type);
    bool done = !__atomic_load_n(&c->lock_free, __ATOMIC_SEQ_CST) && combine(op_of(op, type), type, &x, operand);
    if (done)
        copy_short(s.memory, &x, (size_t)type->size);
    __atomic_store_n(&c->latch.uint64, 0, __ATOMIC_SEQ_CST);
    if (done && __atomic_load_n(&c->latch.waiters, __ATOMIC_SEQ_CST)) /* any update in the core ends by waking them */
        PMPI_Fetch_and_op(NULL, &x, target_datatype, target_rank, target_disp, MPI_NO_OP, win);
    return done;
}

/* Every access to such a window is complete when it returns, so a flush only orders memory. */
bool quick_Win_flush(int rank, MPI_Win win) {
    const struct muster_fact *w = window(win);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return w && (uint64_t)rank < (uint64_t)w->size &&
           __atomic_load_n(access_of(w)->targets[rank].epoch, __ATOMIC_ACQUIRE) >= MUSTER_EPOCH_LOCKED;
}

/* Window.barrier, between two epochs of fences. The core goes on from a round that takes long, or has to wake a rank.
 */
bool quick_Win_fence(int assert, MPI_Win win) {
    const struct muster_fact *w = window(win);
    if (!w || assert & ~(MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE) ||
        !__atomic_load_n(access_of(w)->fenced, __ATOMIC_ACQUIRE))
        return false;
    struct muster_access *a = access_of(w);
    const int n = (int)w->size, rank = w->rank;
    for (int distance = 1; distance < n; distance *= 2) {
        const int to = rank + distance - (rank + distance < n ? 0 : n),
                  from = rank - distance + (rank < distance ? n : 0);
        const uint64_t step = __atomic_add_fetch(&a->targets[rank].control->step, 1, __ATOMIC_SEQ_CST);
        a->rounds++;
        if (__atomic_load_n(&a->targets[to].control->sleepers, __ATOMIC_SEQ_CST) ||
            !reaches(&a->targets[from].control->step, step))
            return false;
    }
    a->rounds = 0;
    return true;
}
