/* Short messages through the rings that the core has lent. These functions are twins of the Go ones that they name,
 * and are called with the lock held. Each does nothing, and returns false, unless all is as usual. */
#pragma once

#include "front.h"

#include <string.h>
#include <unistd.h>

/* lock_lanes returns the lanes, or NULL if the fast path is off or another thread has them. */
static inline struct muster_lanes *lock_lanes(void) {
    struct muster_lanes *lanes = (struct muster_lanes *)__atomic_load_n(&muster_shared.lanes, __ATOMIC_ACQUIRE);
    if (!lanes || __atomic_exchange_n(&lanes->lock, 1, __ATOMIC_ACQUIRE))
        return NULL;
    lanes->active = true;
    return lanes;
}

static inline bool unlock_lanes(struct muster_lanes *lanes, bool result) {
    __atomic_store_n(&lanes->lock, 0, __ATOMIC_RELEASE);
    return result;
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
    if (!r || *lane->credit < eager_cost(n))
        return false;
    uint32_t next;
    place(r, cell_at(r, r->cell_pos), n, &next);
    if (fits(r, next))
        return true;
    r->cell_seen = __atomic_load_n(&r->shared->cells, __ATOMIC_ACQUIRE);
    r->byte_seen = __atomic_load_n(&r->shared->bytes, __ATOMIC_ACQUIRE);
    return fits(r, next);
}

static inline void copy_short(void *dst, const void *src, size_t n) {
    if (n == 8)
        memcpy(dst, src, 8);
    else if (n > 0)
        memcpy(dst, src, n);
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

enum { SIGNATURE_SIZE = 2 * sizeof(uint64_t) };

static inline uint32_t packet_size(const struct message *m) { return m->size + (m->signature ? SIGNATURE_SIZE : 0); }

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
    __builtin_prefetch(cell_at(r, r->cell_pos + MUSTER_PREFETCH_AHEAD), 1);
    *lane->credit -= eager_cost(n);
    lanes->sent++;
    wake(&lane->out);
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

/* The rest of ring.take, and repay. */
static inline void take(struct muster_lanes *lanes, const struct muster_lane *lane, const struct packet *p) {
    struct muster_ring *r = lane->in.ring;
    *lane->owed += eager_cost(p->size);
    lanes->received++;
    r->cell_pos++;
    if (p->next != r->byte_pos) {
        r->byte_pos = p->next;
        __atomic_store_n(&r->shared->bytes, p->next, __ATOMIC_RELEASE);
    } else if (r->cell_pos & (r->cells_len / 4 - 1)) {
        return;
    }
    __atomic_store_n(&r->shared->cells, r->cell_pos, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&r->shared->refused, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&r->shared->refused, 0, __ATOMIC_SEQ_CST))
        wake(&lane->in);
}
