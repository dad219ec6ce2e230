#include "backends/transport/tcp/liveness.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
    LONGEST_BACKOFF_SECONDS = 120,     /* between two of Linux's retransmissions */
    SHORTEST_LINGER_SECONDS = 15 * 60, /* for a live peer to take finished sends */
    /* Only a process that is killed, or no longer polls, leaves a connection to this limit. */
    KERNEL_TIMEOUT_MS = 7 * 24 * 60 * 60 * 1000,
};

/* Silence outlasts an outage: it begins at the last answer, and ends at the next attempt. */
static int allowed_silence(const socket_settings_t *settings)
{
    return settings->outage_seconds + 2 * MIN(settings->outage_seconds, LONGEST_BACKOFF_SECONDS);
}

void liveness_begin(int fd, const socket_settings_t *settings)
{
    socket_set(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, KERNEL_TIMEOUT_MS);
    socket_keep_alive(fd, settings);
}

void liveness_end(int fd, const socket_settings_t *settings)
{
    int seconds = MAX(allowed_silence(settings), SHORTEST_LINGER_SECONDS);
    socket_set(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, seconds * 1000);
}

bool liveness_is_due(int64_t *next_check, const socket_settings_t *settings)
{
    int64_t now = coarse_milliseconds();
    if (now < *next_check)
        return false;
    *next_check = now + (int64_t)socket_probe_seconds(settings) * 500;
    return true;
}

static struct tcp_info info_of(int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

bool liveness_is_lost(int fd, const socket_settings_t *settings)
{
    struct tcp_info info = info_of(fd);
    bool is_unanswered = info.tcpi_retransmits > 0 || info.tcpi_probes > 2;
    uint32_t silence_ms = MIN(info.tcpi_last_ack_recv, info.tcpi_last_data_recv);
    return settings->outage_seconds > 0 && is_unanswered &&
           silence_ms / 1000 >= (uint32_t)allowed_silence(settings);
}

bool liveness_is_in_doubt(int fd)
{
    struct tcp_info info = info_of(fd);
    int queued;
    return info.tcpi_state == TCP_ESTABLISHED && info.tcpi_probes > 0 &&
           ioctl(fd, SIOCOUTQ, &queued) == 0 && queued == 0;
}

/* Neither option changes. Setting the first sends a probe that is overdue, and the second data. */
void liveness_try_again(int fd, const socket_settings_t *settings)
{
    socket_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, socket_probe_seconds(settings));
    socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}
