/* Follows a routine's plan: turns Fortran's arguments into C's, calls the function, and turns the results back.
 * A logical needs nothing, since gfortran's are 1 and 0. */
#include "fortran.h"

#include <stdio.h>
#include <stdlib.h>

/* C learns from these what Fortran passes to ignore a status. */
__attribute__((constructor)) static void publish_ignored_statuses(void) {
    MPI_F_STATUS_IGNORE = (MPI_Fint *)MUSTER_OLD_STATUS_IGNORE;
    MPI_F_STATUSES_IGNORE = (MPI_Fint *)MUSTER_OLD_STATUSES_IGNORE;
    MPI_F08_STATUS_IGNORE = (MPI_F08_status *)MUSTER_F08_STATUS_IGNORE;
    MPI_F08_STATUSES_IGNORE = (MPI_F08_status *)MUSTER_F08_STATUSES_IGNORE;
}

void *muster_allocate(size_t size) {
    void *memory = calloc(1, size ? size : 1);
    if (!memory) {
        (void)fprintf(stderr, "mpi: no memory for a copy of %zu bytes of a Fortran argument\n", size);
        PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
        abort();
    }
    return memory;
}

int muster_find(const struct muster_plan *plan, enum muster_passing passing, int detail) {
    for (int i = 0; i < plan->count; i++)
        if (plan->arguments[i].passing == passing && plan->arguments[i].detail == detail)
            return i;
    return -1;
}

bool muster_is_root(const struct muster_call *call) {
    if (muster_find(call->plan, MUSTER_ERRCODES, 0) < 0)
        return true;
    int comm = muster_find(call->plan, MUSTER_HANDLE, MUSTER_COMM), rank = -1; /* the root comes just before it */
    PMPI_Comm_rank((MPI_Comm)muster_from_int(MUSTER_COMM, *(MPI_Fint *)call->given[comm]), &rank);
    return rank == *(MPI_Fint *)call->given[comm - 1];
}

static const void *buffer(const void *address) {
    if (MUSTER_IS(IN_PLACE, address))
        return MPI_IN_PLACE;
#ifdef MPI_BUFFER_AUTOMATIC
    if (MUSTER_IS(BUFFER_AUTOMATIC, address))
        return MPI_BUFFER_AUTOMATIC;
#endif
    return MUSTER_IS(BOTTOM, address) ? MPI_BOTTOM : address;
}

static int keyval(int key) {
#ifdef MUSTER_ABI_MPICH
    /* Fortran's predefined keys are one more than C's, which are odd. */
    if ((key >> 8 == MPI_TAG_UB >> 8 || key >> 8 == MPI_WIN_BASE >> 8) && key % 2 == 0)
        return key - 1;
#endif
    return key;
}

/* rare_before is for what the calls that must be quick do not have. */
static void rare_before(struct muster_call *call, int i) {
    const struct muster_argument a = call->plan->arguments[i];
    MPI_Fint *given = call->given[i];
    uintptr_t *word = &call->words[i];
    switch (a.passing) {
    case MUSTER_WEIGHTS:
        if (MUSTER_IS(UNWEIGHTED, given))
            *word = (uintptr_t)MPI_UNWEIGHTED;
        else if (MUSTER_IS(WEIGHTS_EMPTY, given))
            *word = (uintptr_t)MPI_WEIGHTS_EMPTY;
        break;
    case MUSTER_ERRCODES:
        if (MUSTER_IS(ERRCODES_IGNORE, given))
            *word = (uintptr_t)MPI_ERRCODES_IGNORE;
        break;
    case MUSTER_KEYVAL:
        *word = (uintptr_t)keyval(*given);
        break;
    case MUSTER_INDEX:
        *given = MPI_UNDEFINED;
        break;
    case MUSTER_INDICES:
        *(MPI_Fint *)call->given[a.other] = MPI_UNDEFINED;
        break;
    case MUSTER_DETACHED:
    case MUSTER_OLD_OUT:
        call->cells[i] = 0;
        *word = (uintptr_t)&call->cells[i];
        break;
    case MUSTER_OLD_ARRAY: {
        int n = (int)call->words[a.other];
        MPI_Aint *wide = muster_allocate(n > 0 ? (size_t)n * sizeof *wide : 0);
        for (int j = 0; j < n; j++)
            wide[j] = given[j];
        *word = (uintptr_t)(call->owned[i] = wide);
        break;
    }
    case MUSTER_TEXT_IN ... MUSTER_ARGVS:
        muster_text_before(call, i);
        break;
    default:
        muster_callbacks_before(call, i);
    }
}

static inline void before(struct muster_call *call, int i) {
    const struct muster_argument a = call->plan->arguments[i];
    void *given = call->given[i];
    uintptr_t *word = &call->words[i];
    call->owned[i] = NULL;
    *word = (uintptr_t)given;
    switch (a.passing) {
    case MUSTER_AS_IS:
    case MUSTER_OMITTED:
        break;
    case MUSTER_VALUE32:
    case MUSTER_OLD_VALUE:
        *word = (uintptr_t)(intptr_t)(*(MPI_Fint *)given);
        break;
    case MUSTER_VALUE64:
        *word = (uintptr_t)(*(MPI_Aint *)given);
        break;
    case MUSTER_HANDLE:
        *word = muster_from_int(a.detail, *(MPI_Fint *)given);
        break;
    case MUSTER_BUFFER:
        *word = (uintptr_t)buffer(call->style == MUSTER_DESCRIBED ? ((struct muster_descriptor *)given)->base : given);
        break;
    case MUSTER_STATUSES:
        if (MUSTER_IS(STATUS_IGNORE, given) || MUSTER_IS(STATUSES_IGNORE, given))
            *word = (uintptr_t)MPI_STATUS_IGNORE;
        break;
    case MUSTER_HANDLES_IN ... MUSTER_PEER_TYPES:
        muster_handles_before(call, i);
        break;
    default:
        rare_before(call, i);
    }
}

/* detached returns the address that mpi_f08 gives for a buffer. mpif.h has no place for one. */
static void *detached(void *address) {
#ifdef MPI_BUFFER_AUTOMATIC
    if (address == MPI_BUFFER_AUTOMATIC)
        return MUSTER_F08_BUFFER_AUTOMATIC;
#endif
    return address;
}

static void after(struct muster_call *call, int i, int code) {
    const struct muster_argument a = call->plan->arguments[i];
    MPI_Fint *given = call->given[i];
    switch (a.passing) {
    case MUSTER_HANDLES_OUT:
    case MUSTER_HANDLES_BOTH:
        muster_handles_after(call, i);
        break;
    case MUSTER_INDEX:
        *given += *given != MPI_UNDEFINED;
        break;
    case MUSTER_INDICES:
        for (int j = 0; j < *(MPI_Fint *)call->given[a.other]; j++)
            given[j]++;
        break;
    case MUSTER_DETACHED:
        if (call->style != MUSTER_OLD)
            *(void **)given = detached((void *)call->cells[i]);
        break;
    case MUSTER_OLD_OUT:
        *given = (MPI_Fint)call->cells[i];
        break;
    case MUSTER_TEXT_OUT:
    case MUSTER_TEXT_ROOM:
        muster_text_after(call, i);
        break;
    case MUSTER_ATTRIBUTE_IN ... MUSTER_NEW_HANDLER:
        muster_callbacks_after(call, i, code);
        break;
    default:
        break;
    }
    if (call->owned[i])
        free(call->owned[i]);
}

/* Every function takes only integers and pointers, each of which travels in a register or a word of the stack. */
typedef int widest(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                   uintptr_t, uintptr_t, uintptr_t, uintptr_t);
_Static_assert(MUSTER_MAX_ARGUMENTS == 13, "as many as widest takes");

void muster_run(const void *caller, const struct muster_plan *plan, enum muster_style style, void *const *given) {
    const void *outer = muster_fortran_caller;
    muster_fortran_caller = caller;
    struct muster_call call;
    call.plan = plan;
    call.style = style;
    call.given = given;
    call.spare_taken = false;
    for (int i = 0; i < MUSTER_MAX_ARGUMENTS; i++)
        call.words[i] = 0;
    const int count = plan->count;
    for (int i = 0; i < count; i++)
        before(&call, i);

    int code = MPI_SUCCESS;
#ifdef MUSTER_SECTIONS
    struct muster_section *sections = NULL;
    if (style == MUSTER_DESCRIBED)
        code = muster_sections_before(&call, &sections);
#endif
    const uintptr_t *w = call.words;
    if (code == MPI_SUCCESS)
        code =
            ((widest *)plan->function)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12]);

    if (plan->finishes)
        for (int i = 0; i < count; i++)
            if (plan->arguments[i].passing >= MUSTER_HANDLES_IN)
                after(&call, i, code);
#ifdef MUSTER_SECTIONS
    if (sections)
        muster_sections_after(&call, sections, code);
#endif
    if (given[count])
        *(MPI_Fint *)given[count] = code;
    muster_fortran_caller = outer;
}
