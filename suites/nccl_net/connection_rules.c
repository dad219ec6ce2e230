/* Rules on making and closing connections. */
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "suites/nccl_net/rules.h"

enum {
    RETRIES = 20,
    CONNECTIONS = 4
};

void rule_handle_size(void)
{
    net_t net = net_start();
    listener_open(&net);
}

/* NCCL closes some listeners without ever accepting. */
void rule_close_listener(void)
{
    net_t net = net_start();
    CALL_OK(closeListen, .listenComm = listener_open(&net).comm);
}

/* Before v5 it may block, but not on the peer: NCCL connects and then accepts on one thread. */
void rule_connect_returns(void)
{
    net_t net = net_start();
    listener_t listener = listener_open(&net);
    int tries = FACT(connections_are_polled) ? RETRIES : 1;
    while (tries-- > 0 && !net_connect(&net, listener.handle))
        check_yield();
}

static void accept_nobody(const net_t *net, const listener_t *listener)
{
    CHECK(!net_accept(net, listener->comm), "gave a comm, though nobody had connected");
}

void rule_accept_returns(void)
{
    net_t net = net_start();
    listener_t listener = listener_open(&net);
    accept_nobody(&net, &listener);
}

void rule_accept_retried(void)
{
    net_t net = net_start();
    listener_t listener = listener_open(&net);
    for (int i = 0; i < RETRIES; i++)
        accept_nobody(&net, &listener);
    link_accept(&net, listener, NULL);
}

void rule_connect(void)
{
    net_t net = net_start();
    link_t link = link_open(&net);
    check_suffices();
    link_close(&link);
    net_finalize(&net);
}

void rule_null_device_handle(void)
{
    net_t net = net_start();
    net.omits_device_handle = true;
    link_t link = link_open(&net);
    link_close(&link);
}

void rule_many_connections(void)
{
    net_t net = net_start();
    listener_t listeners[CONNECTIONS];
    void *senders[CONNECTIONS];
    link_t links[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i++)
        listeners[i] = listener_open(&net);
    for (int i = CONNECTIONS - 1; i >= 0; i--)
        senders[i] = net_connect(&net, listeners[i].handle);
    for (int i = 0; i < CONNECTIONS; i++)
        links[i] = link_accept(&net, listeners[i], senders[i]);
    for (int i = 0; i < CONNECTIONS; i++) {
        link_try(&links[i]);
        link_close(&links[i]);
    }
}

void rule_two_processes(void)
{
    net_t net = net_start();
    size_t size = net_handle_size();
    listener_t listener = listener_open(&net);
    char handles[2 * CHECK_MAX_GATHER];
    check_gather(listener.handle, handles, size);
    memcpy(listener.handle, handles + (check->rank == 0 ? size : 0), size);

    /* A ring of two: each rank sends to the other, and both run the same traffic. */
    link_t ring = link_accept(&net, listener, NULL);
    link_carry(&ring, &(traffic_t){.count = 6, TRAFFIC_SIZES(1, 4096, 300000)});
    check_barrier();
    link_close(&ring);
    net_finalize(&net);
}

static void *use_connections(void *net)
{
    for (int i = 0; i < 3; i++) {
        link_t link = link_open(net);
        link_carry(&link, &(traffic_t){.count = 16, TRAFFIC_SIZES(64, 20000)});
        link_close(&link);
    }
    return NULL;
}

void rule_threads(void)
{
    net_t net = net_start();
    pthread_t other = start_thread(use_connections, &net);
    use_connections(&net);
    pthread_join(other, NULL);
}

typedef struct {
    link_t link;
    atomic_bool done;
} busy_link_t;

static void *move_data(void *argument)
{
    busy_link_t *busy = argument;
    link_carry(&busy->link, &(traffic_t){.count = 64, TRAFFIC_SIZES(64, 20000)});
    busy->done = true;
    return NULL;
}

void rule_register_in_traffic(void)
{
    net_t net = net_start();
    busy_link_t busy = {.link = link_open(&net)};
    pthread_t other = start_thread(move_data, &busy);
    for (int i = 0; !busy.done; i++, check_yield()) {
        void *comm = i % 2 ? busy.link.send : busy.link.receive;
        net_buffer_t buffer = buffer_open(comm, 4096, "the registered buffer");
        buffer_close(comm, &buffer);
    }
    pthread_join(other, NULL);
}

static int open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        check_skip("/proc is not mounted");
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

void rule_descriptors(void)
{
    net_t net = net_start();
    int before = 0;
    for (int i = 0; i <= CONNECTIONS; i++) {
        link_t link = link_open(&net);
        link_try(&link);
        link_close(&link);
        /* The first connection may open what the rest share. */
        if (i == 0)
            before = open_descriptors();
    }
    int leaked = open_descriptors() - before;
    CHECK(leaked < CONNECTIONS, "%d connections left %d descriptors open", CONNECTIONS, leaked);
}
