/* The fast path's short collectives, on a communicator within one host. */
#include "lanes.h"
#include "window.h"

/* Runner.QuickBcast, with the tree that the core has worked out. */
static inline bool broadcast(struct muster_lanes *lanes, const struct muster_route *route, struct message *m) {
    const struct muster_broadcast *b = &route->broadcast;
    m->plane = b->plane;
    m->tag = (int)((*route->order.number + 1) & INT32_MAX);
    if (!lanes->may_receive || !is_ours(route))
        return false;
    for (int i = 0; i < b->num_children; i++)
        if (!may_send(lane_of(lanes, route, b->children[i]), packet_size(m)))
            return false;
    if (b->parent >= 0) {
        if (receive_signed(lanes, route, b->parent, m, LOOKS) != EAGER)
            return false;
        lanes->unmatched--;
    }
    for (int i = 0; i < b->num_children; i++)
        put(lanes, route, b->children[i], m);
    lanes->unmatched += b->num_children;
    return count_call(route);
}

bool quick_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
    const struct muster_route *route = route_of(comm);
    struct message m;
    if (!route || !route->broadcast.limit || route->broadcast.root != root ||
        !describe(&m, buffer, count, datatype, route->broadcast.limit))
        return false;
    const uint64_t signature[] = {m.size, route->broadcast.signature};
    m.signature = signature;
    struct muster_lanes *lanes = lock_lanes();
    return lanes && unlock_lanes(lanes, broadcast(lanes, route, &m));
}

/* entry_of returns a rank's entry for the next step in the area. */
static inline struct muster_entry *entry_of(const struct muster_area *area, uintptr_t rank) {
    return &((struct muster_area_slot *)area->slots)[rank].entries[(*area->step + 1) % 2];
}

static inline bool agree(const struct muster_signature *s, const struct muster_signature *t) {
    return s->length == t->length && s->element.id == t->element.id && s->element.size == t->element.size &&
           s->number == t->number && s->root == t->root && s->kind == t->kind && s->op == t->op;
}

/* area.wait. */
static inline bool posts(struct muster_lanes *lanes, const struct muster_entry *theirs, uint64_t stamp, int *turns) {
    if (!lanes->oversubscribed)
        return reaches(&theirs->stamp, stamp);
    while (__atomic_load_n(&theirs->stamp, __ATOMIC_SEQ_CST) < stamp)
        if (!muster_yield(lanes, turns))
            return false;
    return true;
}

/* area.meet. Until end_step the core can take the same step again, which changes nothing that a peer may be reading.
 * So it is left to wait for long, to wake others, and to deal with a rank that disagrees. */
static inline bool meet(struct muster_lanes *lanes, struct muster_route *route, struct muster_signature s,
                        const void *payload) {
    struct muster_area *area = &route->area;
    if (!lanes->may_send || !area->slots || !is_ours(route))
        return false;
    const uint64_t stamp = 2 * (*area->step + 1);
    struct muster_entry *mine = entry_of(area, (uintptr_t)route->rank);
    s.number = *route->order.number + 1;
    area->posted = *area->step + 1;
    copy_short(mine->brief, payload, (size_t)s.length);
    mine->signature = s;
    __atomic_store_n(&mine->stamp, stamp, __ATOMIC_SEQ_CST);
    int turns = 0;
    for (uintptr_t i = 0; i < route->peers_len; i++) {
        const struct muster_entry *theirs = entry_of(area, i);
        if (theirs != mine &&
            (!posts(lanes, theirs, stamp, &turns) || !agree(&s, &theirs->signature) ||
             __atomic_load_n(&((struct muster_area_slot *)area->slots)[i].sleepers, __ATOMIC_SEQ_CST)))
            return false;
    }
    return true;
}

static inline bool end_step(struct muster_route *route) {
    ++*route->area.step;
    return count_call(route);
}

bool quick_Barrier(MPI_Comm comm) {
    struct muster_route *route = route_of(comm);
    struct muster_lanes *lanes = route ? lock_lanes() : NULL;
    const struct muster_signature s = {.kind = MUSTER_BARRIER};
    return lanes && unlock_lanes(lanes, meet(lanes, route, s, NULL) && end_step(route));
}

/* fold combines the numbers at an offset in n ranks' payloads, bracketed as by the core's fold and half. */
// NOLINTNEXTLINE(misc-no-recursion): it goes six deep
static bool fold(const struct muster_area *area, unsigned first, unsigned n, int64_t offset, uint8_t op,
                 const struct muster_fact *type, union number *result) {
    if (n == 1) {
        *result = number_at(entry_of(area, first)->brief + offset, type);
        return true;
    }
    unsigned power = 1U << (31 - __builtin_clz(n)), half = n - power / 2 < power ? n - power / 2 : power;
    union number upper;
    return fold(area, first, half, offset, op, type, result) &&
           fold(area, first + half, n - half, offset, op, type, &upper) && combine(op, type, result, upper);
}

enum { SHORT = sizeof(struct muster_entry){0}.brief };

/* operand returns where a short reduction's is, or NULL if the call is not one. */
static inline const void *operand(const void *sendbuf, const void *recvbuf, int count, const struct muster_fact *type) {
    if (count <= 0 || count * type->size > SHORT || !real(recvbuf))
        return NULL;
    if (sendbuf == MPI_IN_PLACE)
        return recvbuf;
    const uintptr_t src = (uintptr_t)sendbuf, dst = (uintptr_t)recvbuf;
    return real(sendbuf) && (src < dst ? dst - src : src - dst) >= (uintptr_t)(count * type->size) ? sendbuf : NULL;
}

bool quick_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
    struct muster_route *route = route_of(comm);
    if (!route || !route->order.until)
        return false;
    const struct muster_fact *type = plain(datatype);
    uint8_t result[SHORT], how = op_of(op, type);
    const void *src = how ? operand(sendbuf, recvbuf, count, type) : NULL;
    struct muster_lanes *lanes = src ? lock_lanes() : NULL;
    if (!lanes)
        return false;
    const struct muster_signature s = {.length = count * type->size,
                                       .element = {type->element[0], type->element[1]},
                                       .kind = MUSTER_ALLREDUCE,
                                       .op = how};
    bool done = meet(lanes, route, s, src);
    if (done && count > 1 && how == MUSTER_SUM && type->number != MUSTER_REAL) { /* the order makes no difference */
        memset(result, 0, sizeof result);
        for (uintptr_t i = 0; i < route->peers_len; i++)
            muster_add((char *)result, (const char *)entry_of(&route->area, i)->brief, (size_t)s.length, type);
    } else {
        for (int64_t at = 0; done && at < s.length; at += type->size) {
            union number x = {0};
            done = fold(&route->area, 0, (unsigned)route->peers_len, at, how, type, &x);
            copy_short(result + at, &x, (size_t)type->size);
        }
    }
    if (done)
        copy_short(recvbuf, result, (size_t)s.length);
    return unlock_lanes(lanes, done && end_step(route));
}
