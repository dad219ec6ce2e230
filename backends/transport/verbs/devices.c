/* Finds the ports that the settings admit. */
#include "backends/transport/verbs/devices.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "backends/log.h"
#include "backends/transport/verbs/sysfs.h"

const char transport_name[] = "tenon-verbs";

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    unsigned users;
    settings_t settings;
    bool has_peer_memory;
    bool insists_on_range;
    interface_t *interfaces;
    SLIST_HEAD(, adapter) adapters;
    port_t *ports;
    int port_count;
} fabric;

/* There is no query for this, but only a driver that has the feature looks at the descriptor. */
static bool takes_dmabuf(const adapter_t *adapter)
{
    return !ibv_reg_dmabuf_mr(adapter->domain, 0, 0, 0, -1, 0) && errno != EOPNOTSUPP &&
           errno != EPROTONOSUPPORT;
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

    adapter->pci_path = sysfs_pci_path(device);
    /* A software device, which has no PCI function, cannot reach a GPU's memory. */
    adapter->memory = TRANSPORT_MEMORY_HOST |
                      (adapter->pci_path && fabric.has_peer_memory ? TRANSPORT_MEMORY_GPU : 0) |
                      (takes_dmabuf(adapter) ? TRANSPORT_MEMORY_DMABUF : 0);
    return adapter;
}

const char *port_query(const port_t *port, port_state_t *state)
{
    struct ibv_context *context = port->adapter->context;
    if ((errno = ibv_query_port(context, port->number, &state->attributes)))
        return strerror(errno);
    int best = 0;
    for (int index = 0; index < state->attributes.gid_tbl_len && best < BEST_GID_MERIT; index++) {
        struct ibv_gid_entry entry;
        if (ibv_query_gid_ex(context, port->number, (uint32_t)index, &entry, 0) != 0)
            continue; /* an unused index */
        int merit = settings_gid_merit(port->settings, &entry);
        if (merit > best) {
            best = merit;
            state->gid = entry;
        }
    }
    if (best)
        return NULL;
    return port->settings->gid_index < 0 ? "it has no GID" : "it has no GID at NCCL_IB_GID_INDEX";
}

/* NULL if the port can be used. */
static const char *examine_port(const port_t *port)
{
    if (!settings_admit_port(getenv("NCCL_IB_HCA"), port->device.name, port->number))
        return "NCCL_IB_HCA leaves it out";
    port_state_t state;
    const char *objection = port_query(port, &state);
    if (objection)
        return objection;
    if (state.attributes.state != IBV_PORT_ACTIVE)
        return "its link is not active";
    if (fabric.insists_on_range && !settings_admit_gid(port->settings, &state.gid))
        return "it has no GID in NCCL_IB_ADDR_RANGE";
    TENON_INFO("using %s:%d, %s at %d Mbit/s, now with GID index %u", port->device.name,
               port->number,
               state.attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand",
               port->device.speed, state.gid.gid_index);
    return NULL;
}

static bool add_port(adapter_t *adapter, int number)
{
    const struct ibv_device *device = adapter->context->device;
    const port_t port = {
        .device = {.name = device->name,
                   .pci_path = adapter->pci_path,
                   .guid = adapter->limits.sys_image_guid,
                   .port = number,
                   .speed = sysfs_port_speed(device, number),
                   .memory = adapter->memory,
                   .connections = adapter->limits.max_qp,
                   .caches_regions = true,
                   .cuts_messages = true},
        .adapter = adapter,
        .number = (uint8_t)number,
        .settings = &fabric.settings,
        .interface = fabric.interfaces,
    };
    const char *objection = examine_port(&port);
    if (objection) {
        TENON_INFO("not using %s:%d: %s", device->name, number, objection);
        return false;
    }
    port_t *ports = reallocarray(fabric.ports, (size_t)fabric.port_count + 1, sizeof port);
    if (!ports) {
        TENON_WARN("no memory for %s:%d", device->name, number);
        return false;
    }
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
        SLIST_INSERT_HEAD(&fabric.adapters, adapter, in_fabric);
    else
        close_adapter(adapter);
}

static int by_pci_address(const void *left, const void *right)
{
    const port_t *a = left, *b = right;
    int order = sysfs_compare_pci_paths(a->device.pci_path, b->device.pci_path);
    if (order == 0)
        order = strverscmp(a->device.name, b->device.name);
    return order ? order : a->number - b->number;
}

/* Numbers the devices and their ports as NCCL's own transport does, which topology files rely on.
 */
static void number_ports(void)
{
    if (fabric.settings.pci_order)
        qsort(fabric.ports, (size_t)fabric.port_count, sizeof *fabric.ports, by_pci_address);
    for (port_t *port = fabric.ports; port < fabric.ports + fabric.port_count; port++) {
        char *card = port->adapter->pci_path;
        if (card)
            sysfs_name_card(card, fabric.settings.merges_virtual_functions);
        /* A card's functions have one GUID, and each calls its port 1. NCCL would see one link. */
        for (const port_t *earlier = fabric.ports; card && earlier < port; earlier++)
            port->device.port +=
                earlier->device.pci_path && strcmp(earlier->device.pci_path, card) == 0;
        TENON_INFO("device %d is %s:%d", (int)(port - fabric.ports), port->device.name,
                   port->number);
    }
}

static void add_adapters(struct ibv_device **devices, int count)
{
    fabric.has_peer_memory = sysfs_has_peer_memory("");
    fabric.insists_on_range = fabric.settings.range.bits > 0;
    for (int i = 0; i < count; i++)
        add_adapter(devices[i]);
    if (fabric.port_count == 0 && fabric.insists_on_range) {
        TENON_INFO("no port is in NCCL_IB_ADDR_RANGE, so other addresses will do, as in NCCL");
        fabric.insists_on_range = false;
        for (int i = 0; i < count; i++)
            add_adapter(devices[i]);
    }
    if (fabric.port_count > 0)
        number_ports();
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
        reason = "the socket settings leave no IP interface on which to set up connections";
    } else {
        /* Before Linux 5.12, a fork would take pinned pages away from the parent. */
        if (ibv_is_fork_initialized() == IBV_FORK_DISABLED && (errno = ibv_fork_init()))
            TENON_INFO("this process may not fork while it communicates: %m");
        add_adapters(devices, count);
    }
    ibv_free_device_list(devices);
    return fabric.port_count ? NULL : reason;
}

/* A link may have come back at another rate. Other threads read the old one without a lock. */
static void update_speeds(void)
{
    for (port_t *port = fabric.ports; port < fabric.ports + fabric.port_count; port++) {
        int speed = sysfs_port_speed(port->adapter->context->device, port->number);
        if (speed != port->device.speed)
            __atomic_store_n(&port->device.speed, speed, __ATOMIC_RELAXED);
    }
}

transport_status_t transport_start(void)
{
    pthread_mutex_lock(&start_lock);
    if (fabric.users++ == 0) {
        fabric.settings = settings_read();
        const char *reason = find_ports();
        if (reason)
            TENON_WARN("no RDMA device: %s", reason);
    } else if (fabric.port_count > 0) {
        update_speeds();
    }
    pthread_mutex_unlock(&start_lock);
    return TRANSPORT_OK;
}

void transport_stop(void)
{
    pthread_mutex_lock(&start_lock);
    if (fabric.users > 0 && --fabric.users == 0) {
        for (adapter_t *adapter; (adapter = SLIST_FIRST(&fabric.adapters));) {
            SLIST_REMOVE_HEAD(&fabric.adapters, in_fabric);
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
