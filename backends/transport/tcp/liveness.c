#include "backends/transport/tcp/liveness.h"

#include <netinet/tcp.h>
#include <sys/param.h>

enum {
    LONGEST_BACKOFF_SECONDS = 120, /* between two of Linux's retransmissions */
    /* Only a process that is killed, or no longer polls, leaves a connection to this limit. */
    KERNEL_TIMEOUT_MS = 7 * 24 * 60 * 60 * 1000,
};

void liveness_begin(int fd, const socket_settings_t *settings)
{
    socket_set(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, KERNEL_TIMEOUT_MS);
    socket_keep_alive(fd, settings);
}

void liveness_end(int fd)
{
    socket_set(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
}

bool liveness_is_due(int64_t *next_check, const socket_settings_t *settings)
{
    int64_t now = coarse_milliseconds();
    if (now < *next_check)
        return false;
    *next_check = now + (int64_t)socket_probe_seconds(settings) * 500;
    return settings->outage_seconds > 0;
}

bool liveness_is_lost(int fd, const socket_settings_t *settings)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    bool is_unanswered = info.tcpi_retransmits > 0 || info.tcpi_probes > 2;
    uint32_t silence_ms = MIN(info.tcpi_last_ack_recv, info.tcpi_last_data_recv);

    /* Silence outlasts an outage: it begins at the last answer, and ends at the next attempt. */
    int outage = settings->outage_seconds;
    int allowed = outage + 2 * MIN(outage, LONGEST_BACKOFF_SECONDS);
    return is_unanswered && silence_ms / 1000 >= (uint32_t)allowed;
}
