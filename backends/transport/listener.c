/*
 * The listening end of a handshake. A rightful caller that is slow to greet cannot be told from a
 * stranger. So the kernel holds silent callers where it can, only a few may wait here, and one that
 * is turned away is reset before it sees its greeting acknowledged, which makes it dial again.
 */
#include <endian.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/random.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/greeting.h"

enum {
    BACKLOG = 65535, /* the kernel cuts it to net.core.somaxconn */
    DEFER_SECONDS = 60,
    MAX_VISITORS = 256,
    ACCEPTS_PER_CALL = 64,
};

/* A caller that has not yet shown the token. */
typedef struct visitor {
    TAILQ_ENTRY(visitor) queue;
    handshake_link_t link;
    greeting_t greeting;
    size_t received;
} visitor_t;

struct handshake_listener {
    int fd;
    uint8_t token[HANDSHAKE_TOKEN_BYTES];
    TAILQ_HEAD(, visitor) visitors;
    int visitor_count;
};

/* Opening */

static card_t write_card(const ip_address_t *bound, handshake_protocol_t protocol,
                         const uint8_t *token)
{
    card_t card = {.protocol = (uint8_t)protocol};
    memcpy(card.magic, CARD_MAGIC, sizeof card.magic);
    memcpy(card.token, token, sizeof card.token);
    if (bound->any.sa_family == AF_INET6) {
        card.ip_version = 6;
        card.port = bound->v6.sin6_port;
        memcpy(card.ip, &bound->v6.sin6_addr, sizeof bound->v6.sin6_addr);
    } else {
        card.ip_version = 4;
        card.port = bound->v4.sin_port;
        memcpy(card.ip, &bound->v4.sin_addr, sizeof bound->v4.sin_addr);
    }
    return card;
}

/* Port 0 is any. Gives -1 with errno set, and warns unless the port is taken. */
static int listen_at(const interface_t *interface, int port)
{
    ip_address_t address = interface->address;
    *(address.any.sa_family == AF_INET6 ? &address.v6.sin6_port : &address.v4.sin_port) =
        htons((uint16_t)port);
    int fd = socket_open(address.any.sa_family, &interface->settings);
    if (fd < 0)
        return -1;
    socket_set(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, DEFER_SECONDS);
    /* Or else each connection would hold a port of the range, until a minute after it closed. */
    if (port != 0)
        socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(fd, &address.any, sizeof address) == 0 && listen(fd, BACKLOG) == 0)
        return fd;

    int error = errno;
    if (error != EADDRINUSE)
        TENON_WARN("cannot listen on %s, at %s: %m", interface->name, ip_text(&address).text);
    close(fd);
    errno = error;
    return -1;
}

/* Ranks on one machine share the range, so each search starts at a random place. */
static int listen_in_range(const interface_t *interface, unsigned random)
{
    int first = interface->settings.first_port, last = interface->settings.last_port;
    int count = last - first + 1, start = (int)(random % (unsigned)count);
    for (int i = 0; i < count; i++) {
        int fd = listen_at(interface, first + (start + i) % count);
        if (fd >= 0 || errno != EADDRINUSE)
            return fd;
    }
    TENON_WARN("cannot listen on %s: every port of %s is in use", interface->name,
               first ? "TENON_PORT_RANGE" : "net.ipv4.ip_local_port_range");
    return -1;
}

handshake_listener_t *handshake_listen(const interface_t *interface, handshake_protocol_t protocol,
                                       transport_address_t *address)
{
    unsigned random;
    handshake_listener_t *listener = calloc(1, sizeof *listener);
    if (!listener || getrandom(&random, sizeof random, 0) != sizeof random ||
        getrandom(listener->token, sizeof listener->token, 0) != sizeof listener->token) {
        TENON_WARN("cannot make a listener: %m");
        free(listener);
        return NULL;
    }
    TAILQ_INIT(&listener->visitors);
    listener->fd = listen_in_range(interface, random);
    if (listener->fd < 0) {
        free(listener);
        return NULL;
    }

    ip_address_t bound = interface->address;
    getsockname(listener->fd, &bound.any, &(socklen_t){sizeof bound});
    card_t card = write_card(&bound, protocol, listener->token);
    memcpy(address, &card, sizeof card);
    return listener;
}

/* Visitors */

/* Takes as long for a near miss as for any other. */
static bool is_same_token(const uint8_t *a, const uint8_t *b)
{
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < HANDSHAKE_TOKEN_BYTES; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}

static void forget(handshake_listener_t *listener, visitor_t *visitor)
{
    TAILQ_REMOVE(&listener->visitors, visitor, queue);
    listener->visitor_count--;
    free(visitor);
}

static void turn_away(handshake_listener_t *listener, visitor_t *visitor, const char *why)
{
    const struct linger reset = {.l_onoff = 1};
    setsockopt(visitor->link.fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close(visitor->link.fd);
    TENON_INFO("dropped a connection from %s: %s", ip_text(&visitor->link.peer).text, why);
    forget(listener, visitor);
}

typedef enum {
    VISITOR_ADMITTED,
    VISITOR_SILENT, /* the only kind that stays in the queue */
    VISITOR_DROPPED,
} verdict_t;

static verdict_t hear(handshake_listener_t *listener, visitor_t *visitor, handshake_link_t *link)
{
    const greeting_t *greeting = &visitor->greeting;
    ssize_t got = recv(visitor->link.fd, (char *)&visitor->greeting + visitor->received,
                       sizeof *greeting - visitor->received, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return VISITOR_SILENT;
    if (got <= 0) {
        turn_away(listener, visitor, "it left without a token");
        return VISITOR_DROPPED;
    }
    visitor->received += (size_t)got;
    if (visitor->received < sizeof *greeting)
        return VISITOR_SILENT;
    if (!is_same_token(greeting->token, listener->token)) {
        turn_away(listener, visitor, "its token is wrong");
        return VISITOR_DROPPED;
    }
    *link = visitor->link;
    link->label = le64toh(greeting->label);
    link->bundle = (handshake_bundle_t){greeting->bundle_id, greeting->index, greeting->last_index};
    forget(listener, visitor);
    return VISITOR_ADMITTED;
}

/* Makes room. True if the oldest visitor has greeted at the last moment. */
static bool dismiss_oldest(handshake_listener_t *listener, handshake_link_t *link)
{
    visitor_t *oldest = TAILQ_FIRST(&listener->visitors);
    /* A greeting that comes after this last look is not acknowledged before the reset leaves. */
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see TAILQ_REMOVE change the head */
    socket_set(oldest->link.fd, IPPROTO_TCP, TCP_QUICKACK, 0);
    verdict_t verdict = hear(listener, oldest, link);
    if (verdict == VISITOR_SILENT)
        turn_away(listener, oldest, "it has not greeted, and has to call again");
    return verdict == VISITOR_ADMITTED;
}

/* Linux reports the troubles of a waiting connection as errors of accept. */
static bool is_callers_fault(int error)
{
    return error == ECONNABORTED || error == EPROTO || error == ENETDOWN || error == ENETUNREACH ||
           error == EHOSTDOWN || error == EHOSTUNREACH || error == ENONET || error == EPERM ||
           error == ENOPROTOOPT || error == EOPNOTSUPP;
}

/* Takes over the link's socket. */
static visitor_t *let_in(handshake_listener_t *listener, const handshake_link_t *link)
{
    visitor_t *visitor = calloc(1, sizeof *visitor);
    if (!visitor) {
        TENON_WARN("no memory for a connection from %s", ip_text(&link->peer).text);
        close(link->fd);
        return NULL;
    }
    visitor->link = *link;
    TAILQ_INSERT_TAIL(&listener->visitors, visitor, queue);
    listener->visitor_count++;
    return visitor;
}

static transport_status_t accept_new(handshake_listener_t *listener, handshake_link_t *link)
{
    for (int i = 0; i < ACCEPTS_PER_CALL; i++) {
        handshake_link_t fresh = {0};
        fresh.fd = accept4(listener->fd, &fresh.peer.any, &(socklen_t){sizeof fresh.peer},
                           SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fresh.fd >= 0) {
            socket_leave_room(fresh.fd);
            visitor_t *visitor = let_in(listener, &fresh);
            if (!visitor)
                return TRANSPORT_SYSTEM_ERROR;
            if (hear(listener, visitor, link) == VISITOR_ADMITTED ||
                (listener->visitor_count > MAX_VISITORS && dismiss_oldest(listener, link)))
                return TRANSPORT_OK;
        } else if ((errno == EMFILE || errno == ENFILE) && listener->visitor_count > 0) {
            if (dismiss_oldest(listener, link))
                return TRANSPORT_OK;
        } else if (errno == EAGAIN || errno == EINTR || is_callers_fault(errno)) {
            break;
        } else {
            TENON_WARN("cannot accept a connection: %m");
            return TRANSPORT_SYSTEM_ERROR;
        }
    }
    return TRANSPORT_PENDING;
}

transport_status_t handshake_accept(handshake_listener_t *listener, handshake_link_t *link)
{
    visitor_t *next;
    for (visitor_t *visitor = TAILQ_FIRST(&listener->visitors); visitor; visitor = next) {
        next = TAILQ_NEXT(visitor, queue);
        if (hear(listener, visitor, link) == VISITOR_ADMITTED)
            return TRANSPORT_OK;
    }
    return accept_new(listener, link);
}

void handshake_close_listener(handshake_listener_t *listener)
{
    visitor_t *next;
    for (visitor_t *visitor = TAILQ_FIRST(&listener->visitors); visitor; visitor = next) {
        next = TAILQ_NEXT(visitor, queue);
        turn_away(listener, visitor, "the listener closed");
    }
    close(listener->fd);
    free(listener);
}
