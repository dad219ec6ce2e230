/*
 * The limit: one plain socket each way. The build defines NAME, and HEADER: bytes that go before
 * each message and mean nothing. Which of 0 and 64 is faster depends on the processor.
 */
#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/networks/peers/peer.h"

struct endpoint {
    int fd;
};

const char peer_name[] = NAME;

static endpoint_t *open_endpoint(void)
{
    endpoint_t *endpoint = malloc(sizeof *endpoint);
    if (!endpoint || (endpoint->fd = socket(AF_INET, SOCK_STREAM, 0)) < 0 ||
        setsockopt(endpoint->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        err(EXIT_FAILURE, "socket");
    return endpoint;
}

endpoint_t *peer_listen(void *handle)
{
    endpoint_t *listener = open_endpoint();
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(listener->fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener->fd, 1) != 0 ||
        getsockname(listener->fd, handle, &(socklen_t){sizeof address}) != 0)
        err(EXIT_FAILURE, "listen");
    return listener;
}

void peer_accept(endpoint_t *listener)
{
    int fd = accept(listener->fd, NULL, NULL);
    if (fd < 0)
        err(EXIT_FAILURE, "accept");
    close(listener->fd);
    listener->fd = fd;
}

endpoint_t *peer_connect(const void *handle)
{
    endpoint_t *endpoint = open_endpoint();
    if (connect(endpoint->fd, handle, sizeof(struct sockaddr_in)) != 0)
        err(EXIT_FAILURE, "connect");
    return endpoint;
}

void peer_close(endpoint_t *endpoint)
{
    close(endpoint->fd);
    free(endpoint);
}

bool peer_start(transfer_t *transfer, bool is_oldest)
{
    if (is_oldest && transfer->is_send)
        peer_advance(transfer);
    return true;
}

void peer_advance(transfer_t *transfer)
{
    char header[HEADER + 1] = "";
    size_t of_header = MIN(transfer->moved, sizeof header - 1),
           of_data = transfer->moved - of_header;
    struct iovec pieces[] = {{header, HEADER - of_header},
                             {transfer->data + of_data, transfer->size - of_data}};
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 2};
    int fd = transfer->endpoint->fd;
    ssize_t count;
    if (pieces[0].iov_len > 0)
        count = transfer->is_send ? sendmsg(fd, &message, MSG_DONTWAIT)
                                  : recvmsg(fd, &message, MSG_DONTWAIT);
    else
        count = transfer->is_send ? send(fd, pieces[1].iov_base, pieces[1].iov_len, MSG_DONTWAIT)
                                  : recv(fd, pieces[1].iov_base, pieces[1].iov_len, MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN)
        err(EXIT_FAILURE, "%s", transfer->is_send ? "send" : "recv");
    transfer->moved += (size_t)MAX(count, 0);
    transfer->is_done = transfer->moved == HEADER + transfer->size;
}
