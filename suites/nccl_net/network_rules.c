/* Rules on networks that hiccup, for plugins that set up their connections over TCP. */
#include <errno.h>
#include <linux/filter.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <unistd.h>

#include "suites/nccl_net/rules.h"
#include "suites/nccl_net/sockets.h"

enum {
    CROWD = 300,
    OUTAGE_S = 120,
    TCP_FLAGS_AT = 13
};

static void *listen_again_soon(void *argument)
{
    const tcp_listener_t *tcp = argument;
    usleep(HICCUP_US);
    /* The socket has lost its port if the kernel chose it, and else this fails harmlessly. */
    (void)!bind(tcp->fd, (const struct sockaddr *)&tcp->address, tcp->length);
    struct sockaddr_in6 now = {0};
    if (listen(tcp->fd, SOMAXCONN) != 0 ||
        getsockname(tcp->fd, (struct sockaddr *)&now, &(socklen_t){sizeof now}) != 0 ||
        now.sin6_port != ((const struct sockaddr_in6 *)&tcp->address)->sin6_port)
        check_skip("the listener could not get its port back");
    return NULL;
}

void rule_refused(void)
{
    tcp_listener_t tcp = tcp_listener_open(net_start());
    if (shutdown(tcp.fd, SHUT_RD) != 0)
        check_skip("the listener cannot be paused");
    tcp_connect_during(&tcp, listen_again_soon);
}

static void call_silently(const tcp_listener_t *tcp)
{
    int stranger = socket(tcp->address.ss_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (stranger < 0 ||
        (connect(stranger, (const struct sockaddr *)&tcp->address, tcp->length) != 0 &&
         errno != EINPROGRESS))
        check_skip("the listener cannot be reached");
}

void rule_stranger(void)
{
    tcp_listener_t tcp = tcp_listener_open(net_start());
    call_silently(&tcp);
    /* A blocked accept is the usual failure, and is not worth the whole time limit. */
    check_hurry(check->timeout / 4);
    link_t link = link_accept(&tcp.net, tcp.listener, NULL);
    link_try(&link);
}

/* Drops the segments whose flags, masked, are `flags`. A listener passes this on to new sockets. */
static bool drop_segments(int fd, uint8_t mask, uint8_t flags)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS_AT),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, flags, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {COUNT_OF(program), program};
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0;
}

static bool stop_dropping(int fd)
{
    return setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int)) == 0;
}

static atomic_bool crowd_has_called;

/* It goes on for sockets that are accepted later, and has a deadline for calls that block. */
static void *stop_dropping_after_the_crowd(void *unused)
{
    double deadline = monotonic_seconds() + check->timeout / 16;
    while (!crowd_has_called && monotonic_seconds() < deadline)
        usleep(1000);
    for (;; usleep(HICCUP_US))
        for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
            stop_dropping(fd);
    return unused;
}

/* The real caller's first bytes are lost, so for a while it looks like the oldest stranger. */
void rule_slow_caller(void)
{
    tcp_listener_t tcp = tcp_listener_open(net_start());
    /* An emulator may let a filter be added, but not removed. */
    if (!drop_segments(tcp.fd, TH_PUSH, TH_PUSH) || !stop_dropping(tcp.fd))
        check_skip("the listener takes no filter: %m");
    drop_segments(tcp.fd, TH_PUSH, TH_PUSH);
    start_thread(stop_dropping_after_the_crowd, NULL);

    link_t link = {0};
    for (int tries = 0; tries < 3 && !link.send; tries++)
        link.send = net_connect(&tcp.net, tcp.listener.handle);
    for (int i = 0; i < CROWD && !link.receive; i++) {
        call_silently(&tcp);
        link.receive = net_accept(&tcp.net, tcp.listener.comm);
    }
    crowd_has_called = true;
    check_hurry(check->timeout / 2);
    if (!link.receive)
        link = link_accept(&tcp.net, tcp.listener, link.send);
    for (; !link.send; check_yield())
        link.send = net_connect(&tcp.net, tcp.listener.handle);
    link_try(&link);
}

/* With a full backlog the kernel may answer a SYN and drop what follows. So does this rule. */
void rule_full_backlog(void)
{
    tcp_listener_t tcp = tcp_listener_open(net_start());
    if (!drop_segments(tcp.fd, TH_SYN, 0))
        check_skip("the listener takes no filter: %m");

    link_t link = {0};
    double deadline = monotonic_seconds() + HICCUP_US / 1e6;
    for (int tries = 0; !link.send && (tries < 20 || monotonic_seconds() < deadline); tries++) {
        link.send = net_connect(&tcp.net, tcp.listener.handle);
        usleep(500);
    }
    if (!link.send)
        return;
    transfer_t send = send_open(&link, 100, 1);
    for (int tries = 0; tries < 20 && transfer_advance(&send) == ncclSuccess; tries++)
        CHECK(!send.done, "reported a send done on a connection that the listener never got");
}

/* How long the kernel lets the peer be silent, if the plugin has set a limit; or else 0. */
static int silence_allowed(int fd)
{
    int milliseconds = socket_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT);
    if (milliseconds > 0 || !socket_option(fd, SOL_SOCKET, SO_KEEPALIVE))
        return milliseconds / 1000 + (milliseconds % 1000 > 0);
    return socket_option(fd, IPPROTO_TCP, TCP_KEEPIDLE) +
           socket_option(fd, IPPROTO_TCP, TCP_KEEPINTVL) *
               socket_option(fd, IPPROTO_TCP, TCP_KEEPCNT);
}

void rule_outage(void)
{
    bool is_older[MOST_DESCRIPTORS];
    net_t net = net_start();
    sockets_mark(is_older);
    link_t link = link_open(&net);
    link_try(&link);
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        int seconds = !is_older[fd] && socket_is_tcp(fd) ? silence_allowed(fd) : 0;
        CHECK(seconds == 0 || seconds >= OUTAGE_S,
              "a socket of the connection is set to give up after an outage of %d s", seconds);
    }
}
