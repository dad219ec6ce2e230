/* The calling end of a handshake. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/greeting.h"

/* A crowded listener resets callers that are slow to greet. So many of those are no retries. */
enum {
    FREE_RESETS = 200
};

static bool read_card(const card_t *card, const interface_t *interface,
                      handshake_protocol_t protocol, ip_address_t *peer)
{
    if (memcmp(card->magic, CARD_MAGIC, sizeof card->magic) != 0 ||
        (card->ip_version != 4 && card->ip_version != 6)) {
        TENON_WARN("cannot connect: the peer's handle is not one of Tenon's");
        return false;
    }
    if (card->protocol != protocol) {
        TENON_WARN("cannot connect: the peer speaks protocol %d and this library %d; "
                   "use the same transport and release on every rank",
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

/*
 * Rules that route by source then send the data through the interface. Where they would not, its
 * address might have no way back, so the kernel chooses the source.
 */
static bool bind_to_interface(const handshake_call_t *call)
{
    const ip_address_t *source = &call->interface->address;
    if (!interface_leads_to(call->interface, &call->link.peer))
        return false;
    /* This only saves ports, and emulators lack it. */
    (void)socket_set(call->link.fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    return bind(call->link.fd, &source->any, sizeof *source) == 0;
}

/* Each of these steps gives 0 when it is done, EAGAIN while it is not, or an error. */

static int start_attempt(handshake_call_t *call)
{
    call->retry_at = 0;
    call->sent = 0;
    if (!call->is_bound)
        call->is_bound = bind_to_interface(call);
    if (connect(call->link.fd, &call->link.peer.any, sizeof call->link.peer) == 0 ||
        errno == EINPROGRESS)
        return 0;
    return errno == EAGAIN ? EADDRNOTAVAIL : errno;
}

static int send_greeting(handshake_call_t *call)
{
    const handshake_link_t *link = &call->link;
    greeting_t greeting = {.label = htole64(link->label),
                           .bundle_id = link->bundle.id,
                           .index = link->bundle.index,
                           .last_index = link->bundle.last_index};
    memcpy(greeting.token, call->token, sizeof greeting.token);

    /* Until the socket is connected this gives EAGAIN, and then the result of connecting. */
    while (call->sent < sizeof greeting) {
        ssize_t sent = send(link->fd, (char *)&greeting + call->sent, sizeof greeting - call->sent,
                            MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EINTR ? EAGAIN : errno;
        call->sent += (uint8_t)sent;
    }
    return 0;
}

/*
 * A kernel whose backlog is full answers a SYN and then forgets the caller, which believes that it
 * is connected. Only an acknowledgement of data shows that the other end has a socket.
 */
static int await_acknowledgement(const handshake_call_t *call)
{
    int unacknowledged = 0;
    ioctl(call->link.fd, SIOCOUTQ, &unacknowledged);
    if (unacknowledged == 0)
        return 0;
    /* Unlike SO_ERROR, this does not report troubles that TCP is still working round. */
    if (send(call->link.fd, "", 0, MSG_NOSIGNAL) == 0 || errno == EINTR)
        return EAGAIN;
    int error = errno;
    /* If the acknowledgement has come since, the listener has the call, and it is not made twice.
     */
    ioctl(call->link.fd, SIOCOUTQ, &unacknowledged);
    return unacknowledged == 0 ? 0 : error;
}

/* What a restarting switch, a firewall that reloads or a crowded machine can cause. */
static bool may_pass(int error)
{
    return error == ECONNREFUSED || error == ECONNRESET || error == EPIPE || error == ETIMEDOUT ||
           error == EHOSTUNREACH || error == ENETUNREACH || error == EHOSTDOWN ||
           error == ENETDOWN || error == ENONET || error == EADDRNOTAVAIL || error == EACCES ||
           error == EPERM || error == ENOPROTOOPT || error == ENOBUFS || error == EINVAL;
}

static transport_status_t retry_later(handshake_call_t *call, int error)
{
    const socket_settings_t *settings = &call->interface->settings;
    errno = error;
    call->retry_at = coarse_milliseconds();
    if (error == ECONNRESET && call->resets < FREE_RESETS) {
        call->resets++;
    } else if (may_pass(error) && call->retries != settings->retries) {
        int64_t sleep_ms = (int64_t)++call->retries * settings->retry_sleep_ms;
        call->retry_at += sleep_ms;
        TENON_INFO("cannot connect to %s yet: %m; trying again in %" PRId64 " ms",
                   ip_text(&call->link.peer).text, sleep_ms);
    } else {
        TENON_WARN("cannot connect to %s from %s: %m (after %" PRIu32 " retries)",
                   ip_text(&call->link.peer).text, call->interface->name, call->retries);
        return TRANSPORT_PEER_LOST;
    }
    /* This dissolves what is left of the attempt, and keeps the options and the descriptor. */
    const struct sockaddr nobody = {.sa_family = AF_UNSPEC};
    (void)connect(call->link.fd, &nobody, sizeof nobody);
    return TRANSPORT_PENDING;
}

transport_status_t handshake_dial(handshake_call_t *call, const interface_t *interface,
                                  handshake_protocol_t protocol, const transport_address_t *address,
                                  uint64_t label)
{
    card_t card;
    memcpy(&card, address, sizeof card);
    *call = (handshake_call_t){.link = {.fd = -1, .label = label}, .interface = interface};
    memcpy(call->token, card.token, sizeof call->token);
    if (!read_card(&card, interface, protocol, &call->link.peer))
        return TRANSPORT_PEER_LOST;

    call->link.fd = socket_open(call->link.peer.any.sa_family, &interface->settings);
    if (call->link.fd < 0)
        return TRANSPORT_SYSTEM_ERROR;
    int error = start_attempt(call);
    if (error && retry_later(call, error) != TRANSPORT_PENDING) {
        close(call->link.fd);
        return TRANSPORT_PEER_LOST;
    }
    return TRANSPORT_OK;
}

transport_status_t handshake_greet(handshake_call_t *call)
{
    if (call->retry_at && coarse_milliseconds() < call->retry_at)
        return TRANSPORT_PENDING;
    int error = call->retry_at ? start_attempt(call) : 0;
    if (!error)
        error = send_greeting(call);
    if (!error)
        error = await_acknowledgement(call);
    if (!error)
        return TRANSPORT_OK;
    return error == EAGAIN ? TRANSPORT_PENDING : retry_later(call, error);
}
