/*
 * Rules on networks that hiccup, for plugins that set up their connections over TCP. A plugin's
 * sockets are in this process, so a rule can find them and disturb them with no privilege.
 */
#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "suites/nccl_net/rules.h"

enum {
    MOST_DESCRIPTORS = 1024,
    HICCUP_US = 30000,
    OUTAGE_S = 120,
    TCP_FLAGS_AT = 13
};

typedef struct {
    net_t net;
    listener_t listener;
    int fd;
    struct sockaddr_storage address;
    socklen_t length;
} tcp_listener_t;

/* 0 if there is no such socket or option. */
static int option_of(int fd, int level, int name)
{
    int value = 0;
    getsockopt(fd, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

static bool is_tcp(int fd)
{
    return option_of(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
}

static void mark_sockets(bool marks[MOST_DESCRIPTORS])
{
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        marks[fd] = is_tcp(fd);
}

static tcp_listener_t tcp_listener_open(void)
{
    tcp_listener_t tcp = {.net = net_start(), .length = sizeof tcp.address};
    bool is_older[MOST_DESCRIPTORS];
    mark_sockets(is_older);
    tcp.listener = listener_open(&tcp.net);
    for (; tcp.fd < MOST_DESCRIPTORS; tcp.fd++)
        if (!is_older[tcp.fd] && is_tcp(tcp.fd) && option_of(tcp.fd, SOL_SOCKET, SO_ACCEPTCONN) &&
            getsockname(tcp.fd, (struct sockaddr *)&tcp.address, &tcp.length) == 0)
            return tcp;
    check_skip("listen opens no TCP socket");
}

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
    tcp_listener_t tcp = tcp_listener_open();
    pthread_t thread;
    if (shutdown(tcp.fd, SHUT_RD) != 0 || pthread_create(&thread, NULL, listen_again_soon, &tcp))
        check_skip("the listener cannot be paused");
    void *send = NULL;
    do {
        send = net_connect(&tcp.net, tcp.listener.handle);
        usleep(1000);
    } while (!send && pthread_tryjoin_np(thread, NULL) != 0);
    if (send)
        pthread_join(thread, NULL);
    link_t link = link_accept(&tcp.net, tcp.listener, send);
    link_try(&link);
}

void rule_stranger(void)
{
    tcp_listener_t tcp = tcp_listener_open();
    int stranger = socket(tcp.address.ss_family, SOCK_STREAM, 0);
    if (stranger < 0 || connect(stranger, (struct sockaddr *)&tcp.address, tcp.length) != 0)
        check_skip("the listener cannot be reached");
    /* A blocked accept is the usual failure, and is not worth the whole time limit. */
    check_hurry(check->timeout / 4);
    link_t link = link_accept(&tcp.net, tcp.listener, NULL);
    link_try(&link);
}

/* With a full backlog the kernel may answer a SYN and drop what follows. So does this filter. */
void rule_full_backlog(void)
{
    struct sock_filter only_syn[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS_AT),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {COUNT_OF(only_syn), only_syn};
    tcp_listener_t tcp = tcp_listener_open();
    if (setsockopt(tcp.fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0)
        check_skip("the listener takes no filter");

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
    int milliseconds = option_of(fd, IPPROTO_TCP, TCP_USER_TIMEOUT);
    if (milliseconds > 0 || !option_of(fd, SOL_SOCKET, SO_KEEPALIVE))
        return milliseconds / 1000 + (milliseconds % 1000 > 0);
    return option_of(fd, IPPROTO_TCP, TCP_KEEPIDLE) +
           option_of(fd, IPPROTO_TCP, TCP_KEEPINTVL) * option_of(fd, IPPROTO_TCP, TCP_KEEPCNT);
}

void rule_outage(void)
{
    bool is_older[MOST_DESCRIPTORS];
    net_t net = net_start();
    mark_sockets(is_older);
    link_t link = link_open(&net);
    link_try(&link);
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        int seconds = !is_older[fd] && is_tcp(fd) ? silence_allowed(fd) : 0;
        CHECK(seconds == 0 || seconds >= OUTAGE_S,
              "a socket of the connection is set to give up after an outage of %d s", seconds);
    }
}
