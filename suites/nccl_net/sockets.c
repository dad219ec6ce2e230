#include "suites/nccl_net/sockets.h"

#include <pthread.h>
#include <unistd.h>

int socket_option(int fd, int level, int name)
{
    int value = 0;
    getsockopt(fd, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

bool socket_is_tcp(int fd)
{
    return socket_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
}

void sockets_mark(bool is_tcp[MOST_DESCRIPTORS])
{
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        is_tcp[fd] = socket_is_tcp(fd);
}

tcp_listener_t tcp_listener_open(net_t net)
{
    tcp_listener_t tcp = {.net = net, .length = sizeof tcp.address};
    bool is_older[MOST_DESCRIPTORS];
    sockets_mark(is_older);
    tcp.listener = listener_open(&tcp.net);
    for (; tcp.fd < MOST_DESCRIPTORS; tcp.fd++)
        if (!is_older[tcp.fd] && socket_is_tcp(tcp.fd) &&
            socket_option(tcp.fd, SOL_SOCKET, SO_ACCEPTCONN) &&
            getsockname(tcp.fd, (struct sockaddr *)&tcp.address, &tcp.length) == 0)
            return tcp;
    check_skip("listen opens no TCP socket");
}

void tcp_connect_during(tcp_listener_t *tcp, void *(*mend)(void *tcp))
{
    pthread_t thread = start_thread(mend, tcp);
    void *send = NULL;
    do {
        send = net_connect(&tcp->net, tcp->listener.handle);
        usleep(1000);
    } while (!send && pthread_tryjoin_np(thread, NULL) != 0);
    if (send)
        pthread_join(thread, NULL);
    link_t link = link_accept(&tcp->net, tcp->listener, send);
    link_try(&link);
}
