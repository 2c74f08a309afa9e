/* The fast path: short sends, and the receives, tests and waits that meet them, between ranks of one host. */
#include "lanes.h"
#include "tally.h"

#include <stddef.h>

enum { TESTS_IN_VAIN = 8 }; /* for each that the core gets, so that all else moves too */

static inline bool send_message(struct muster_lanes *lanes, const struct muster_route *route, int dest,
                                const struct message *m) {
    if (!lanes->may_send || !may_send(lane_of(lanes, route, dest), m->size))
        return false;
    put(lanes, route, dest, m);
    if (__builtin_expect(muster_shared.books != 0, false))
        muster_sent(route->peers[dest], m->size);
    return true;
}

static inline bool send_now(struct muster_lanes *lanes, const void *buf, int count, MPI_Datatype type, int dest,
                            int tag, const struct muster_route *route) {
    struct message m = {.tag = tag};
    return tag >= 0 && describe(&m, buf, count, type, MUSTER_LANE_EAGER) && send_message(lanes, route, dest, &m);
}

static inline bool issue(struct muster_lanes *lanes, int i, MPI_Comm comm, MPI_Request *request) {
    lanes->slots[i].script = 0;
    own(lanes, i, MUSTER_WORD(comm), false);
    *request = handle_of(i);
    return true;
}

bool quick_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    const struct muster_route *route = route_of(comm);
    struct muster_lanes *lanes = route ? lock_lanes() : NULL;
    return lanes && unlock_lanes(lanes, send_now(lanes, buf, count, datatype, dest, tag, route));
}

bool quick_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                 MPI_Request *request) {
    const struct muster_route *route = route_of(comm);
    struct muster_lanes *lanes = route && request ? lock_lanes() : NULL;
    if (!lanes)
        return false;
    int i = free_slot(lanes);
    if (i == MUSTER_NO_SLOT || !send_now(lanes, buf, count, datatype, dest, tag, route))
        return unlock_lanes(lanes, false);
    lanes->slots[i].state = MUSTER_SLOT_SENT;
    return unlock_lanes(lanes, issue(lanes, i, comm, request));
}

/* post_message returns the slot of a new receive, or MUSTER_NO_SLOT. None of the core's can match ahead of it, since
 * that has none, and takes these over before it does anything else. */
static inline int post_message(struct muster_lanes *lanes, const struct muster_route *route, int source,
                               const struct message *m) {
    const struct muster_lane *lane = lane_of(lanes, route, source);
    if (!lanes->may_receive || *route->queued || !lane || !lane->in.ring)
        return MUSTER_NO_SLOT;
    int i = free_slot(lanes);
    if (i == MUSTER_NO_SLOT)
        return i;
    struct muster_slot *s = &lanes->slots[i];
    s->state = MUSTER_SLOT_POSTED;
    s->next = MUSTER_NO_SLOT;
    s->source = source;
    s->tag = m->tag;
    s->element = m->element;
    s->room = m->size;
    s->buffer = m->size ? (uintptr_t)m->data : 0;
    s->route = (uintptr_t)route;
    *(lanes->last == MUSTER_NO_SLOT ? &lanes->first : &lanes->slots[lanes->last].next) = i;
    lanes->last = i;
    return i;
}

static inline int post(struct muster_lanes *lanes, void *buf, int count, MPI_Datatype type, int source, int tag,
                       const struct muster_route *route) {
    struct message m = {.tag = tag < 0 ? MUSTER_ANY : tag};
    if ((tag < 0 && tag != MPI_ANY_TAG) || !describe(&m, buf, count, type, INT32_MAX))
        return MUSTER_NO_SLOT;
    return post_message(lanes, route, source, &m);
}

/* unlink_after takes the receive after another out of the list. */
static inline void unlink_after(struct muster_lanes *lanes, int before) {
    int32_t *link = before == MUSTER_NO_SLOT ? &lanes->first : &lanes->slots[before].next;
    *link = lanes->slots[*link].next;
    if (*link == MUSTER_NO_SLOT)
        lanes->last = before;
}

/* deliver is quickAccept, for the first receive that a packet matches. */
static inline bool deliver(struct muster_lanes *lanes, const struct packet *p) {
    const struct muster_key *key = &p->header->key;
    for (int before = MUSTER_NO_SLOT, i = lanes->first; i != MUSTER_NO_SLOT; before = i, i = lanes->slots[i].next) {
        struct muster_slot *s = &lanes->slots[i];
        if (((const struct muster_route *)s->route)->id != key->context || s->source != key->source ||
            (s->tag != key->tag && s->tag != MUSTER_ANY))
            continue;
        if (p->size > s->room || (p->size > 0 && memcmp(&s->element, &p->header->element, sizeof s->element) != 0))
            return false;
        copy_short((void *)s->buffer, p->payload, p->size);
        s->state = MUSTER_SLOT_RECEIVED;
        s->tag = key->tag;
        s->size = p->size;
        unlink_after(lanes, before);
        return true;
    }
    return false;
}

/* complete takes packets from a request's peer until that is complete, and then returns EAGER. */
static inline enum arrival complete(struct muster_lanes *lanes, const struct muster_slot *s, int looks) {
    if (s->state == MUSTER_SLOT_RUNNING)
        return muster_run_script(lanes, looks);
    while (s->state == MUSTER_SLOT_POSTED) {
        const struct muster_lane *lane = lane_of(lanes, (const struct muster_route *)s->route, s->source);
        struct packet p;
        enum arrival found = await(lanes, lane, looks, &p);
        if (found != EAGER || !deliver(lanes, &p))
            return found == NOTHING ? NOTHING : FOR_GO;
        take(lanes, lane, &p);
    }
    return s->state == MUSTER_SLOT_TAKEN ? FOR_GO : EAGER;
}

/* finish fills in the status of a request that is complete, and frees its slot. */
static inline bool finish(struct muster_slot *s, MPI_Status *status) {
    if (status != MPI_STATUS_IGNORE) {
        bool received = s->state == MUSTER_SLOT_RECEIVED;
        uint64_t hidden = received ? 2 * (uint64_t)s->size : 0;
        status->MPI_SOURCE = received ? s->source : MPI_ANY_SOURCE;
        status->MPI_TAG = received ? s->tag : MPI_ANY_TAG;
        memcpy((char *)status + MUSTER_STATUS_HIDDEN, &hidden, sizeof hidden);
    }
    s->state = MUSTER_SLOT_FREE;
    return true;
}

static bool usable(const MPI_Status *status) { return status == MPI_STATUS_IGNORE || real(status); }

/* unpost takes back the latest receive, and returns false. */
static inline bool unpost(struct muster_lanes *lanes, int i) {
    int before = MUSTER_NO_SLOT;
    for (int j = lanes->first; j != i; j = lanes->slots[j].next)
        before = j;
    unlink_after(lanes, before);
    lanes->slots[i].state = MUSTER_SLOT_FREE;
    return false;
}

static inline bool receive_now(struct muster_lanes *lanes, int i, MPI_Status *status) {
    return complete(lanes, &lanes->slots[i], LOOKS) == EAGER ? finish(&lanes->slots[i], status) : unpost(lanes, i);
}

bool quick_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    const struct muster_route *route = route_of(comm);
    struct muster_lanes *lanes = route && usable(status) ? lock_lanes() : NULL;
    if (!lanes)
        return false;
    int i = post(lanes, buf, count, datatype, source, tag, route);
    return unlock_lanes(lanes, i != MUSTER_NO_SLOT && receive_now(lanes, i, status));
}

bool quick_Sendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf,
                    int recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Status *status,
                    uintptr_t *note) {
    const struct muster_route *route = route_of(comm);
    struct muster_lanes *lanes = route && usable(status) ? lock_lanes() : NULL;
    if (!lanes)
        return false;
    int i = post(lanes, recvbuf, recvcount, recvtype, source, recvtag, route);
    if (i == MUSTER_NO_SLOT)
        return unlock_lanes(lanes, false);
    *note = send_now(lanes, sendbuf, sendcount, sendtype, dest, sendtag, route);
    return unlock_lanes(lanes, *note ? receive_now(lanes, i, status) : unpost(lanes, i));
}

bool quick_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                 MPI_Request *request) {
    const struct muster_route *route = route_of(comm);
    struct muster_lanes *lanes = route && request ? lock_lanes() : NULL;
    if (!lanes)
        return false;
    int i = post(lanes, buf, count, datatype, source, tag, route);
    return unlock_lanes(lanes, i != MUSTER_NO_SLOT && issue(lanes, i, comm, request));
}

/* standing_of returns NULL unless a request is a persistent one that the core has lent. */
static inline struct muster_standing *standing_of(const struct muster_lanes *lanes, MPI_Request request) {
    struct muster_standing *s = lanes->standing[MUSTER_WORD(request) % MUSTER_NUM_STANDING];
    return s && s->handle == MUSTER_WORD(request) ? s : NULL;
}

static inline enum start start(struct muster_lanes *lanes, MPI_Request request) {
    struct muster_standing *s = standing_of(lanes, request);
    if (!s || s->slot != MUSTER_NO_SLOT || !__atomic_load_n(&s->idle, __ATOMIC_ACQUIRE))
        return REFUSED;
    const struct muster_route *route = (const struct muster_route *)s->route;
    const struct message m = {
        .tag = s->tag, .element = s->element, .data = (void *)s->buffer, .size = (uint32_t)s->size};
    enum start outcome = UNDER_WAY;
    int i = free_slot(lanes);
    if (i == MUSTER_NO_SLOT || s->size > INT32_MAX || __atomic_load_n(route->revoked, __ATOMIC_RELAXED))
        return REFUSED;
    if (s->script)
        outcome = muster_start_script(lanes, s->script, i, s->script->tag, false);
    else if (s->receives)
        outcome = post_message(lanes, route, s->peer, &m) == i ? UNDER_WAY : REFUSED;
    else if (m.size <= MUSTER_LANE_EAGER && send_message(lanes, route, s->peer, &m))
        lanes->slots[i].state = MUSTER_SLOT_SENT;
    else
        outcome = REFUSED;
    if (outcome != REFUSED)
        own(lanes, s->slot = i, s->handle, true);
    return outcome;
}

bool quick_Startall(int count, MPI_Request array_of_requests[], uintptr_t *note) {
    struct muster_lanes *lanes = count > 0 && real(array_of_requests) ? lock_lanes() : NULL;
    if (!lanes)
        return false;
    enum start outcome = UNDER_WAY;
    for (int i = 0; i < count && outcome == UNDER_WAY; i++) {
        outcome = start(lanes, array_of_requests[i]);
        *note += outcome != REFUSED;
    }
    return unlock_lanes(lanes, outcome == UNDER_WAY);
}

bool quick_Start(MPI_Request *request, uintptr_t *note) { return quick_Startall(1, request, note); }

/* slot_of returns MUSTER_NO_SLOT for a request that is the core's. */
static inline int slot_of(const struct muster_lanes *lanes, MPI_Request request) {
    uintptr_t i = MUSTER_WORD(request) - muster_shared.first_request;
    if (i < MUSTER_NUM_SLOTS)
        return lanes->owned[i / 64] >> i % 64 & 1 && !lanes->slots[i].stands ? (int)i : MUSTER_NO_SLOT;
    const struct muster_standing *s = standing_of(lanes, request);
    return s ? s->slot : MUSTER_NO_SLOT;
}

/* wait_all completes all of some requests, or none. */
static inline enum arrival wait_all(struct muster_lanes *lanes, int count, MPI_Request *requests, MPI_Status *statuses,
                                    int looks) {
    for (int i = 0; i < count; i++) {
        if (requests[i] == MPI_REQUEST_NULL && statuses == MPI_STATUSES_IGNORE)
            continue;
        int slot = slot_of(lanes, requests[i]);
        enum arrival found = slot == MUSTER_NO_SLOT ? FOR_GO : complete(lanes, &lanes->slots[slot], looks);
        if (found != EAGER)
            return found;
    }
    for (int i = 0; i < count; i++) {
        int slot = slot_of(lanes, requests[i]);
        if (slot != MUSTER_NO_SLOT) { /* unless the program has listed it twice */
            finish(&lanes->slots[slot], statuses == MPI_STATUSES_IGNORE ? statuses : statuses + i);
            flip_owned(lanes, slot);
        }
        struct muster_standing *standing = standing_of(lanes, requests[i]);
        if (standing)
            standing->slot = MUSTER_NO_SLOT;
        else
            requests[i] = MPI_REQUEST_NULL;
    }
    return EAGER;
}

static inline bool wait_for(int count, MPI_Request *requests, MPI_Status *statuses) {
    struct muster_lanes *lanes = count > 0 && requests && usable(statuses) ? lock_lanes() : NULL;
    /* The core takes long to adopt many requests. Meanwhile the peer would give up too, and so on for ever. */
    const int looks = LOOKS * (1 + (count < MUSTER_NUM_SLOTS ? count : MUSTER_NUM_SLOTS) / 8);
    return lanes && unlock_lanes(lanes, wait_all(lanes, count, requests, statuses, looks) == EAGER);
}

static inline bool mark_successes(int count, MPI_Status *statuses) {
    for (int i = 0; statuses != MPI_STATUSES_IGNORE && i < count; i++)
        statuses[i].MPI_ERROR = MPI_SUCCESS;
    return true;
}

bool quick_Waitall(int count, MPI_Request array_of_requests[], MPI_Status *array_of_statuses) {
    return wait_for(count, array_of_requests, array_of_statuses) && mark_successes(count, array_of_statuses);
}

bool quick_Wait(MPI_Request *request, MPI_Status *status) { return wait_for(1, request, status); }

/* all_ours reports whether some requests are the fast path's or null, and not all null. */
static inline bool all_ours(const struct muster_lanes *lanes, int count, const MPI_Request *requests) {
    bool any = false;
    for (int i = 0; i < count; i++) {
        if (requests[i] != MPI_REQUEST_NULL && slot_of(lanes, requests[i]) == MUSTER_NO_SLOT)
            return false;
        any |= requests[i] != MPI_REQUEST_NULL;
    }
    return any;
}

static inline bool wait_any(struct muster_lanes *lanes, int count, MPI_Request *requests, int *index,
                            MPI_Status *status) {
    int looks = lanes->oversubscribed ? 0 : LOOKS, turns = 0;
    do {
        for (int i = 0; i < count; i++) {
            if (requests[i] == MPI_REQUEST_NULL)
                continue;
            enum arrival found = wait_all(lanes, 1, requests + i, status, 1);
            if (found == EAGER)
                *index = i;
            if (found != NOTHING)
                return found == EAGER;
        }
    } while ((looks -= 1 + count / 8) > 0 || muster_yield(lanes, &turns));
    return false;
}

bool quick_Waitany(int count, MPI_Request array_of_requests[], int *indx, MPI_Status *status) {
    struct muster_lanes *lanes = real(array_of_requests) && indx && usable(status) ? lock_lanes() : NULL;
    return lanes && unlock_lanes(lanes, all_ours(lanes, count, array_of_requests) &&
                                            wait_any(lanes, count, array_of_requests, indx, status));
}

static inline bool test_all(int count, MPI_Request *requests, int *flag, MPI_Status *statuses) {
    static unsigned in_vain;
    struct muster_lanes *lanes = real(requests) && flag && usable(statuses) ? lock_lanes() : NULL;
    if (!lanes)
        return false;
    enum arrival found = all_ours(lanes, count, requests) ? wait_all(lanes, count, requests, statuses, 1) : FOR_GO;
    *flag = found == EAGER;
    return unlock_lanes(lanes, *flag || (found == NOTHING && !lanes->oversubscribed && ++in_vain % TESTS_IN_VAIN));
}

bool quick_Test(MPI_Request *request, int *flag, MPI_Status *status) { return test_all(1, request, flag, status); }

bool quick_Testall(int count, MPI_Request array_of_requests[], int *flag, MPI_Status *array_of_statuses) {
    return test_all(count, array_of_requests, flag, array_of_statuses) &&
           (!*flag || mark_successes(count, array_of_statuses));
}
