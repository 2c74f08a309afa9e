/* Starts more of itself, and talks to them. Rank 0 of each job prints one line.
 *
 *   spawn one [HOST]  starts 3 children
 *   spawn multiple    starts two programs with their own arguments, one in /
 *   spawn nested      starts children that start children
 *   spawn names       starts two jobs that find each other by a published name
 *   spawn info K V    starts 2 children with one info key; each prints its number of CPUs
 *   spawn missing     asks for a program that does not exist
 *   spawn again       starts 2 children three times, and disconnects from each lot at once
 *   spawn plain [SHELL SCRIPT]  starts a program that is no MPI program
 *   spawn universe    prints MPI_UNIVERSE_SIZE, or "none"
 *   spawn abort       starts a child that aborts
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size;
static char *self;

static void check(int ok, const char *what) {
    if (!ok) {
        fprintf(stderr, "rank %d: wrong %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* Has every rank of both sides talk to every other, and parts them. */
static void meet(const char *who, MPI_Comm other, int high) {
    MPI_Comm all;
    int remote, me, n, out[64], in[64];
    MPI_Comm_remote_size(other, &remote);
    MPI_Intercomm_merge(other, high, &all);
    MPI_Comm_rank(all, &me);
    MPI_Comm_size(all, &n);
    check(n == size + remote && n <= 64, "size");
    for (int i = 0; i < n; i++)
        out[i] = me * n + i;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, all);
    for (int i = 0; i < n; i++)
        check(in[i] == i * n + me, "message");
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
    if (rank == 0)
        printf("%s: %d met %d\n", who, size, remote);
    fflush(stdout);
}

static MPI_Comm spawn(char *role, char *arg, int n, MPI_Info info) {
    MPI_Comm children;
    char *args[] = {role, arg, NULL};
    MPI_Comm_spawn(self, args, n, info, size - 1, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    return children;
}

static MPI_Info info_of(const char *key, const char *value) {
    MPI_Info info = MPI_INFO_NULL;
    if (value) {
        MPI_Info_create(&info);
        MPI_Info_set(info, key, value);
    }
    return info;
}

static void multiple(void) {
    MPI_Comm children;
    char *commands[] = {self, self}, *first[] = {"app", "0", NULL}, *second[] = {"app", "1", "a b=c", NULL};
    char **args[] = {first, second};
    int counts[] = {1, 2};
    MPI_Info infos[] = {info_of("wdir", "/usr"), info_of("wdir", "/")};
    MPI_Comm_spawn_multiple(2, commands, args, counts, infos, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    meet("parent", children, 0);
}

static void check_app(char **argv) {
    int *number, given;
    char dir[4096];
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &given);
    check(given && *number == atoi(argv[2]) && *number == (rank > 0), "program number");
    check(getcwd(dir, sizeof dir) && strcmp(dir, rank ? "/" : "/usr") == 0, "directory");
    check(rank ? argv[3] && strcmp(argv[3], "a b=c") == 0 : !argv[3], "argument");
}

static void serve(MPI_Comm parent) {
    MPI_Comm client;
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("service", MPI_INFO_NULL, port);
    }
    meet("child", parent, 1); /* only now does the parent start the client */
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    meet("server", client, 0);
    if (rank == 0) {
        MPI_Unpublish_name("service", MPI_INFO_NULL, port);
        MPI_Close_port(port);
    }
}

static void call(MPI_Comm parent) {
    MPI_Comm server;
    char port[MPI_MAX_PORT_NAME] = "";
    meet("child", parent, 1);
    if (rank == 0)
        MPI_Lookup_name("service", MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
    meet("client", server, 1);
}

static void missing(void) {
    MPI_Comm children;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int err = MPI_Comm_spawn("/no/such/program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                             MPI_ERRCODES_IGNORE);
    puts(err == MPI_SUCCESS ? "started" : "refused");
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_parent(&parent);
    self = argv[0];
    check(argc > 1, "usage");
    const char *mode = argv[1];

    if (strcmp(mode, "one") == 0) {
        check(parent == MPI_COMM_NULL, "parent");
        meet("parent", spawn("child", argv[2], 3, info_of("host", argv[2])), 0);
    } else if (strcmp(mode, "multiple") == 0) {
        multiple();
    } else if (strcmp(mode, "nested") == 0) {
        meet("parent", spawn("middle", NULL, 2, MPI_INFO_NULL), 0);
    } else if (strcmp(mode, "names") == 0) {
        meet("parent", spawn("server", NULL, 2, MPI_INFO_NULL), 0);
        meet("parent", spawn("client", NULL, 1, MPI_INFO_NULL), 0);
    } else if (strcmp(mode, "info") == 0) {
        meet("parent", spawn("count", NULL, 2, info_of(argv[2], argv[3])), 0);
    } else if (strcmp(mode, "missing") == 0) {
        missing();
    } else if (strcmp(mode, "again") == 0) {
        for (int round = 0; round < 3; round++) {
            MPI_Comm children = spawn("leaver", NULL, 2, info_of("soft", getenv("SOFT")));
            MPI_Comm_disconnect(&children);
            printf("round %d\n", round);
        }
    } else if (strcmp(mode, "leaver") == 0) {
        MPI_Comm_disconnect(&parent);
        usleep(300000);
    } else if (strcmp(mode, "plain") == 0) {
        self = argc > 3 ? argv[2] : "/bin/true";
        spawn("-c", argc > 3 ? argv[3] : NULL, 1, MPI_INFO_NULL);
    } else if (strcmp(mode, "universe") == 0) {
        int *universe, given;
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &given);
        given ? printf("%d\n", *universe) : puts("none");
    } else if (strcmp(mode, "abort") == 0) {
        meet("parent", spawn("quitter", NULL, 1, MPI_INFO_NULL), 0);
    } else if (strcmp(mode, "quitter") == 0) {
        MPI_Abort(MPI_COMM_WORLD, 42);
    } else if (strcmp(mode, "server") == 0) {
        serve(parent);
    } else if (strcmp(mode, "client") == 0) {
        call(parent);
    } else {
        char host[256];
        cpu_set_t cpus;
        if (strcmp(mode, "count") == 0 && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
            printf("CPUs: %d\n", CPU_COUNT(&cpus));
        if (strcmp(mode, "app") == 0)
            check_app(argv);
        if (strcmp(mode, "child") == 0 && argv[2])
            check(gethostname(host, sizeof host) == 0 && strcmp(host, argv[2]) == 0, "host");
        if (strcmp(mode, "middle") == 0)
            meet("middle", spawn("child", NULL, 1, MPI_INFO_NULL), 0);
        meet("child", parent, 1);
    }
    MPI_Finalize();
    return 0;
}
