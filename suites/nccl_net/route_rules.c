/*
 * Rules on interfaces and routes. Each builds a machine with two linked interfaces, in a network
 * namespace that ends with the rule's process and that no packet can leave.
 */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "suites/nccl_net/rules.h"
#include "suites/nccl_net/sockets.h"

/* If `ip` stops early, `cat` takes the rest of its input, so that no SIGPIPE ends the rule. */
static void ip(const char *commands)
{
    /* NOLINTNEXTLINE(cert-env33-c): the command is a constant */
    FILE *batch = popen("PATH=$PATH:/usr/sbin:/sbin; ip -batch - || ! cat >/dev/null", "we");
    if (!batch || fputs(commands, batch) < 0 || pclose(batch) != 0)
        check_skip("`ip`, of iproute2, could not set up the interfaces");
}

static bool write_setting(const char *path, const char *format, unsigned number)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    fprintf(file, format, number);
    return fclose(file) == 0;
}

static bool enter_namespace(void)
{
    unsigned user = geteuid();
    return unshare(CLONE_NEWNET) == 0 || (unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 &&
                                          write_setting("/proc/self/uid_map", "0 %u 1", user));
}

static bool links_are_running(void)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        check_skip("the interfaces cannot be listed: %m");
    bool are_running = true;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        if (strncmp(each->ifa_name, "nic", 3) == 0 && !(each->ifa_flags & IFF_RUNNING))
            are_running = false;
    freeifaddrs(all);
    return are_running;
}

/*
 * Rank 0 only finds out whether the plugin's devices are interfaces, and gets false. An RDMA plugin
 * is thus never started in a namespace without its adapters.
 */
static bool runs_the_rule(void)
{
    if (check->device != 0)
        check_skip("it chooses its own devices, so it runs only without --device");
    if (check->rank == 0) {
        net_start();
        const char *name = check_get_string(net_properties(0), "name");
        if (!name || if_nametoindex(name) == 0)
            check_skip("the devices are not network interfaces");
    }
    check_barrier();
    return check->rank == 1;
}

/* Gives the interfaces these addresses, and starts the plugin with no setting that picks one. */
static net_t start_on_new_machine(const char *addresses, int *device_count)
{
    if (!enter_namespace())
        check_skip("a network namespace cannot be made: %m");
    ip("link add name nic1 type veth peer name nic0\n" /* the peer is listed first */
       "link set nic0 addrgenmode none\nlink set nic1 addrgenmode none\n"
       "link set lo up\nlink set nic0 up\nlink set nic1 up\n");
    ip(addresses);
    check_await("the interfaces to come up");
    while (!links_are_running())
        usleep(1000);
    unsetenv("NCCL_SOCKET_IFNAME");
    unsetenv("NCCL_SOCKET_FAMILY");
    unsetenv("NCCL_COMM_ID");
    net_t net = {0};
    *device_count = net_start_only(&net);
    return net;
}

/* -1 if no device has the name of that interface. */
static int device_named(const char *interface, int count)
{
    for (int device = 0; device < count; device++) {
        const char *name = check_get_string(net_properties(device), "name");
        if (name && strcmp(name, interface) == 0)
            return device;
    }
    return -1;
}

void rule_link_local(void)
{
    if (!runs_the_rule())
        return;
    int count;
    start_on_new_machine("address add fe80::1/64 dev nic0 nodad\n"
                         "address add 2001:db8::1/64 dev nic1 nodad\n",
                         &count);
    int device = device_named("nic0", count);
    CHECK(device < 0, "device %d has only a link-local address, though another interface has more",
          device);
}

static void *restore_route_soon(void *unused)
{
    usleep(HICCUP_US);
    ip("address add 192.0.2.1/32 dev nic0\n");
    return unused;
}

void rule_no_route(void)
{
    if (!runs_the_rule())
        return;
    int count;
    net_t net = start_on_new_machine("address add 192.0.2.1/32 dev nic0\n", &count);
    tcp_listener_t tcp = tcp_listener_open(net);
    ip("address delete 192.0.2.1/32 dev nic0\nroute add unreachable 192.0.2.1\n");
    tcp_connect_during(&tcp, restore_route_soon);
}

static void *keep_connecting_on_device_1(void *argument)
{
    const tcp_listener_t *tcp = argument;
    while (!net_connect_on(&tcp->net, 1, tcp->listener.handle))
        usleep(1000);
    return NULL;
}

/* -1 if no socket is connecting. */
static int connecting_socket(void)
{
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        struct tcp_info info = {0};
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        if (info.tcpi_state == TCP_SYN_SENT)
            return fd;
    }
    return -1;
}

static bool leaves_by(int fd, const char *interface, const char *address)
{
    char bound[IFNAMSIZ] = "";
    struct sockaddr_in source = {0};
    getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, bound, &(socklen_t){sizeof bound});
    getsockname(fd, (struct sockaddr *)&source, &(socklen_t){sizeof source});
    return strcmp(bound, interface) == 0 || source.sin_addr.s_addr == inet_addr(address);
}

/* Once the listener's address is taken away, it looks like another machine's. */
void rule_chosen_device(void)
{
    static tcp_listener_t tcp; /* the thread outlives this function */
    if (!runs_the_rule())
        return;
    int count;
    net_t net = start_on_new_machine("address add 192.0.2.1/24 dev nic0\n"
                                     "address add 192.0.2.2/24 dev nic1 metric 100\n"
                                     "route add 192.0.2.0/24 dev nic1 table 101\n"
                                     "rule add from 192.0.2.2 table 101\n",
                                     &count);
    if (device_named("nic0", count) != 0 || device_named("nic1", count) != 1)
        check_skip("the two interfaces are not devices 0 and 1");
    tcp = tcp_listener_open(net);
    ip("address delete 192.0.2.1/24 dev nic0\naddress add 192.0.2.3/24 dev nic0\n");

    start_thread(keep_connecting_on_device_1, &tcp);
    check_await("connect to open a TCP socket");
    int fd;
    while ((fd = connecting_socket()) < 0)
        usleep(1000);
    check_enter("connect(dev 1)"); /* the report would otherwise name this thread's last call */
    CHECK(leaves_by(fd, "nic1", "192.0.2.2"),
          "the connection leaves by device 0, which is in the same subnet");
}
