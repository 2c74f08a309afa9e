/* The fast path's puts, gets, flushes and fences. */
#include "window.h"

static inline bool move(void *dst, const void *src, size_t n) {
    if (!real(dst) || !real(src))
        return false;
    memmove(dst, src, n);
    return true;
}

bool quick_Put(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
               MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win) {
    const struct site s = find(win, target_rank, target_disp, target_count, plain(target_datatype));
    return origin_count == target_count && origin_datatype == target_datatype && move(s.memory, origin_addr, s.size);
}

bool quick_Get(void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
               int target_count, MPI_Datatype target_datatype, MPI_Win win) {
    const struct site s = find(win, target_rank, target_disp, target_count, plain(target_datatype));
    return origin_count == target_count && origin_datatype == target_datatype && move(origin_addr, s.memory, s.size);
}

/* Every access to such a window is complete when it returns, so a flush only orders memory. */
bool quick_Win_flush(int rank, MPI_Win win) {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return quick_Win_flush_local(rank, win);
}

bool quick_Win_flush_all(MPI_Win win) {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return quick_Win_flush_local_all(win);
}

bool quick_Win_flush_local(int rank, MPI_Win win) {
    const struct muster_fact *w = window(win);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return w && (uint64_t)rank < (uint64_t)w->size && locked(&access_of(w)->targets[rank]);
}

bool quick_Win_flush_local_all(MPI_Win win) {
    const struct muster_fact *w = window(win);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    for (int rank = 0; w && rank < w->size; rank++)
        if (locked(&access_of(w)->targets[rank]))
            return true;
    return false;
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
