/* The twin's latency and rate on bare libfabric, as the floor for any MPI on it. It starts its own second process, and
 * binds each to a CPU. FI_PROVIDER names the provider. */
#define _GNU_SOURCE
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WINDOW 64

static struct fid_ep *ep;
static struct fid_cq *cq;
static fi_addr_t peer;
static void *descriptor;
static int rank, under_way;
static size_t size, inject_size;
static char *src, *dst;

static void check(long result, const char *what) {
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", what, fi_strerror((int)-result));
        exit(1);
    }
}
#define CHECK(call) check(call, #call)

static void progress(void) {
    struct fi_cq_entry entries[16];
    ssize_t n = fi_cq_read(cq, entries, 16);
    if (n != -FI_EAGAIN) {
        check(n, "fi_cq_read");
        under_way -= (int)n;
    }
}

#define START(call)                             \
    do {                                        \
        ssize_t result;                         \
        while ((result = (call)) == -FI_EAGAIN) \
            progress();                         \
        check(result, #call);                   \
    } while (0)

static void post_send(size_t n) {
    if (n <= inject_size) {
        START(fi_inject(ep, src, n, peer));
    } else {
        START(fi_send(ep, src, n, descriptor, peer, NULL));
        under_way++;
    }
}

static void post_receive(size_t n) {
    START(fi_recv(ep, dst, n, descriptor, FI_ADDR_UNSPEC, NULL));
    under_way++;
}

static void wait_all(void) {
    while (under_way > 0)
        progress();
}

/* One process sends so many messages, and the other answers. */
static void round_trip(int messages, size_t answer) {
    for (int i = 0; i < messages; i++)
        (rank == 0 ? post_send : post_receive)(size);
    if (rank == 1)
        wait_all();
    (rank == 0 ? post_receive : post_send)(answer);
    wait_all();
}

static void bind_to_cpu(int nth) {
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set));
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &set) && nth-- != 0)
            CPU_CLR(cpu, &set);
    CHECK(sched_setaffinity(0, sizeof set, &set));
}

static void open_endpoint(int to_peer) {
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_mr *region;
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = getenv("FI_PROVIDER");
    CHECK(fi_getinfo(FI_VERSION(1, 11), NULL, NULL, 0, hints, &info));
    inject_size = info->tx_attr->inject_size;
    CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
    CHECK(fi_domain(fabric, info, &domain, NULL));
    CHECK(fi_av_open(domain, &(struct fi_av_attr){.count = 2}, &av, NULL));
    CHECK(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    CHECK(fi_endpoint(domain, info, &ep, NULL));
    CHECK(fi_ep_bind(ep, &av->fid, 0));
    CHECK(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
    CHECK(fi_enable(ep));
    CHECK(fi_mr_reg(domain, src, 2 * size, FI_SEND | FI_RECV | FI_READ | FI_REMOTE_READ, 0, 0, 0, &region, NULL));
    descriptor = fi_mr_desc(region);
    char name[256] = "";
    CHECK(fi_getname(&ep->fid, name, &(size_t){sizeof name}));
    CHECK(write(to_peer, name, sizeof name));
    CHECK(read(to_peer, name, sizeof name));
    CHECK(fi_av_insert(av, name, 1, &peer, 0, NULL));
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: bare latency|rate BYTES ITERATIONS\n");
        return 2;
    }
    int streams = strcmp(argv[1], "rate") == 0, rounds = (int)strtol(argv[3], NULL, 10), pair[2], status = 0;
    size = strtoul(argv[2], NULL, 10);
    rounds = streams ? rounds / WINDOW + 1 : rounds;
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
    rank = fork() == 0;
    CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    bind_to_cpu(rank);
    CHECK(-posix_memalign((void **)&src, 4096, 2 * size));
    dst = src + size;
    memset(src, 1 + rank, 2 * size);
    open_endpoint(pair[rank]);
    double start = 0;
    for (int round = -(rounds / 10 + 1); round < rounds; round++) {
        if (round == 0)
            start = now();
        round_trip(streams ? WINDOW : 1, streams ? 1 : size);
    }
    double seconds = (now() - start) / rounds;
    if (rank == 1) { /* an injected answer may still need polls */
        while (recv(pair[1], &status, 1, MSG_DONTWAIT) < 0)
            fi_cq_read(cq, NULL, 0);
        _exit(dst[size - 1] != 1);
    }
    CHECK(write(pair[0], "", 1));
    CHECK(wait(&status));
    printf("{\"rows\": [{\"value\": %g}]}\n", streams ? WINDOW / seconds : seconds * 1e6 / 2);
    return status != 0 || dst[0] != 2;
}
