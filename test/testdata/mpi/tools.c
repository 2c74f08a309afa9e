/* The tool interface: its variables are real, and it works outside MPI_Init. Ranks: 2. */
#include "check.h"

#define GIVES(code, call) CHECK((call) == (code))

static MPI_T_cvar_handle setting(const char *name) {
    MPI_T_cvar_handle handle;
    int index, count;
    GIVES(MPI_SUCCESS, MPI_T_cvar_get_index(name, &index));
    GIVES(MPI_SUCCESS, MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK(count == 1 || count == 256);
    return handle;
}

static MPI_T_pvar_handle meter(MPI_T_pvar_session session, const char *name, int class) {
    MPI_T_pvar_handle handle;
    int index, count;
    GIVES(MPI_SUCCESS, MPI_T_pvar_get_index(name, class, &index));
    GIVES(MPI_SUCCESS, MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    return handle;
}

static unsigned long long reading(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    unsigned long long value;
    GIVES(MPI_SUCCESS, MPI_T_pvar_read(session, handle, &value));
    return value;
}

static void descriptions(void) {
    char name[5];
    int index, length = sizeof name, settings, members[8], n;
    MPI_Datatype type;
    MPI_T_enum choices;
    GIVES(MPI_SUCCESS, MPI_T_category_get_index("transports", &index));
    MPI_T_category_get_info(index, name, &length, NULL, NULL, &settings, NULL, NULL);
    CHECK(!strcmp(name, "tran") && settings == 4);
    MPI_T_category_get_cvars(index, 8, members);
    length = 0;
    MPI_T_cvar_get_info(members[3], NULL, &length, NULL, &type, &choices, NULL, NULL, NULL, NULL);
    CHECK(length == sizeof "btl_vader_single_copy_mechanism" && type == MPI_INT);
    MPI_T_enum_get_info(choices, &n, NULL, NULL);
    length = sizeof name;
    MPI_T_enum_get_item(choices, 0, &index, name, &length);
    CHECK(n == 2 && index == 0 && !strcmp(name, "none"));
    GIVES(MPI_T_ERR_INVALID_INDEX, MPI_T_enum_get_item(choices, n, &index, name, &length));
    GIVES(MPI_T_ERR_INVALID_HANDLE, MPI_T_enum_get_info(MPI_T_ENUM_NULL, &n, NULL, NULL));
    GIVES(MPI_T_ERR_INVALID_NAME, MPI_T_pvar_get_index("packets_sent", MPI_T_PVAR_CLASS_TIMER, &index));
    GIVES(MPI_T_ERR_INVALID, MPI_T_cvar_get_num(NULL));
#if MPI_VERSION >= 4
    MPI_T_event_registration registration;
    CHECK(MPI_T_event_get_num(&n) == MPI_SUCCESS && n == 0);
    GIVES(MPI_T_ERR_INVALID_INDEX, MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, &registration));
#endif
}

static void meters(void) {
    MPI_T_pvar_session session;
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle sent = meter(session, "packets_sent", MPI_T_PVAR_CLASS_COUNTER),
                      idle = meter(session, "packets_sent", MPI_T_PVAR_CLASS_COUNTER),
                      waiting = meter(session, "unexpected_recvq_length", MPI_T_PVAR_CLASS_LEVEL);
    GIVES(MPI_T_ERR_PVAR_NO_STARTSTOP, MPI_T_pvar_start(session, waiting));
    GIVES(MPI_T_ERR_PVAR_NO_WRITE, MPI_T_pvar_reset(session, waiting));
    GIVES(MPI_SUCCESS, MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    MPI_T_pvar_stop(session, idle);
    for (int tag = 0; tag < 3; tag++)
        MPI_Send(NULL, 0, MPI_INT, !rank, tag, MPI_COMM_WORLD);
    MPI_Probe(!rank, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(reading(session, sent) == 3 && reading(session, idle) == 0 && reading(session, waiting) >= 3);
    for (int tag = 0; tag < 3; tag++)
        MPI_Recv(NULL, 0, MPI_INT, !rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(reading(session, waiting) < 3);
    unsigned long long value;
    MPI_T_pvar_readreset(session, sent, &value);
    MPI_T_pvar_write(session, idle, &value);
    CHECK(reading(session, sent) == 0 && reading(session, idle) == 3);
    MPI_T_pvar_session stale = session;
    MPI_T_pvar_session_free(&session);
    CHECK(session == MPI_T_PVAR_SESSION_NULL);
    GIVES(MPI_T_ERR_INVALID_SESSION, MPI_T_pvar_read(stale, sent, &value));
}

int main(void) {
    int n;
    GIVES(MPI_T_ERR_NOT_INITIALIZED, MPI_T_cvar_get_num(&n));
    GIVES(MPI_SUCCESS, MPI_T_init_thread(MPI_THREAD_MULTIPLE, &n));
    descriptions();
    MPI_T_cvar_handle btl = setting("btl"), timeout = setting("mpi_connect_timeout");
    GIVES(MPI_SUCCESS, MPI_T_cvar_write(btl, "tcp,self"));
    begin(MPI_THREAD_SINGLE);

    MPI_Comm sharers;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &sharers);
    MPI_Comm_size(sharers, &n);
    CHECK(n == 1);
    GIVES(MPI_T_ERR_CVAR_SET_NEVER, MPI_T_cvar_write(btl, "sm"));
    GIVES(MPI_SUCCESS, MPI_T_cvar_write(timeout, &(int){5}));
    meters();
    end();

    char text[256];
    MPI_T_cvar_read(btl, text);
    MPI_T_cvar_read(timeout, &n);
    CHECK(!strcmp(text, "tcp,self") && n == 5);
    MPI_T_cvar_handle_free(&btl);
    GIVES(MPI_T_ERR_INVALID_HANDLE, MPI_T_cvar_read(btl, text));
    GIVES(MPI_SUCCESS, MPI_T_finalize());
    GIVES(MPI_T_ERR_NOT_INITIALIZED, MPI_T_finalize());
    return 0;
}
