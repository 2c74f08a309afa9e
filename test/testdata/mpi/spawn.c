/* Spawns copies of itself, which its first argument tells what to do. Ranks: 1 2. */
#define _GNU_SOURCE
#include "check.h"

#include <unistd.h>

static int attribute(int key) {
    int *value, given;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &given);
    return given ? *value : -1;
}

/* The children come last in the merged communicator. */
static void work_together(MPI_Comm inter, int is_child) {
    MPI_Comm all;
    int others, place, sum;
    MPI_Comm_remote_size(inter, &others);
    MPI_Intercomm_merge(inter, is_child, &all);
    MPI_Comm_rank(all, &place);
    CHECK(place == rank + is_child * others);
    MPI_Allreduce(&place, &sum, 1, MPI_INT, MPI_SUM, all);
    CHECK(2 * sum == (ranks + others) * (ranks + others - 1));
    MPI_Comm_disconnect(&all);
}

enum { LONG = 300000 };
static int message[LONG];

static void child(MPI_Comm parent, int argc, char **argv) {
    char text[MPI_MAX_PORT_NAME];
    int length;
    MPI_Comm_get_name(parent, text, &length);
    CHECK(!strcmp(text, "MPI_COMM_PARENT"));
    if (argc == 2 && !strcmp(argv[1], "last words")) { /* it frees the request, and never disconnects */
        MPI_Request request;
        message[LONG - 1] = 7;
        MPI_Isend(message, LONG, MPI_INT, 0, 0, parent, &request);
        MPI_Request_free(&request);
        return;
    }
    CHECK(ranks == 3 && attribute(MPI_APPNUM) == (rank > 0));
    if (rank == 0) {
        CHECK(argc == 3 && !strcmp(argv[1], " a b") && !strcmp(argv[2], "c=d"));
        CHECK(!strcmp(getcwd(text, sizeof text), "/"));
    } else {
        CHECK(argc == 1);
    }
    MPI_Lookup_name("the family's name", MPI_INFO_NULL, text);
    CHECK(!strcmp(text, "a port"));
    work_together(parent, 1);
    MPI_Comm_disconnect(&parent);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

static void spawn_two_programs(char *self) {
    MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Info_create(&infos[0]);
    MPI_Info_set(infos[0], "wdir", "/");
    MPI_Info_set(infos[0], "unknown", "so it is ignored");
    char *commands[] = {self, self}, *some[] = {" a b", "c=d", NULL}, *none[] = {NULL}, **argvs[] = {some, none};
    int counts[] = {1, 2}, codes[] = {-1, -1, -1, -1}, root = ranks - 1;
    MPI_Comm children;
    if (rank == root) {
        MPI_Publish_name("the family's name", MPI_INFO_NULL, "a port");
        MPI_Comm_spawn_multiple(2, commands, argvs, counts, infos, root, MPI_COMM_WORLD, &children, codes);
    } else {
        MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, root, MPI_COMM_WORLD, &children, codes);
    }
    CHECK(codes[0] == MPI_SUCCESS && codes[2] == MPI_SUCCESS && codes[3] == -1);
    work_together(children, 0);
    MPI_Comm_disconnect(&children);
    CHECK(children == MPI_COMM_NULL);
    MPI_Info_free(&infos[0]);
}

static void hear_last_words(char *self) {
    MPI_Comm child;
    MPI_Comm_spawn(self, (char *[]){"last words", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child,
                   MPI_ERRCODES_IGNORE);
    if (rank == 0) {
        MPI_Recv(message, LONG, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
        CHECK(message[LONG - 1] == 7);
    }
    MPI_Comm_disconnect(&child);
}

static void fail_to_spawn(char *command) {
    MPI_Comm none;
    int codes[] = {0, 0, 0};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_SPAWN,
          MPI_Comm_spawn(command, MPI_ARGV_NULL, rank ? 9 : 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &none, codes));
    CHECK(none == MPI_COMM_NULL && class_of(codes[1]) == MPI_ERR_SPAWN && codes[2] == 0);
    FAILS(MPI_ERR_ARG, MPI_Comm_spawn(NULL, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &none, codes));
    FAILS(MPI_ERR_ROOT, MPI_Comm_spawn(command, MPI_ARGV_NULL, 1, MPI_INFO_NULL, ranks, MPI_COMM_WORLD, &none, codes));
}

int main(int argc, char **argv) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        child(parent, argc, argv);
        return MPI_Finalize();
    }
    if (argc > 1) {
        fail_to_spawn(argv[1]);
        return end();
    }
    CHECK(attribute(MPI_APPNUM) == 0 && attribute(MPI_UNIVERSE_SIZE) >= 1);
    char *self = realpath(argv[0], NULL);
    spawn_two_programs(self);
    hear_last_words(self);
    free(self);
    return end();
}
