/* The MPI functions. They turn handles into numbers for Go, and handle the constants that are no addresses. */
#include "_cgo_export.h"

#define NUMBER(handle) ((uintptr_t)(handle))

int MPI_Init(int *argc, char ***argv) { return musterInit(); }
int MPI_Finalize(void) { return musterFinalize(); }

int MPI_Comm_rank(MPI_Comm comm, int *rank) {
    int size;
    return musterCommShape("MPI_Comm_rank", NUMBER(comm), rank, &size);
}

int MPI_Comm_size(MPI_Comm comm, int *size) {
    int rank;
    return musterCommShape("MPI_Comm_size", NUMBER(comm), &rank, size);
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm) {
    uintptr_t made = NUMBER(MPI_COMM_NULL);
    int code = musterCommSplit(NUMBER(comm), color, key, &made);
    *newcomm = (MPI_Comm)made;
    return code;
}

int MPI_Comm_free(MPI_Comm *comm) {
    int code = musterCommFree(NUMBER(*comm));
    *comm = MPI_COMM_NULL;
    return code;
}

int MPI_Type_vector(int count, int blocklength, int stride, MPI_Datatype oldtype, MPI_Datatype *newtype) {
    uintptr_t made = NUMBER(MPI_DATATYPE_NULL);
    int code = musterTypeVector(count, blocklength, stride, NUMBER(oldtype), &made);
    *newtype = (MPI_Datatype)made;
    return code;
}

int MPI_Type_commit(MPI_Datatype *datatype) { return musterTypeCommit(NUMBER(*datatype)); }

int MPI_Type_free(MPI_Datatype *datatype) {
    int code = musterTypeFree(NUMBER(*datatype));
    *datatype = MPI_DATATYPE_NULL;
    return code;
}

int MPI_Op_create(MPI_User_function *user_fn, int commute, MPI_Op *op) {
    uintptr_t made = NUMBER(MPI_OP_NULL);
    int code = musterOpCreate(user_fn, commute, &made);
    *op = (MPI_Op)made;
    return code;
}

int MPI_Op_free(MPI_Op *op) {
    int code = musterOpFree(NUMBER(*op));
    *op = MPI_OP_NULL;
    return code;
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    return musterSend((void *)buf, count, NUMBER(datatype), dest, tag, NUMBER(comm));
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    return musterRecv(buf, count, NUMBER(datatype), source, tag, NUMBER(comm), status);
}

int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                   MPI_Request *request) {
    uintptr_t made = NUMBER(MPI_REQUEST_NULL);
    void *src = sendbuf == MPI_IN_PLACE ? recvbuf : (void *)sendbuf;
    int code = musterIallreduce(src, recvbuf, count, NUMBER(datatype), NUMBER(op), NUMBER(comm), &made);
    *request = (MPI_Request)made;
    return code;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    int code = *request == MPI_REQUEST_NULL ? MPI_SUCCESS : musterWait(NUMBER(*request));
    *request = MPI_REQUEST_NULL;
    if (status != MPI_STATUS_IGNORE)
        *status = (MPI_Status){.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
    return code;
}
