/* Array sections with gaps, such as a(1, :). MPI sees one as if its elements lay side by side. A buffer's use says how:
 *
 *   FIRST   only its first address matters
 *   WHOLE   MPI keeps the memory, so gaps are an error
 *   COPIED  a blocking call works on a copy
 *   SIZED   the same, and the count and datatype that follow the buffer must fit in it
 *   STAGED  a request works on a copy, and the core tells us when it starts, completes and is freed
 *   TYPED   a datatype replaces the count and datatype that follow the buffer; if none can, it is STAGED
 */
#include "fortran.h"

#include <stdlib.h>
#include <string.h>

#ifdef MUSTER_SECTIONS

enum { MAX_RANK = 15 };

struct muster_section {
    char *base;
    size_t run, element, size; /* the bytes without a gap, of an element, and of all */
    int rank;                  /* of the array of runs */
    struct dimension {
        ptrdiff_t count, stride;
    } dimensions[MAX_RANK + 1];

    MPI_Datatype type;
    char *copy, *known; /* known is what the copy held when it was last like the section */
    bool written, staged;
    struct muster_section *next;
};

/* measure reports whether an array has gaps, and only then describes it. */
static bool measure(const struct muster_descriptor *d, struct muster_section *s) {
    s->base = d->base;
    s->run = s->element = s->size = d->element;
    s->rank = 0;
    for (int k = 0; k < d->rank; k++) {
        struct dimension next = {d->dimensions[k].upper - d->dimensions[k].lower + 1,
                                 d->dimensions[k].stride * (d->span ? d->span : (ptrdiff_t)d->element)};
        if (next.count <= 0) /* it is empty, or of assumed size */
            return false;
        s->size *= (size_t)next.count;
        if (s->rank == 0 && next.stride == (ptrdiff_t)s->run)
            s->run = s->size;
        else if (next.count > 1)
            s->dimensions[s->rank++] = next;
    }
    return s->rank > 0 && s->size > 0;
}

static inline void move(char *to, const char *from, size_t size) {
    if (size == 8) /* a constant size needs no call */
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, size);
}

/* A copy is put back only where it has changed, since a request or a thread may use what the call does not. */
static void put_back_changes(const struct muster_section *s, char *run, size_t at) {
    for (size_t j = 0; j < s->run; j += s->element)
        if (memcmp(s->known + at + j, s->copy + at + j, s->element) != 0)
            move(run + j, s->copy + at + j, s->element);
}

/* transfer fills the copy from the section, or the section from the copy. */
static void transfer(const struct muster_section *s, bool back) {
    ptrdiff_t index[MAX_RANK] = {0};
    char *run = s->base;
    for (size_t at = 0; at < s->size; at += s->run) {
        if (!back)
            move(s->copy + at, run, s->run);
        else
            put_back_changes(s, run, at);
        for (int k = 0; k < s->rank; k++) {
            run += s->dimensions[k].stride;
            if (++index[k] < s->dimensions[k].count)
                break;
            run -= index[k] * s->dimensions[k].stride;
            index[k] = 0;
        }
    }
    if (s->known)
        memcpy(s->known, s->copy, s->size);
}

static void release(struct muster_section *s) {
    if (s->type != MPI_DATATYPE_NULL)
        PMPI_Type_free(&s->type);
    free(s->copy);
    free(s->known);
    free(s);
}

static void on_event(struct muster_section *s, enum muster_event event) {
    if (event == MUSTER_FREEING)
        release(s);
    else if (event == MUSTER_STARTING || s->written)
        transfer(s, event == MUSTER_COMPLETING);
}

/* describe makes the datatype of a section's first items, if no item would straddle a gap or lie beyond the end. */
static bool describe(struct muster_section *s, MPI_Count count, MPI_Datatype item) {
    MPI_Count lower, extent = 0, first, span;
    if (PMPI_Type_get_extent_c(item, &lower, &extent) != MPI_SUCCESS || extent <= 0 || s->run % (size_t)extent != 0 ||
        PMPI_Type_get_true_extent_c(item, &first, &span) != MPI_SUCCESS || first < 0 || first + span > extent ||
        count > (MPI_Count)s->size / extent)
        return false;
    /* Each level is a row of the one below it. The items are some whole rows of each level, from the top down. */
    struct dimension levels[MAX_RANK + 1] = {{(ptrdiff_t)s->run / extent, extent}};
    memcpy(levels + 1, s->dimensions, (size_t)s->rank * sizeof *levels);
    MPI_Datatype rows[MAX_RANK + 1] = {item}, parts[MAX_RANK + 1];
    MPI_Count items[MAX_RANK + 1] = {1}, ones[MAX_RANK + 1], places[MAX_RANK + 1], place = 0;
    for (int k = 0; k < s->rank; k++) {
        PMPI_Type_create_hvector_c(levels[k].count, 1, levels[k].stride, rows[k], &rows[k + 1]);
        items[k + 1] = items[k] * levels[k].count;
    }
    int n = 0;
    for (int k = s->rank; k >= 0; k--) {
        MPI_Count whole = count / items[k];
        if (whole > 0) {
            PMPI_Type_create_hvector_c(whole, 1, levels[k].stride, rows[k], &parts[n]);
            ones[n] = 1;
            places[n++] = place;
        }
        place += whole * levels[k].stride;
        count -= whole * items[k];
    }
    PMPI_Type_create_struct_c(n, ones, places, parts, &s->type);
    PMPI_Type_commit(&s->type);
    for (int k = 0; k < n; k++)
        PMPI_Type_free(&parts[k]);
    for (int k = 1; k <= s->rank; k++)
        PMPI_Type_free(&rows[k]);
    return true;
}

static bool overflows(const struct muster_section *s, MPI_Count count, MPI_Datatype item) {
    MPI_Count lower, extent, first, span;
    return count > 0 && item != MPI_DATATYPE_NULL && PMPI_Type_get_extent_c(item, &lower, &extent) == MPI_SUCCESS &&
           PMPI_Type_get_true_extent_c(item, &first, &span) == MPI_SUCCESS && span > 0 &&
           (first < 0 || first + span > (MPI_Count)s->size ||
            (extent > 0 && count - 1 > ((MPI_Count)s->size - first - span) / extent));
}

/* request_of returns the index of the request that a call makes, or -1. It is the last argument. */
static int request_of(const struct muster_plan *plan) {
    const struct muster_argument last = plan->arguments[plan->count - 1];
    return last.detail == MUSTER_REQUEST ? plan->count - 1 : -1;
}

static uintptr_t handle_in(const struct muster_call *call, enum muster_kind kind) {
    int i = muster_find(call->plan, MUSTER_HANDLE, (int)kind);
    return i < 0 ? 0 : call->words[i];
}

/* stand_in changes a call's words for a section, and reports whether it could. */
static bool stand_in(struct muster_call *call, int i, struct muster_section *s) {
    const struct muster_argument a = call->plan->arguments[i];
    uintptr_t *words = &call->words[i];
    if (a.detail == MUSTER_TYPED) {
        if ((MPI_Count)words[1] <= 0 || (MPI_Datatype)words[2] == MPI_DATATYPE_NULL)
            return true; /* the buffer is not used */
        if (describe(s, (MPI_Count)words[1], (MPI_Datatype)words[2])) {
            words[1] = 1;
            words[2] = (uintptr_t)s->type;
            return true;
        }
    }
    if ((a.detail == MUSTER_TYPED || a.detail == MUSTER_SIZED) &&
        overflows(s, (MPI_Count)words[1], (MPI_Datatype)words[2]))
        return false;
    s->written = a.other;
    s->staged = a.detail != MUSTER_COPIED && a.detail != MUSTER_SIZED;
    if (a.detail == MUSTER_WHOLE || (s->staged && request_of(call->plan) < 0))
        return false;
    s->copy = muster_allocate(s->size);
    s->known = s->written ? muster_allocate(s->size) : NULL;
    transfer(s, false);
    words[0] = (uintptr_t)s->copy;
    return true;
}

int muster_sections_before(struct muster_call *call, struct muster_section **sections) {
    for (int i = 0; i < call->plan->count; i++) {
        const struct muster_argument a = call->plan->arguments[i];
        struct muster_section found;
        if (a.passing != MUSTER_BUFFER || a.detail == MUSTER_FIRST || !measure(call->given[i], &found))
            continue;
        found.type = MPI_DATATYPE_NULL;
        found.copy = found.known = NULL;
        found.written = found.staged = false;
        found.next = *sections;
        *sections = memcpy(muster_allocate(sizeof found), &found, sizeof found);
        if (!stand_in(call, i, *sections))
            return PMPIX_Fortran_section(call->plan->name, (MPI_Comm)handle_in(call, MUSTER_COMM),
                                         (MPI_Win)handle_in(call, MUSTER_WIN), (MPI_File)handle_in(call, MUSTER_FILE));
    }
    return MPI_SUCCESS;
}

void muster_sections_after(const struct muster_call *call, struct muster_section *sections, int code) {
    for (struct muster_section *s = sections, *next; s; s = next) {
        next = s->next;
        if (s->copy && s->staged && code == MPI_SUCCESS) {
            MPI_Fint request = *(MPI_Fint *)call->given[request_of(call->plan)];
            PMPIX_Fortran_watch((MPI_Request)muster_from_int(MUSTER_REQUEST, request), (void *)on_event, s);
            continue;
        }
        if (s->copy && s->written && !s->staged)
            transfer(s, true);
        release(s);
    }
}

#endif
