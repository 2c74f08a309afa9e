/* Recognises a collective call that has a script, and asks the core for one when a call keeps coming. */
#include "replay.h"
#include "lanes.h"
#include "tally.h"

enum { FIRST_ASKING = 4 }; /* and again whenever the misses have doubled, since the core may have no script to give */

enum { KEY_WORDS = sizeof(struct muster_habit){0}.words / sizeof(uintptr_t) };

struct call {
    uintptr_t key[KEY_WORDS], buffers[2];
    uint64_t hash;
    unsigned length;
};

/* take_buffer leaves in the key only that there is one. MPI_IN_PLACE and null stay as they are. */
static inline uintptr_t take_buffer(uintptr_t *word) {
    const uintptr_t at = *word;
    if (!real((void *)at))
        return 0;
    *word = MUSTER_LEAST_ADDRESS;
    return at;
}

static inline void read_call(struct call *c, const uintptr_t *words, struct muster_shape shape) {
    c->length = shape.comm + 1U; /* which is a collective's last argument, but for a request */
    for (unsigned i = 0; i < shape.comm; i++)
        c->key[i] = words[i];
    c->key[shape.comm] = shape.function; /* the script names the route */
    c->buffers[0] = shape.send < shape.comm ? take_buffer(&c->key[shape.send]) : 0;
    c->buffers[1] = shape.receive < shape.comm ? take_buffer(&c->key[shape.receive]) : 0;
    uint64_t hash = words[shape.comm];
    for (unsigned i = 0; i < c->length; i++)
        hash = hash * 33 + c->key[i];
    c->hash = hash * MUSTER_FACT_HASH;
}

static inline bool is_for(const struct muster_habit *h, const struct muster_route *route, const struct call *c) {
    if (h->script.route != (uintptr_t)route || h->asker)
        return false;
    for (unsigned i = c->length; i-- > 0;)
        if (h->words[i] != c->key[i])
            return false;
    for (const struct muster_array *a = h->arrays; a < h->arrays + h->arrays_len; a++)
        if (memcmp((void *)a->at, a->held, a->held_len) != 0)
            return false;
    return true;
}

/* asks counts a call that has no script. One that is in use sets the count back, and so keeps its place. */
static bool asks(struct muster_habit *h, const struct muster_route *route, const struct call *c) {
    h->misses = h->rival == c->hash ? h->misses + 1 : 1;
    h->rival = c->hash;
    if (h->misses < FIRST_ASKING || h->misses & (h->misses - 1) || h->script.busy)
        return false;
    memset(h->words, 0, sizeof h->words);
    memcpy(h->words, c->key, c->length * sizeof *c->key);
    h->asker = (uintptr_t)route;
    for (int i = 0; i < 2; i++)
        h->buffers[i] = (struct muster_span){.at = c->buffers[i]};
    return true;
}

static inline void *moved(void *address, const struct muster_span from[2], const struct muster_span to[2]) {
    for (int i = 0; i < 2; i++)
        if (from[i].lo <= (uintptr_t)address && (uintptr_t)address < from[i].hi)
            return (char *)address + (to[i].at - from[i].at);
    return address;
}

/* move_steps turns a script to a call's buffers, unless those overlap. */
static bool move_steps(struct muster_habit *h, const struct call *c) {
    struct muster_span to[2];
    for (int i = 0; i < 2; i++) {
        const uintptr_t by = c->buffers[i] - h->buffers[i].at;
        to[i] = (struct muster_span){c->buffers[i], h->buffers[i].lo + by, h->buffers[i].hi + by};
    }
    if (to[0].lo < to[0].hi && to[1].lo < to[1].hi && to[0].lo < to[1].hi && to[1].lo < to[0].hi)
        return false;
    for (struct muster_step *step = h->script.steps; step < h->script.steps + h->script.steps_len; step++) {
        step->dst = moved(step->dst, h->buffers, to);
        step->src = moved(step->src, h->buffers, to);
    }
    memcpy(h->buffers, to, sizeof to);
    return true;
}

/* replay returns the script if it has done the call. */
static inline const struct muster_script *replay(struct muster_lanes *lanes, const struct muster_route *route,
                                                 uintptr_t *words, struct muster_shape shape, MPI_Request *request) {
    struct call c;
    read_call(&c, words, shape);
    const unsigned place = (unsigned)(c.hash >> 32) % MUSTER_NUM_HABITS;
    struct muster_habit *h = &lanes->habits[place];
    if (!is_for(h, route, &c)) {
        words[shape.note] = asks(h, route, &c) ? ~(uintptr_t)place : 0;
        return NULL;
    }
    h->misses = 0;
    const int i = free_slot(lanes);
    if (i == MUSTER_NO_SLOT || h->script.busy || (!request && !is_ours(route)) ||
        ((c.buffers[0] != h->buffers[0].at || c.buffers[1] != h->buffers[1].at) && !move_steps(h, &c)))
        return NULL;
    const uint64_t number = request ? *h->script.started + 1 : *route->order.number + 1;
    const enum start outcome = muster_start_script(lanes, &h->script, i, (int)(number & INT32_MAX), !request);
    if (outcome == REFUSED)
        return NULL;
    if (request)
        ++*h->script.started;
    else
        count_call(route);
    if (!request && outcome != LEFT_TO_GO) {
        lanes->slots[i].state = MUSTER_SLOT_FREE;
        return &h->script;
    }
    own(lanes, i, words[shape.comm], false);
    if (outcome == LEFT_TO_GO) {
        words[shape.note] = 1 + (uintptr_t)i;
        return NULL;
    }
    *request = handle_of(i);
    return &h->script;
}

bool muster_replay(uintptr_t *words, struct muster_shape shape, const void *caller) {
    const bool starts = shape.note > shape.comm + 1;
    MPI_Request *request = starts ? (MPI_Request *)words[shape.note - 1] : NULL;
    const struct muster_route *route = route_of((MPI_Comm)words[shape.comm]);
    if (!route || (starts && !real(request)))
        return false;
    const bool timed = __builtin_expect(muster_shared.books != 0, false) && muster_begin(shape.function, caller);
    struct muster_lanes *lanes = lock_lanes();
    if (!lanes)
        return false;
    const struct muster_script *script = replay(lanes, route, words, shape, request);
    const int64_t bytes = script ? script->bytes : 0;
    unlock_lanes(lanes, true);
    if (script && timed)
        muster_end(bytes);
    return script;
}
