/* The TCP sockets of both transports, and the settings that apply to them. */
#ifndef TENON_BACKENDS_TRANSPORT_SOCKETS_H
#define TENON_BACKENDS_TRANSPORT_SOCKETS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} ip_address_t;

/* For messages: TENON_WARN("lost %s", ip_text(&link.peer).text). */
typedef struct {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
} ip_text_t;

ip_text_t ip_text(const ip_address_t *address);

typedef struct {
    int64_t retries;    /* of a connect; negative for no limit */
    int retry_sleep_ms; /* the nth retry waits n times this long */
    int receive_buffer; /* bytes; the kernel's choice unless it is positive */
    int send_buffer;
    int first_port; /* for listeners; both are 0 if any will do */
    int last_port;
    int outage_seconds; /* that an open connection survives; 0 for no limit */
} socket_settings_t;

/* False, with a warning, if one of Tenon's own variables is malformed. */
bool socket_read_settings(socket_settings_t *settings);

/* It does not block, and sends without delay. Gives -1, with a warning, if there is none. */
int socket_open(int family, const socket_settings_t *settings);

/* For a new socket: raises the limit on descriptors if the process has used half of them. */
void socket_leave_room(int fd);

bool socket_set(int fd, int level, int name, int value);

/*
 * Has the kernel probe the peer whenever the socket is idle. It fails with ETIMEDOUT if none is
 * answered for `outage_seconds`, or for an hour.
 */
void socket_keep_alive(int fd, const socket_settings_t *settings);
int socket_probe_seconds(const socket_settings_t *settings);

/* For retries and time-outs: it is cheap, and only good to a few milliseconds. */
int64_t coarse_milliseconds(void);

#endif
