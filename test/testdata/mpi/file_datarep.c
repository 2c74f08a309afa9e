/* external32, and a data representation of the program's own, in batches that are shorter than an access.
 * Ranks: 1 3. */
#include "check.h"

enum { N = 10 };

static MPI_File f;

static void expect_bytes(MPI_Offset at, const char *want, int n) {
    char got[16];
    MPI_File_set_view(f, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_read_at(f, at, got, n, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK(!memcmp(got, want, n));
}

/* A long has 4 bytes in the file, so a stride that counts longs shrinks, and one in bytes does not. */
static void external(void) {
    long own[N], got[N + 1] = {0};
    int count, start = rank, one = 1;
    MPI_Aint extent;
    MPI_Datatype turn, in_bytes;
    MPI_Status s;
    MPI_Type_create_subarray(1, &ranks, &one, &start, MPI_ORDER_C, MPI_LONG, &turn);
    MPI_Type_create_hvector(2, 1, 16, MPI_LONG, &in_bytes);
    MPI_Type_commit(&turn);
    MPI_File_set_view(f, 0, MPI_LONG, turn, "external32", MPI_INFO_NULL);
    MPI_File_get_type_extent(f, turn, &extent);
    CHECK(extent == 4L * ranks);
    MPI_File_get_type_extent(f, in_bytes, &extent);
    CHECK(extent == 20);
    MPI_File_get_type_extent(f, MPI_SHORT_INT, &extent);
    CHECK(extent == 6);
    for (int i = 0; i < N; i++)
        own[i] = -(i * ranks + rank);
    MPI_File_write_all(f, own, N - rank, MPI_LONG, &s);
    MPI_File_write_all(f, own + N - rank, rank, MPI_LONG, &s);
    MPI_File_read_at_all(f, 0, got, N + 1, MPI_LONG, &s);
    MPI_Get_count(&s, MPI_LONG, &count);
    CHECK(count == N && !memcmp(got, own, sizeof own));
    expect_bytes(4, "\xff\xff\xff\xff\xff\xff\xff\xfe", 8);
    MPI_Type_free(&turn);
    MPI_Type_free(&in_bytes);
}

/* The program's representation has an int as two decimal digits. */
static int two_bytes(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = 2;
    return type != MPI_INT || state != &f;
}

static int to_digits(void *items, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *state) {
    char *digits = stored;
    for (const int *x = (int *)items + first; count > 0; count--, x++) {
        if (*x > 99)
            return 1;
        *digits++ = (char)('0' + *x / 10);
        *digits++ = (char)('0' + *x % 10);
    }
    return type != MPI_INT || state != &f;
}

static int from_digits(void *items, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *state) {
    const char *digits = stored;
    for (int *x = (int *)items + first; count > 0; count--, x++, digits += 2)
        *x = 10 * (digits[0] - '0') + digits[1] - '0';
    return type != MPI_INT || state != &f;
}

static void own_representation(void) {
    int own[N], got[N];
    MPI_Request request;
    for (int i = 0; i < N; i++)
        own[i] = N * rank + i;
    FAILS(MPI_SUCCESS, MPI_Register_datarep("digits", from_digits, to_digits, two_bytes, &f));
    FAILS(MPI_ERR_DUP_DATAREP, MPI_Register_datarep("digits", from_digits, to_digits, two_bytes, &f));
    MPI_File_set_view(f, 0, MPI_INT, MPI_INT, "digits", MPI_INFO_NULL);
    MPI_File_write_ordered(f, own, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iread_at_all(f, (MPI_Offset)N * rank, got, N, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(!memcmp(got, own, sizeof own));
    own[N - 1] = rank == 0 ? 100 : 0;
    FAILS(MPI_ERR_CONVERSION, MPI_File_write_ordered(f, own, N, MPI_INT, MPI_STATUS_IGNORE));
    expect_bytes(14, "070809", 6);
}

int main(void) {
    MPI_Info info;
    begin(MPI_THREAD_SINGLE);
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "13");
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, info, &f);
    MPI_Info_free(&info);
    external();
    own_representation();
    MPI_File_close(&f);
    return end();
}
