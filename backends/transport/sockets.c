#include "backends/transport/sockets.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/variables.h"

enum {
    /* NCCL's defaults, which come to a minute. */
    USUAL_RETRIES = 34,
    USUAL_RETRY_SLEEP_MS = 100,

    USUAL_OUTAGE_SECONDS = 15 * 60,
    LONGEST_OUTAGE_SECONDS = 24 * 60 * 60,
    LONGEST_PROBE_SECONDS = 30,
    MOST_PROBES = 127, /* Linux's limit */
};

ip_text_t ip_text(const ip_address_t *address)
{
    char ip[INET6_ADDRSTRLEN] = "";
    ip_text_t result;
    if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, ip, sizeof ip);
        snprintf(result.text, sizeof result.text, "[%s]:%u", ip, ntohs(address->v6.sin6_port));
    } else {
        inet_ntop(AF_INET, &address->v4.sin_addr, ip, sizeof ip);
        snprintf(result.text, sizeof result.text, "%s:%u", ip, ntohs(address->v4.sin_port));
    }
    return result;
}

/* Moves `text` past a decimal number. Gives -1 if there is none, or if it is above `most`. */
static int take_number(const char **text, int most)
{
    if (!isdigit((unsigned char)**text))
        return -1;
    char *end;
    long number = strtol(*text, &end, 10);
    *text = end;
    return number <= most ? (int)number : -1;
}

static bool read_ports(socket_settings_t *settings)
{
    const char *text = variable_text("TENON_PORT_RANGE"), *rest = text;
    if (!text)
        return true;
    settings->first_port = settings->last_port = take_number(&rest, UINT16_MAX);
    if (*rest == '-') {
        rest++;
        settings->last_port = take_number(&rest, UINT16_MAX);
    }
    if (!*rest && settings->first_port > 0 && settings->first_port <= settings->last_port)
        return true;
    TENON_WARN("TENON_PORT_RANGE is '%s', but has to be like 40000-40999, within 1-65535", text);
    return false;
}

static bool read_outage(socket_settings_t *settings)
{
    const char *text = variable_text("TENON_PEER_TIMEOUT"), *rest = text;
    if (!text)
        return true;
    settings->outage_seconds = take_number(&rest, LONGEST_OUTAGE_SECONDS);
    if (!*rest && settings->outage_seconds >= 0)
        return true;
    TENON_WARN("TENON_PEER_TIMEOUT is '%s', but has to be a number of seconds from 0 to %d", text,
               LONGEST_OUTAGE_SECONDS);
    return false;
}

static int read_amount(const char *name, int usual)
{
    int64_t number = variable_number(name, usual);
    return (int)MAX(0, MIN(number, INT_MAX));
}

bool socket_read_settings(socket_settings_t *settings)
{
    *settings = (socket_settings_t){
        .retries = variable_number("NCCL_SOCKET_RETRY_CNT", USUAL_RETRIES),
        .retry_sleep_ms = read_amount("NCCL_SOCKET_RETRY_SLEEP_MSEC", USUAL_RETRY_SLEEP_MS),
        .receive_buffer = read_amount("NCCL_SOCKET_RCVBUF", 0),
        .send_buffer = read_amount("NCCL_SOCKET_SNDBUF", 0),
        .outage_seconds = USUAL_OUTAGE_SECONDS,
    };
    return read_ports(settings) && read_outage(settings);
}

bool socket_set(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static bool set_buffer(int fd, int name, int bytes)
{
    return bytes <= 0 || socket_set(fd, SOL_SOCKET, name, bytes);
}

/* The usual soft limit, 1024, is too low for a few hundred ranks, and few hosts raise it. */
void socket_leave_room(int fd)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max ||
        (rlim_t)fd < limit.rlim_cur / 2)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* Accepted sockets inherit these options from their listener. */
int socket_open(int family, const socket_settings_t *settings)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
        set_buffer(fd, SO_RCVBUF, settings->receive_buffer) &&
        set_buffer(fd, SO_SNDBUF, settings->send_buffer)) {
        socket_leave_room(fd);
        return fd;
    }
    TENON_WARN("cannot open a socket: %m");
    if (fd >= 0)
        close(fd);
    return -1;
}

int socket_probe_seconds(const socket_settings_t *settings)
{
    int outage = settings->outage_seconds;
    return outage == 0 ? LONGEST_PROBE_SECONDS : MAX(1, MIN(outage / 4, LONGEST_PROBE_SECONDS));
}

void socket_keep_alive(int fd, const socket_settings_t *settings)
{
    int interval = socket_probe_seconds(settings), outage = settings->outage_seconds;
    socket_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, interval);
    socket_set(fd, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    socket_set(fd, IPPROTO_TCP, TCP_KEEPCNT,
               outage == 0 ? MOST_PROBES : MIN(outage / interval + 2, MOST_PROBES));
    socket_set(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

int64_t coarse_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
