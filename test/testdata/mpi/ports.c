/* Ports, names and joining, among the ranks of one job. Ranks: 2 3. */
#define _GNU_SOURCE
#include "check.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void swap_and_part(MPI_Comm inter, int partner) {
    int theirs = -1, own;
    MPI_Comm_rank(inter, &own);
    if (own == 0) {
        MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &theirs, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
        CHECK(theirs == partner);
    }
    MPI_Comm_disconnect(&inter);
}

/* Rank 0 is the server, and all others are one client. */
static void ports(void) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm side, inter;
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        CHECK(strlen(port) <= 255);
        CHECK(MPI_Publish_name("ocean", MPI_INFO_NULL, port) == MPI_SUCCESS);
        FAILS(MPI_ERR_SERVICE, MPI_Publish_name("ocean", MPI_INFO_NULL, port));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        CHECK(MPI_Lookup_name("ocean", MPI_INFO_NULL, port) == MPI_SUCCESS);
        FAILS(MPI_ERR_SERVICE, MPI_Unpublish_name("ocean", MPI_INFO_NULL, port));
    }
    if (rank > 0) {
        MPI_Info brief;
        MPI_Info_create(&brief);
        MPI_Info_set(brief, "timeout", "0.01");
        FAILS(MPI_ERR_PORT, MPI_Comm_connect(port, brief, 0, side, &inter));
        MPI_Info_free(&brief);
        FAILS(MPI_ERR_PORT, MPI_Comm_connect("host:27", MPI_INFO_NULL, 0, side, &inter));
        CHECK(inter == MPI_COMM_NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        CHECK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, side, &inter) == MPI_SUCCESS);
        CHECK(MPI_Unpublish_name("ocean", MPI_INFO_NULL, port) == MPI_SUCCESS);
    } else {
        CHECK(MPI_Comm_connect(rank == 1 ? port : NULL, MPI_INFO_NULL, 0, side, &inter) == MPI_SUCCESS);
    }
    swap_and_part(inter, !rank);
    if (rank == 0) {
        CHECK(MPI_Close_port(port) == MPI_SUCCESS);
        FAILS(MPI_ERR_PORT, MPI_Close_port(port));
        FAILS(MPI_ERR_NAME, MPI_Lookup_name("ocean", MPI_INFO_NULL, port));
    } else { /* it is closed already, or will be while this waits */
        FAILS(MPI_ERR_PORT, MPI_Comm_connect(port, MPI_INFO_NULL, 0, side, &inter));
    }
    MPI_Comm_free(&side);
}

static void join(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "join.socket"};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (rank == 0)
        CHECK(!bind(fd, (struct sockaddr *)&address, sizeof address) && !listen(fd, 1));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        fd = accept4(fd, NULL, NULL, SOCK_NONBLOCK);
        unlink(address.sun_path);
    } else if (rank == 1) {
        CHECK(!connect(fd, (struct sockaddr *)&address, sizeof address));
    } else {
        return;
    }
    MPI_Comm inter;
    CHECK(MPI_Comm_join(fd, &inter) == MPI_SUCCESS);
    swap_and_part(inter, !rank);
    if (rank == 0) {
        CHECK(fcntl(fd, F_GETFL) & O_NONBLOCK);
        close(fd);
        FAILS(MPI_ERR_ARG, MPI_Comm_join(-1, &inter));
    } else {
        char byte;
        CHECK(read(fd, &byte, 1) == 0);
        FAILS(MPI_ERR_OTHER, MPI_Comm_join(fd, &inter)); /* and no SIGPIPE */
    }
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    ports();
    join();
    MPI_Comm world = MPI_COMM_WORLD;
    FAILS(MPI_ERR_COMM, MPI_Comm_disconnect(&world));
    return end();
}
