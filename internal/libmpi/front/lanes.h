/* Short messages through the rings that the core has lent. These functions are twins of the Go ones that they name,
 * and are called with the lock held. Each does nothing, and returns false, unless all is as usual. */
#pragma once

#include "quick.h"

#include <unistd.h>

/* lock_lanes returns the lanes, or NULL if the fast path is off or another thread has them. */
static inline struct muster_lanes *lock_lanes(void) {
    struct muster_lanes *lanes = (struct muster_lanes *)__atomic_load_n(&muster_shared.lanes, __ATOMIC_ACQUIRE);
    if (!lanes || __atomic_exchange_n(lanes->lock, 1, __ATOMIC_ACQUIRE))
        return NULL;
    lanes->active = true;
    return lanes;
}

static inline bool unlock_lanes(struct muster_lanes *lanes, bool result) {
    __atomic_store_n(lanes->lock, 0, __ATOMIC_RELEASE);
    return result;
}

/* muster_yield is crowd.yield. It returns false once the core should wait instead. */
bool muster_yield(struct muster_lanes *lanes, int *turns);

static inline struct muster_route *route_of(MPI_Comm comm) {
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(comm), MUSTER_COMM_FACT);
    struct muster_route *route = fact ? (struct muster_route *)__atomic_load_n(&fact->route, __ATOMIC_ACQUIRE) : NULL;
    return route && !__atomic_load_n(route->revoked, __ATOMIC_RELAXED) ? route : NULL;
}

/* lane_of returns NULL for a rank that is none, or is another job's. */
static inline struct muster_lane *lane_of(struct muster_lanes *lanes, const struct muster_route *route, int rank) {
    if ((uintptr_t)rank >= route->peers_len || (uintptr_t)route->peers[rank] >= lanes->peers_len)
        return NULL;
    return &lanes->peers[route->peers[rank]];
}

/* eagerCost. */
static inline intptr_t eager_cost(uint32_t n) {
    uint32_t room = n <= MUSTER_LANE_MIN_ROOM ? MUSTER_LANE_MIN_ROOM : 1U << (32 - __builtin_clz(n - 1));
    return MUSTER_LANE_MESSAGE_COST + (intptr_t)room;
}

/* peer.wake. */
static inline void wake(const struct muster_end *end) {
    if (__atomic_load_n(end->armed, __ATOMIC_SEQ_CST) && __atomic_exchange_n(end->armed, 0, __ATOMIC_SEQ_CST)) {
        ssize_t written = write((int)end->bell, "", 1); /* if the pipe is full, the peer will wake anyway */
        (void)written;
    }
}

static inline struct muster_cell *cell_at(const struct muster_ring *r, uint32_t position) {
    return &r->cells[position & (r->cells_len - 1)];
}

/* ring.place. */
static inline uint8_t *place(const struct muster_ring *r, struct muster_cell *c, uint32_t n, uint32_t *next) {
    uint32_t size = (uint32_t)r->data_len, at = r->byte_pos & (size - 1), line = sizeof *c;
    *next = r->byte_pos;
    if (n <= sizeof c->payload)
        return c->payload;
    if (at + n > size) {
        *next += size - at;
        at = 0;
    }
    *next += (n + line - 1) & ~(line - 1);
    return r->data + at;
}

static inline bool fits(const struct muster_ring *r, uint32_t next) {
    return r->cell_pos - r->cell_seen < r->cells_len && next - r->byte_seen <= r->data_len;
}

/* may_send reports whether a lane has credit and room for a packet. */
static inline bool may_send(const struct muster_lane *lane, uint32_t n) {
    struct muster_ring *r = lane ? lane->out.ring : NULL;
    if (!r || n > r->data_len || *lane->credit < eager_cost(n))
        return false;
    uint32_t next;
    place(r, cell_at(r, r->cell_pos), n, &next);
    if (fits(r, next))
        return true;
    uint64_t done = __atomic_load_n(&r->shared->done, __ATOMIC_ACQUIRE);
    r->cell_seen = (uint32_t)done;
    r->byte_seen = (uint32_t)(done >> 32);
    return fits(r, next);
}

/* message is the data of a packet. A collective's begins with a signature. */
struct message {
    uint32_t plane;
    int tag;
    struct muster_element element;
    const uint64_t *signature;
    void *data;
    uint32_t size;
};

/* describe fills in a message's data, unless that is wrong, has gaps, or is longer than a limit. */
static inline bool describe(struct message *m, const void *buf, int count, MPI_Datatype type, int64_t limit) {
    const struct muster_fact *t = plain(type);
    if (!t || count < 0 || count * t->size > limit || (count > 0 && !real(buf)))
        return false;
    m->element = (struct muster_element){t->element[0], t->element[1]};
    m->data = (void *)buf;
    m->size = (uint32_t)(count * t->size);
    return true;
}

enum { SIGNATURE_SIZE = 2 * sizeof(uint64_t) };

static inline uint32_t packet_size(const struct message *m) { return m->size + (m->signature ? SIGNATURE_SIZE : 0); }

static inline void prefetch_for_write(const void *line) {
#ifdef __x86_64__ /* where the built-in would fetch for reading, unless the build were for a chosen processor */
    __asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
    __builtin_prefetch(line, 1);
#endif
}

/* quickSend and ring.put, after may_send. */
static inline void put(struct muster_lanes *lanes, const struct muster_route *route, int to, const struct message *m) {
    const struct muster_lane *lane = &lanes->peers[route->peers[to]];
    struct muster_ring *r = lane->out.ring;
    struct muster_cell *c = cell_at(r, r->cell_pos++);
    uint32_t n = packet_size(m), next;
    uint8_t *room = place(r, c, n, &next);
    r->byte_pos = next;
    if (m->signature)
        memcpy(room, m->signature, SIGNATURE_SIZE);
    copy_short(room + n - m->size, m->data, m->size);
    c->header.kind = MUSTER_LANE_KIND;
    c->header.key = (struct muster_key){(route->ids_len ? route->ids[to] : route->id) + m->plane, route->rank, m->tag};
    c->header.element = m->element;
    __atomic_store_n(&c->flag, r->cell_pos << 16 | n, __ATOMIC_SEQ_CST);
    if (r->pending && !(__atomic_load_n(r->pending, __ATOMIC_SEQ_CST) & r->bit))
        __atomic_fetch_or(r->pending, r->bit, __ATOMIC_SEQ_CST);
    prefetch_for_write(cell_at(r, r->cell_pos + MUSTER_PREFETCH_AHEAD));
    *lane->credit -= eager_cost(n);
    lanes->sent++;
    wake(&lane->out);
    if (n > sizeof c->payload && n <= MUSTER_PREFETCH_MOST)
        for (uint32_t ahead = 0; ahead < n; ahead += sizeof *c)
            prefetch_for_write(r->data + ((next + ahead) & (r->data_len - 1)));
}

/* packet is the first in a ring. */
struct packet {
    const struct muster_header *header;
    const uint8_t *payload;
    uint32_t size, next;
};

enum arrival { NOTHING, EAGER, FOR_GO };

/* peek is ring.ready, some times over. */
static inline enum arrival peek(const struct muster_lane *lane, int looks, struct packet *p) {
    const struct muster_ring *r = lane ? lane->in.ring : NULL;
    if (!r)
        return FOR_GO;
    struct muster_cell *c = cell_at(r, r->cell_pos);
    uint32_t flag;
    while ((flag = __atomic_load_n(&c->flag, __ATOMIC_ACQUIRE)) >> 16 != (uint16_t)(r->cell_pos + 1))
        if (--looks <= 0)
            return NOTHING;
    p->header = &c->header;
    p->size = flag & 0xffff;
    p->payload = place(r, c, p->size, &p->next);
    return c->header.kind == MUSTER_LANE_KIND && *lane->owed + eager_cost(p->size) < lane->owed_limit ? EAGER : FOR_GO;
}

/* await is peek for a call that may wait, unless looks is 1. */
static inline enum arrival await(struct muster_lanes *lanes, const struct muster_lane *lane, int looks,
                                 struct packet *p) {
    for (int turns = 0;;) {
        enum arrival found = peek(lane, lanes->oversubscribed ? 1 : looks, p);
        if (found != NOTHING || looks == 1 || !muster_yield(lanes, &turns))
            return found;
    }
}

/* The rest of ring.take, and repay. */
static inline void take(struct muster_lanes *lanes, const struct muster_lane *lane, const struct packet *p) {
    struct muster_ring *r = lane->in.ring;
    *lane->owed += eager_cost(p->size);
    lanes->received++;
    r->cell_pos++;
    bool due = (p->next ^ r->byte_pos) >= r->batch;
    r->byte_pos = p->next;
    if (!due && r->cell_pos & (r->cells_len / 4 - 1))
        return;
    __atomic_store_n(&r->shared->done, (uint64_t)r->byte_pos << 32 | r->cell_pos, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&r->shared->refused, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&r->shared->refused, 0, __ATOMIC_SEQ_CST))
        wake(&lane->in);
}

/* free_slot returns the index of a slot that is not in use, or MUSTER_NO_SLOT. */
static inline int free_slot(struct muster_lanes *lanes) {
    for (int word = 0; word < MUSTER_NUM_SLOTS / 64; word++)
        for (uint64_t others = ~lanes->owned[word]; others; others &= others - 1) {
            int i = 64 * word + __builtin_ctzll(others);
            if (__atomic_load_n(&lanes->slots[i].state, __ATOMIC_ACQUIRE) == MUSTER_SLOT_FREE)
                return i;
        }
    return MUSTER_NO_SLOT;
}

static inline void flip_owned(struct muster_lanes *lanes, int i) {
    __atomic_store_n(&lanes->owned[i / 64], lanes->owned[i / 64] ^ 1ULL << i % 64, __ATOMIC_RELAXED);
}

/* own keeps a slot for a request. Its owner is a communicator, or a persistent request. */
static inline void own(struct muster_lanes *lanes, int i, uintptr_t owner, bool stands) {
    lanes->slots[i].owner = owner;
    lanes->slots[i].stands = stands;
    flip_owned(lanes, i);
}

static inline MPI_Request handle_of(int slot) { return (MPI_Request)(muster_shared.first_request + (uintptr_t)slot); }

/* Runner.beginQuick. */
static inline bool is_ours(const struct muster_route *route) {
    return route->order.until && *route->order.calls + 1 < route->order.until && !*route->queued;
}

static inline bool count_call(const struct muster_route *route) {
    ++*route->order.number;
    ++*route->order.calls;
    return true;
}

/* Context.expect. */
static inline enum arrival receive_signed(struct muster_lanes *lanes, const struct muster_route *route, int from,
                                          const struct message *m, int looks) {
    const struct muster_lane *lane = lane_of(lanes, route, from);
    const struct muster_key key = {route->id + m->plane, from, m->tag};
    struct packet p;
    enum arrival found = await(lanes, lane, looks, &p);
    if (found != EAGER)
        return found;
    if (p.size != packet_size(m) || memcmp(&p.header->key, &key, sizeof key) != 0 ||
        memcmp(p.payload, m->signature, SIGNATURE_SIZE) != 0 ||
        memcmp(&p.header->element, &m->element, sizeof m->element) != 0)
        return FOR_GO;
    copy_short(m->data, p.payload + SIGNATURE_SIZE, m->size);
    take(lanes, lane, &p);
    return EAGER;
}

#pragma GCC visibility push(hidden)

/* muster_run_script takes the running collective as far as it can. It returns EAGER once that is complete. */
enum arrival muster_run_script(struct muster_lanes *lanes, int looks);

enum start {
    REFUSED,   /* nothing has been done */
    UNDER_WAY, /* or complete, as it always is for a call that waits */
    LEFT_TO_GO /* the core must be entered, and then goes on with it */
};

/* muster_start_script starts a collective in a free slot. */
enum start muster_start_script(struct muster_lanes *lanes, struct muster_script *script, int i, int tag, bool waits);

#pragma GCC visibility pop
