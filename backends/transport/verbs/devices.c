/* Finds the ports that the settings admit. */
#include "backends/transport/verbs/devices.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/log.h"

const char transport_name[] = "tenon-verbs";

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    unsigned users;
    settings_t settings;
    interface_t *interfaces;
    SLIST_HEAD(, adapter) adapters;
    port_t *ports;
    int port_count;
} fabric;

static bool has_peer_memory(void)
{
    static const char *const modules[] = {
        "/sys/module/nvidia_peermem/version",
        "/sys/kernel/mm/memory_peers/nv_mem/version",
        "/sys/kernel/mm/memory_peers/nv_mem_nc/version",
        "/sys/kernel/mm/memory_peers/amdkfd/version",
    };
    for (size_t i = 0; i < sizeof modules / sizeof *modules; i++) {
        if (access(modules[i], F_OK) == 0)
            return true;
    }
    return false;
}

/* There is no query for this, but only a driver that has the feature looks at the descriptor. */
static bool takes_dmabuf(const adapter_t *adapter)
{
    return !ibv_reg_dmabuf_mr(adapter->domain, 0, 0, 0, -1, 0) && errno != EOPNOTSUPP &&
           errno != EPROTONOSUPPORT;
}

/* In Mbit/s. The kernel's text, such as "2.5 Gb/sec", covers speeds newer than libibverbs. */
static int link_speed(const struct ibv_device *device, int port)
{
    char path[sizeof device->ibdev_path + 32];
    snprintf(path, sizeof path, "%s/ports/%d/rate", device->ibdev_path, port);
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(text, sizeof text, file))
            text[0] = '\0';
        fclose(file);
    }
    char *end;
    int speed = (int)strtol(text, &end, 10) * 1000;
    if (*end == '.')
        speed += (end[1] - '0') * 100;
    return speed > 0 ? speed : 10000;
}

static void close_adapter(adapter_t *adapter)
{
    if (adapter->context && adapter->domain && (errno = ibv_dealloc_pd(adapter->domain)))
        TENON_WARN("%s still has connections or regions: %m", adapter->context->device->name);
    if (adapter->context)
        ibv_close_device(adapter->context);
    pthread_mutex_destroy(&adapter->lock);
    free(adapter->pci_path);
    free(adapter);
}

static adapter_t *open_adapter(struct ibv_device *device)
{
    adapter_t *adapter = calloc(1, sizeof *adapter);
    if (!adapter) {
        TENON_WARN("no memory to open %s", device->name);
        return NULL;
    }
    pthread_mutex_init(&adapter->lock, NULL);
    if (!(adapter->context = ibv_open_device(device)) ||
        (errno = ibv_query_device(adapter->context, &adapter->limits)) ||
        !(adapter->domain = ibv_alloc_pd(adapter->context)) ||
        fcntl(adapter->context->async_fd, F_SETFL, O_NONBLOCK) != 0) {
        TENON_WARN("cannot open %s: %m", device->name);
        close_adapter(adapter);
        return NULL;
    }

    char path[sizeof device->ibdev_path + sizeof "/device"];
    snprintf(path, sizeof path, "%s/device", device->ibdev_path);
    adapter->pci_path = realpath(path, NULL);
    /* A software device, which has no PCI function, cannot reach a GPU's memory. */
    adapter->memory = TRANSPORT_MEMORY_HOST |
                      (adapter->pci_path && has_peer_memory() ? TRANSPORT_MEMORY_GPU : 0) |
                      (takes_dmabuf(adapter) ? TRANSPORT_MEMORY_DMABUF : 0);
    return adapter;
}

static bool choose_gid(port_t *port, int number)
{
    size_t count = 0;
    struct ibv_gid_entry *entries = calloc((size_t)port->link.gid_tbl_len + 1, sizeof *entries);
    for (int index = 0; entries && index < port->link.gid_tbl_len; index++) {
        /* An unused index gives ENODATA. */
        count += ibv_query_gid_ex(port->adapter->context, (uint32_t)number, (uint32_t)index,
                                  &entries[count], 0) == 0;
    }
    const struct ibv_gid_entry *best = settings_choose_gid(port->settings, entries, count);
    if (best)
        port->gid = *best;
    free(entries);
    return best;
}

/* NULL if the port can be used. */
static const char *examine_port(port_t *port, int number)
{
    struct ibv_context *context = port->adapter->context;
    if (!settings_admit_port(getenv("NCCL_IB_HCA"), context->device->name, number))
        return "NCCL_IB_HCA leaves it out";
    if ((errno = ibv_query_port(context, (uint8_t)number, &port->link)))
        return strerror(errno);
    if (port->link.state != IBV_PORT_ACTIVE)
        return "its link is not active";
    if (!choose_gid(port, number))
        return "it has no GID that fits NCCL_IB_GID_INDEX and NCCL_IB_ADDR_RANGE";
    return NULL;
}

static bool add_port(adapter_t *adapter, int number)
{
    const struct ibv_device *device = adapter->context->device;
    port_t port = {
        .adapter = adapter, .settings = &fabric.settings, .interface = fabric.interfaces};
    const char *objection = examine_port(&port, number);
    if (objection) {
        TENON_INFO("not using %s:%d: %s", device->name, number, objection);
        return false;
    }
    port.device = (transport_device_t){
        .name = device->name,
        .pci_path = adapter->pci_path,
        .guid = adapter->limits.sys_image_guid,
        .port = number,
        .speed = link_speed(device, number),
        .memory = adapter->memory,
        .connections = adapter->limits.max_qp,
        .caches_regions = true,
    };

    port_t *ports = reallocarray(fabric.ports, (size_t)fabric.port_count + 1, sizeof port);
    if (!ports) {
        TENON_WARN("no memory for %s:%d", device->name, number);
        return false;
    }
    TENON_INFO("device %d is %s:%d, %s at %d Mbit/s, GID index %u", fabric.port_count, device->name,
               number, port.link.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand",
               port.device.speed, port.gid.gid_index);
    fabric.ports = ports;
    fabric.ports[fabric.port_count++] = port;
    return true;
}

static void add_adapter(struct ibv_device *device)
{
    if (device->transport_type != IBV_TRANSPORT_IB) {
        TENON_INFO("not using %s: it is neither InfiniBand nor RoCE", device->name);
        return;
    }
    adapter_t *adapter = open_adapter(device);
    if (!adapter)
        return;
    bool used = false;
    for (int number = 1; number <= adapter->limits.phys_port_cnt; number++)
        used |= add_port(adapter, number);
    if (used)
        SLIST_INSERT_HEAD(&fabric.adapters, adapter, link);
    else
        close_adapter(adapter);
}

static int by_name(const void *left, const void *right)
{
    return strverscmp((*(struct ibv_device *const *)left)->name,
                      (*(struct ibv_device *const *)right)->name);
}

/* If it finds none, it says why. */
static const char *find_ports(void)
{
    if (fabric.settings.disabled)
        return "NCCL_IB_DISABLE is set";
    int count;
    struct ibv_device **devices = ibv_get_device_list(&count);
    if (!devices)
        return errno == ENOSYS ? "the kernel has no RDMA support loaded" : strerror(errno);

    const char *reason = "no port is active and admitted by the NCCL_IB_* settings";
    if (count == 0) {
        reason = "libibverbs finds no adapter";
    } else if (interfaces_find(&fabric.interfaces) <= 0) {
        reason = "NCCL_SOCKET_IFNAME leaves no IP interface on which to set up connections";
    } else {
        /* Before Linux 5.12, a fork would take pinned pages away from the parent. */
        if (ibv_is_fork_initialized() == IBV_FORK_DISABLED && (errno = ibv_fork_init()))
            TENON_INFO("this process may not fork while it communicates: %m");
        /* The list is in no fixed order, and ranks expect the same numbers on every machine. */
        qsort(devices, (size_t)count, sizeof *devices, by_name);
        for (int i = 0; i < count; i++)
            add_adapter(devices[i]);
    }
    ibv_free_device_list(devices);
    return fabric.port_count ? NULL : reason;
}

transport_status_t transport_start(void)
{
    pthread_mutex_lock(&start_lock);
    bool started = fabric.users > 0 || settings_read(&fabric.settings);
    if (started && fabric.users++ == 0) {
        const char *reason = find_ports();
        if (reason)
            TENON_WARN("no RDMA device: %s", reason);
    }
    pthread_mutex_unlock(&start_lock);
    return started ? TRANSPORT_OK : TRANSPORT_SYSTEM_ERROR;
}

void transport_stop(void)
{
    pthread_mutex_lock(&start_lock);
    if (fabric.users > 0 && --fabric.users == 0) {
        for (adapter_t *adapter; (adapter = SLIST_FIRST(&fabric.adapters));) {
            SLIST_REMOVE_HEAD(&fabric.adapters, link);
            close_adapter(adapter);
        }
        free(fabric.ports);
        free(fabric.interfaces);
        memset(&fabric, 0, sizeof fabric);
    }
    pthread_mutex_unlock(&start_lock);
}

int transport_device_count(void)
{
    return fabric.port_count;
}

const port_t *port_of(int device)
{
    if (device >= 0 && device < fabric.port_count)
        return &fabric.ports[device];
    TENON_WARN("there is no device %d: %s has %d", device, transport_name, fabric.port_count);
    return NULL;
}

const transport_device_t *transport_device(int index)
{
    const port_t *port = port_of(index);
    return port ? &port->device : NULL;
}

static bool is_routine(enum ibv_event_type type)
{
    return type == IBV_EVENT_COMM_EST || type == IBV_EVENT_QP_LAST_WQE_REACHED ||
           type == IBV_EVENT_CLIENT_REREGISTER || type == IBV_EVENT_SM_CHANGE;
}

bool adapter_works(adapter_t *adapter)
{
    struct ibv_async_event event;
    while (ibv_get_async_event(adapter->context, &event) == 0) {
        enum ibv_event_type type = event.event_type;
        ibv_ack_async_event(&event);
        if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_SRQ_ERR)
            adapter->broken = true;
        if (!is_routine(type))
            TENON_WARN("%s reports: %s", adapter->context->device->name, ibv_event_type_str(type));
    }
    return !adapter->broken;
}
