/* A plugin's sockets are in this process, so a rule can find and disturb them. */
#ifndef TENON_SUITES_NET_SOCKETS_H
#define TENON_SUITES_NET_SOCKETS_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "suites/nccl_net/host.h"

enum {
    MOST_DESCRIPTORS = 1024,
    HICCUP_US = 30000
};

typedef struct {
    net_t net;
    listener_t listener;
    int fd;
    struct sockaddr_storage address;
    socklen_t length;
} tcp_listener_t;

/* 0 if there is no such socket or option. */
int socket_option(int fd, int level, int name);
bool socket_is_tcp(int fd);
void sockets_mark(bool is_tcp[MOST_DESCRIPTORS]);

/* The rule is not tested unless `listen` opens a TCP socket. */
tcp_listener_t tcp_listener_open(net_t net);
/* Connects and sends, while `mend` runs on a thread of its own and ends a fault of the network. */
void tcp_connect_during(tcp_listener_t *tcp, void *(*mend)(void *tcp));

#endif
