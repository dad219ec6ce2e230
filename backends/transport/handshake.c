#include "backends/transport/handshake.h"

#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/random.h>
#include <unistd.h>

#include "backends/log.h"

enum {
    TOKEN_BYTES = sizeof((handshake_call_t){0}.token),
    /* Silent callers that may wait. Beyond that the oldest goes, so they cannot use up the files.
     */
    MAX_VISITORS = 256,
    /* A peer whose machine has vanished is given up after a minute of silence. */
    PROBE_AFTER_SECONDS = 30,
    PROBE_EVERY_SECONDS = 5,
    PROBES = 6,
};

/* What a transport_address_t holds. */
typedef struct {
    uint8_t magic[4];
    uint8_t protocol;
    uint8_t ip_version;
    uint16_t port; /* big-endian */
    uint8_t ip[16];
    uint8_t token[TOKEN_BYTES];
} card_t;

_Static_assert(sizeof(card_t) == sizeof(transport_address_t), "a card is an address");

static const uint8_t card_magic[4] = {'T', 'n', 'o', 'n'};

/* The first bytes that a caller sends. */
typedef struct {
    uint8_t token[TOKEN_BYTES];
    uint64_t label; /* little-endian */
} greeting_t;

/* A caller that has not yet shown the token. */
typedef struct visitor {
    TAILQ_ENTRY(visitor) queue;
    handshake_link_t link;
    greeting_t greeting;
    size_t received;
} visitor_t;

struct handshake_listener {
    int fd;
    uint8_t token[TOKEN_BYTES];
    TAILQ_HEAD(, visitor) visitors;
    int visitor_count;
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

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* Accepted sockets inherit these options from their listener. */
static int open_socket(int family)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1) &&
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_SECONDS) &&
        set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_SECONDS) &&
        set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, PROBES))
        return fd;
    TENON_WARN("cannot open a socket: %m");
    if (fd >= 0)
        close(fd);
    return -1;
}

/* Listening */

static card_t write_card(const ip_address_t *bound, handshake_protocol_t protocol,
                         const uint8_t *token)
{
    card_t card = {.protocol = (uint8_t)protocol};
    memcpy(card.magic, card_magic, sizeof card.magic);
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

handshake_listener_t *handshake_listen(const interface_t *interface, handshake_protocol_t protocol,
                                       transport_address_t *address)
{
    int fd = open_socket(interface->address.any.sa_family);
    if (fd < 0)
        return NULL;

    ip_address_t bound = interface->address;
    socklen_t length = sizeof bound;
    handshake_listener_t *listener = calloc(1, sizeof *listener);
    if (!listener || getrandom(listener->token, TOKEN_BYTES, 0) != TOKEN_BYTES ||
        bind(fd, &bound.any, length) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &bound.any, &length) != 0) {
        TENON_WARN("cannot listen on %s: %m", interface->name);
        free(listener);
        close(fd);
        return NULL;
    }
    listener->fd = fd;
    TAILQ_INIT(&listener->visitors);

    card_t card = write_card(&bound, protocol, listener->token);
    memcpy(address, &card, sizeof card);
    return listener;
}

/* Takes as long for a near miss as for any other. */
static bool is_same_token(const uint8_t *a, const uint8_t *b)
{
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < TOKEN_BYTES; i++)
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
    TENON_INFO("dropped a connection from %s: %s", ip_text(&visitor->link.peer).text, why);
    close(visitor->link.fd);
    forget(listener, visitor);
}

/* True once the visitor has shown the token. Unless it is still to speak, it leaves the queue. */
static bool hear(handshake_listener_t *listener, visitor_t *visitor, handshake_link_t *link)
{
    ssize_t got = recv(visitor->link.fd, (char *)&visitor->greeting + visitor->received,
                       sizeof visitor->greeting - visitor->received, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got <= 0) {
        turn_away(listener, visitor, "it left without a token");
        return false;
    }
    visitor->received += (size_t)got;
    if (visitor->received < sizeof visitor->greeting)
        return false;
    if (!is_same_token(visitor->greeting.token, listener->token)) {
        turn_away(listener, visitor, "its token is wrong");
        return false;
    }
    *link = visitor->link;
    link->label = le64toh(visitor->greeting.label);
    forget(listener, visitor);
    return true;
}

/* Linux reports the troubles of a waiting connection as errors of accept. */
static bool is_callers_fault(int error)
{
    return error == ECONNABORTED || error == EPROTO || error == ENETDOWN || error == ENETUNREACH ||
           error == EHOSTDOWN || error == EHOSTUNREACH || error == ENONET || error == EPERM;
}

static transport_status_t let_in(handshake_listener_t *listener, visitor_t **visitor)
{
    handshake_link_t link = {0};
    socklen_t length = sizeof link.peer;
    link.fd = accept4(listener->fd, &link.peer.any, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (link.fd < 0) {
        if (errno == EAGAIN || errno == EINTR || is_callers_fault(errno))
            return TRANSPORT_PENDING;
        TENON_WARN("cannot accept a connection: %m");
        return TRANSPORT_SYSTEM_ERROR;
    }
    *visitor = calloc(1, sizeof **visitor);
    if (!*visitor) {
        TENON_WARN("no memory for a connection from %s", ip_text(&link.peer).text);
        close(link.fd);
        return TRANSPORT_SYSTEM_ERROR;
    }
    (*visitor)->link = link;
    TAILQ_INSERT_TAIL(&listener->visitors, *visitor, queue);
    listener->visitor_count++;
    return TRANSPORT_OK;
}

transport_status_t handshake_accept(handshake_listener_t *listener, handshake_link_t *link)
{
    visitor_t *next;
    for (visitor_t *visitor = TAILQ_FIRST(&listener->visitors); visitor; visitor = next) {
        next = TAILQ_NEXT(visitor, queue);
        if (listener->visitor_count > MAX_VISITORS)
            turn_away(listener, visitor, "it has been silent for longest");
        else if (hear(listener, visitor, link))
            return TRANSPORT_OK;
    }

    visitor_t *visitor;
    transport_status_t status = let_in(listener, &visitor);
    if (status != TRANSPORT_OK)
        return status;
    return hear(listener, visitor, link) ? TRANSPORT_OK : TRANSPORT_PENDING;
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

/* Calling */

static bool read_card(const card_t *card, const interface_t *interface,
                      handshake_protocol_t protocol, ip_address_t *peer)
{
    if (memcmp(card->magic, card_magic, sizeof card_magic) != 0 ||
        (card->ip_version != 4 && card->ip_version != 6)) {
        TENON_WARN("cannot connect: the peer's handle is not one of Tenon's");
        return false;
    }
    if (card->protocol != protocol) {
        TENON_WARN("cannot connect: the peer speaks protocol %d and this library %d; "
                   "use the same transport on every rank",
                   card->protocol, protocol);
        return false;
    }
    if (card->ip_version == 4) {
        peer->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = card->port};
        memcpy(&peer->v4.sin_addr, card->ip, sizeof peer->v4.sin_addr);
        return true;
    }
    peer->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = card->port};
    memcpy(&peer->v6.sin6_addr, card->ip, sizeof peer->v6.sin6_addr);
    /* Interface numbers mean nothing on another machine, so this side supplies its own. */
    if (IN6_IS_ADDR_LINKLOCAL(&peer->v6.sin6_addr))
        peer->v6.sin6_scope_id = if_nametoindex(interface->name);
    return true;
}

static transport_status_t unreachable(const handshake_call_t *call)
{
    TENON_WARN("cannot connect to %s: %m", ip_text(&call->link.peer).text);
    return TRANSPORT_PEER_LOST;
}

transport_status_t handshake_dial(handshake_call_t *call, const interface_t *interface,
                                  handshake_protocol_t protocol, const transport_address_t *address,
                                  uint64_t label)
{
    card_t card;
    memcpy(&card, address, sizeof card);
    *call = (handshake_call_t){.link = {.fd = -1, .label = label}};
    memcpy(call->token, card.token, sizeof call->token);
    if (!read_card(&card, interface, protocol, &call->link.peer))
        return TRANSPORT_PEER_LOST;

    int fd = open_socket(call->link.peer.any.sa_family);
    if (fd < 0)
        return TRANSPORT_SYSTEM_ERROR;
    if (connect(fd, &call->link.peer.any, sizeof call->link.peer) != 0 && errno != EINPROGRESS) {
        transport_status_t status = unreachable(call);
        close(fd);
        return status;
    }
    call->link.fd = fd;
    return TRANSPORT_OK;
}

transport_status_t handshake_greet(handshake_call_t *call)
{
    greeting_t greeting = {.label = htole64(call->link.label)};
    memcpy(greeting.token, call->token, sizeof greeting.token);

    /* Until the socket is connected this gives EAGAIN, and then the result of connecting. */
    while (call->sent < sizeof greeting) {
        ssize_t sent = send(call->link.fd, (char *)&greeting + call->sent,
                            sizeof greeting - call->sent, MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EAGAIN || errno == EINTR ? TRANSPORT_PENDING : unreachable(call);
        call->sent += (uint8_t)sent;
    }
    return TRANSPORT_OK;
}
