/* Carries out the steps of a collective's script. */
#include "lanes.h"
#include "tally.h"
#include "window.h"

/* compare_all takes the minima or maxima, or does nothing. */
static bool compare_all(const struct muster_script *script, const struct muster_step *step) {
    const struct muster_fact type = {.size = script->element.size, .number = script->number};
    uint8_t result[MUSTER_MAX_COMPARED];
    for (intptr_t at = 0; at < step->size; at += type.size) {
        union number x = number_at((char *)step->dst + at, &type);
        if (!combine(script->op, &type, &x, number_at((char *)step->src + at, &type)))
            return false;
        copy_short(result + at, &x, (size_t)type.size);
    }
    copy_short(step->dst, result, (size_t)step->size);
    return true;
}

static inline bool combine_all(const struct muster_script *script, const struct muster_step *step) {
    if (script->op != MUSTER_SUM)
        return compare_all(script, step);
    const struct muster_fact type = {.size = script->element.size, .number = script->number};
    muster_add((char *)step->dst, (const char *)step->src, (size_t)step->size, &type);
    return true;
}

/* Engine.advance, but that a receive holds up all later steps. */
enum arrival muster_run_script(struct muster_lanes *lanes, int looks) {
    struct muster_slot *s = &lanes->slots[lanes->running];
    struct muster_script *script = (struct muster_script *)s->script;
    const struct muster_route *route = (const struct muster_route *)script->route;
    struct message m = {script->plane, s->tag, script->element, script->signature, NULL, 0};
    for (; (uintptr_t)s->next < script->steps_len; s->next++) {
        const struct muster_step *step = &script->steps[s->next];
        m.size = (uint32_t)step->size;
        if (step->kind == MUSTER_STEP_SEND) {
            m.data = step->src;
            if (!may_send(lane_of(lanes, route, step->peer), packet_size(&m)))
                return FOR_GO;
            put(lanes, route, step->peer, &m);
            lanes->unmatched += script->counted;
        } else if (step->kind == MUSTER_STEP_RECV) {
            m.data = step->dst;
            const enum arrival found = receive_signed(lanes, route, step->peer, &m, looks);
            if (found != EAGER)
                return found;
            lanes->unmatched -= script->counted;
        } else if (step->kind == MUSTER_STEP_COPY) {
            copy_short(step->dst, step->src, m.size);
        } else if (!combine_all(script, step)) {
            return FOR_GO;
        }
    }
    s->state = MUSTER_SLOT_SENT;
    script->busy = false;
    lanes->running = MUSTER_NO_SLOT;
    return EAGER;
}

static inline uint32_t float_control(void) {
#ifdef __x86_64__
    return __builtin_ia32_stmxcsr();
#else
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return (uint32_t)control;
#endif
}

enum start muster_start_script(struct muster_lanes *lanes, struct muster_script *script, int i, int tag, bool waits) {
    const struct muster_route *route = (const struct muster_route *)script->route;
    if (!lanes->may_receive || *route->queued || lanes->running != MUSTER_NO_SLOT)
        return REFUSED;
    struct muster_slot *s = &lanes->slots[i];
    s->state = MUSTER_SLOT_RUNNING;
    s->next = 0;
    s->tag = tag;
    s->room = script->bytes;
    s->script = (uintptr_t)script;
    script->busy = true;
    lanes->running = i;
    /* A call that does not wait may leave a step that waits for a packet, since its coming wakes the core. */
    const enum arrival found = muster_run_script(lanes, waits ? LOOKS : 1);
    const bool stuck = found == FOR_GO || (found == NOTHING && waits);
    if (stuck && s->next == 0) {
        s->state = MUSTER_SLOT_FREE;
        script->busy = false;
        lanes->running = MUSTER_NO_SLOT;
        return REFUSED;
    }
    if (found != EAGER)
        s->float_control = float_control();
    for (const struct muster_gift *g = script->gifts; g < script->gifts + script->gifts_len; g++)
        muster_count(&muster_peer(g->process)->given, g->bytes);
    return stuck ? LEFT_TO_GO : UNDER_WAY;
}
