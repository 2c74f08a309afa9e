/* Handles that are passed by their address, where C's are wider than Fortran's. */
#include "fortran.h"

/* What a result holds until the function stores one. */
static const uintptr_t untouched = UINTPTR_MAX - 1;

static int neighbors(MPI_Comm comm, bool destinations) {
    int topology = MPI_UNDEFINED, rank, in = 0, out = 0, weighted;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &in);
        return 2 * in;
    }
    if (topology == MPI_GRAPH) {
        PMPI_Comm_rank(comm, &rank);
        PMPI_Graph_neighbors_count(comm, rank, &in);
        return in;
    }
    if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    return destinations ? out : in;
}

/* peers returns the length of an array of datatypes in an all-to-all. */
static int peers(const struct muster_call *call, struct muster_argument a) {
    MPI_Comm comm = (MPI_Comm)muster_from_int(MUSTER_COMM, *(MPI_Fint *)call->given[a.other]);
    bool sends = a.detail & MUSTER_SENDTYPES;
    int inter = 0, size = 0;
    if (comm == MPI_COMM_NULL || (sends && call->words[0] == (uintptr_t)MPI_IN_PLACE))
        return 0;
    if (a.detail & MUSTER_NEIGHBORS)
        return neighbors(comm, sends);
    if (PMPI_Comm_test_inter(comm, &inter) == MPI_SUCCESS)
        (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &size);
    return size;
}

static enum muster_kind kind_of(struct muster_argument a) {
    return a.passing == MUSTER_PEER_TYPES ? MUSTER_TYPE : a.detail;
}

void muster_handles_before(struct muster_call *call, int i) {
    const struct muster_argument a = call->plan->arguments[i];
    const MPI_Fint *given = call->given[i];
    uintptr_t *handles = &call->cells[i];
    intptr_t n = 1;
    if (a.other != i) {
        n = a.passing == MUSTER_PEER_TYPES ? peers(call, a) : (intptr_t)call->words[a.other];
        if (n < 0 || (a.detail == MUSTER_INFO && !muster_is_root(call)))
            n = 0;
        if (call->spare_taken || (size_t)n > sizeof call->spare / sizeof *handles)
            handles = call->owned[i] = muster_allocate((size_t)n * sizeof *handles);
        else
            handles = call->spare;
        call->spare_taken = true;
        call->cells[i] = (uintptr_t)n;
    }
    for (intptr_t j = 0; j < n; j++)
        handles[j] = a.passing == MUSTER_HANDLES_OUT ? untouched : muster_from_int(kind_of(a), given[j]);
    call->words[i] = (uintptr_t)handles;
}

void muster_handles_after(struct muster_call *call, int i) {
    const struct muster_argument a = call->plan->arguments[i];
    const uintptr_t *handles = (uintptr_t *)call->words[i], n = a.other == i ? 1 : call->cells[i];
    MPI_Fint *given = call->given[i];
    /* Only what has changed is stored: a program may wait for the constant MPI_REQUEST_NULL, or free a wrong handle. */
    for (uintptr_t j = 0; j < n; j++)
        if (handles[j] != (a.passing == MUSTER_HANDLES_OUT ? untouched : muster_from_int(a.detail, given[j])))
            given[j] = muster_to_int(a.detail, handles[j]);
}
