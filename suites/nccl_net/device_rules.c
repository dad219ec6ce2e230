/* Rules on starting and stopping a plugin, and on what it says of its devices. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "suites/nccl_net/rules.h"

/* Having started once, the plugin has no excuse. */
static void restart(net_t *net, const char *when)
{
    int64_t result = net_init(net);
    CHECK(result == ncclSuccess, "returned %s %s", check_result_name(result), when);
    int count = 0;
    CALL_OK(devices, .ndev = OUTPUT(count));
    CHECK(count > check->device, "gave %d devices %s", count, when);
    net_properties(check->device);
}

void rule_init(void)
{
    net_t net = {0};
    net_start_only(&net);
    check_suffices();
    net_finalize(&net);
}

/* NCCL 2.28.3 to 2.29.3 do this. The settings leave most plugins with no device to start. */
void rule_failed_init(void)
{
    setenv("NCCL_SOCKET_IFNAME", "=no-such-device", 1);
    setenv("NCCL_IB_HCA", "=no-such-device", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    net_t net = {0};
    if (net_init(&net) == ncclSuccess)
        check_skip("init succeeds even when the settings name no device");
    if (HAS(finalize))
        CALL(finalize, .ctx = net.context);
}

/* Rank 0 shows that the plugin starts without them. NCCL reads a number as strtoll does. */
void rule_settings(void)
{
    static const char *const settings[][2] = {
        {"NCCL_IB_RETRY_CNT", "15"},
        {"NCCL_IB_TIMEOUT", "60"},
        {"NCCL_IB_SL", "0x0"},
        {"NCCL_IB_QPS_PER_CONNECTION", "1 # one"},
        {"NCCL_IB_PKEY", ""},
        {"NCCL_SOCKET_NTHREADS", "-2"},
        {"NCCL_NSOCKS_PERTHREAD", "0x1"},
        {"NCCL_SOCKET_RETRY_CNT", "34 "},
    };
    net_t net = {0};
    if (check->rank == 0)
        net_start_only(&net);
    check_barrier();
    if (check->rank == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        setenv(settings[i][0], settings[i][1], 1);
    restart(&net, "with values that NCCL accepts, such as NCCL_IB_RETRY_CNT=15 and NCCL_IB_SL=0x0");
}

static bool is_infiniband(check_value_t properties)
{
    const char *path = check_get_string(properties, "pciPath");
    const char *name = check_get_string(properties, "name");
    char pattern[1024], layer[16] = "";
    glob_t ports;
    if (!path || !name)
        return false;
    snprintf(pattern, sizeof pattern, "%s/infiniband/%s/ports/*/link_layer", path, name);
    if (glob(pattern, 0, NULL, &ports) != 0)
        return false;
    bool all_are = true;
    for (size_t i = 0; all_are && i < ports.gl_pathc; i++) {
        FILE *file = fopen(ports.gl_pathv[i], "re");
        all_are = file && fgets(layer, sizeof layer, file) && strcmp(layer, "InfiniBand\n") == 0;
        if (file)
            fclose(file);
    }
    globfree(&ports);
    return all_are;
}

/* Clusters set the variable for their RoCE ports. An InfiniBand port usually has only GID 0. */
void rule_gid_index(void)
{
    if (check->rank == 0)
        unsetenv("NCCL_IB_GID_INDEX");
    else
        setenv("NCCL_IB_GID_INDEX", "3", 1);
    int devices = 0, own = 0, ports[2];
    if (net_init(&(net_t){0}) != ncclSuccess || CALL(devices, .ndev = LEND(devices)) != ncclSuccess)
        devices = 0;
    for (int device = 0; device < devices; device++)
        own += is_infiniband(net_properties(device));
    check_gather(&own, ports, sizeof own);
    if (ports[0] == 0)
        check_skip("no device is an InfiniBand port");
    CHECK(ports[1] >= ports[0], "with NCCL_IB_GID_INDEX=3, %d of %d InfiniBand ports are left",
          ports[1], ports[0]);
}

void rule_properties_size(void)
{
    net_t net = {0};
    for (int device = 0, count = net_start_only(&net); device < count; device++)
        net_properties(device);
}

static void check_written(int device)
{
    check_value_t properties = net_blank_properties();
    const tenon_type_t *type = properties.type;
    CALL_OK(getProperties, .dev = device,
            .props = memset(properties.data, CHECK_POISON, type->size));
    char unwritten[512] = "";
    for (const tenon_item_t *field = type->items; field < type->items + type->item_count; field++) {
        size_t used = strlen(unwritten);
        if (!check_has_poison(check_field(properties, field->name)))
            continue;
        /* NCCL's own socket transport leaves it so. */
        if (strcmp(field->name, "vProps") == 0 && !HAS(makeVDevice))
            check_warn("left vProps unwritten, which NCCL gets by with while no device is fused");
        else
            snprintf(unwritten + used, sizeof unwritten - used, "%s%s", used ? ", " : "",
                     field->name);
    }
    CHECK(!unwritten[0], "left unwritten, and NCCL does not clear them first: %s", unwritten);
}

void rule_properties_written(void)
{
    net_t net = {0};
    for (int device = 0, count = net_start_only(&net); device < count; device++) {
        char *path = NULL;
        if (HAS(getProperties))
            check_written(device);
        net_pointer_support(device);
        /* NCCL takes a failure to mean that the device has no path, and frees any other. */
        if (HAS(pciPath) && CALL(pciPath, .dev = device, .path = OUTPUT(path)) == ncclSuccess)
            free(path);
    }
}

/* Of a field that the version has. */
static void check_range(check_value_t properties, const char *field, int64_t least, int64_t most)
{
    int64_t value = check_get(properties, field);
    CHECK(!check_field(properties, field).data || (value >= least && value <= most),
          "%s is %" PRId64 ", and NCCL takes %" PRId64 " to %" PRId64, field, value, least, most);
}

static void check_valid(int device)
{
    int support = net_pointer_support(device);
    CHECK(support & NCCL_PTR_HOST, "ptrSupport is %d, without NCCL_PTR_HOST", support);
    check_value_t properties = net_properties(device);
    if (!properties.data)
        return;
    const char *name = check_get_string(properties, "name");
    const char *path = check_get_string(properties, "pciPath");
    CHECK(name, "name is NULL");
    CHECK(!(support & NCCL_PTR_DMABUF) || !EXISTS(regMrDmaBuf) || HAS(regMrDmaBuf),
          "NCCL_PTR_DMABUF is offered, but regMrDmaBuf is empty");
    check_range(properties, "maxRecvs", 1, INT32_MAX);
    if (check_get(properties, "netDeviceType") == NCCL_NET_DEVICE_UNPACK)
        check_range(properties, "netDeviceVersion", NCCL_NET_DEVICE_UNPACK_VERSION,
                    NCCL_NET_DEVICE_UNPACK_VERSION);
    check_range(properties, "vProps.ndevs", 0,
                (int64_t)check_field(properties, "vProps.devs").room);
    check_range(properties, "maxP2pBytes", 1, NCCL_MAX_NET_SIZE_BYTES);

    if (!name[0])
        check_warn("name is empty");
    if (check_get(properties, "speed") <= 0)
        check_warn("speed is %" PRId64 ", so NCCL will have to guess",
                   check_get(properties, "speed"));
    if (check_get(properties, "maxComms") <= 0)
        check_warn("maxComms is %" PRId64, check_get(properties, "maxComms"));
    if (path && access(path, F_OK) != 0)
        check_warn("pciPath is '%s', which does not exist", path);
}

void rule_properties_valid(void)
{
    net_t net = {0};
    for (int device = 0, count = net_start_only(&net); device < count; device++)
        check_valid(device);
}

static const char *pci_address(check_value_t properties)
{
    const char *path = check_get_string(properties, "pciPath");
    const char *last = path ? strrchr(path, '/') : NULL;
    return last && strchr(last, ':') ? last + 1 : NULL;
}

void rule_device_identity(void)
{
    net_t net = {0};
    for (int device = 1, count = net_start_only(&net); device < count; device++) {
        check_value_t own = net_properties(device);
        for (int other = 0; other < device; other++) {
            check_value_t theirs = net_properties(other);
            CHECK(check_get(own, "guid") != check_get(theirs, "guid") ||
                      check_get(own, "port") != check_get(theirs, "port"),
                  "devices %d and %d have one guid and port, so NCCL plans for one's bandwidth",
                  other, device);
            check_release(theirs.data);
        }
    }
}

void rule_device_order(void)
{
    net_t net = {0};
    for (int device = 1, count = net_start_only(&net); device < count; device++) {
        const char *before = pci_address(net_properties(device - 1));
        const char *own = pci_address(net_properties(device));
        CHECK(!before || !own || strcmp(before, own) <= 0, "device %d is at %s, after one at %s",
              device, own, before);
    }
}

void rule_fused_device(void)
{
    net_t net = {0};
    int count = net_start_only(&net);
    if (!HAS(makeVDevice))
        check_skip("makeVDevice is empty");
    check_value_t members = STRUCT(makeVDevice, props);
    check_set(members, "ndevs", count > 1 ? 2 : 1);
    check_set(members, "devs.1", 1);
    int index = -1;
    if (CALL(makeVDevice, .d = OUTPUT(index), .props = members.data) != ncclSuccess)
        return;
    check_release(members.data);
    CHECK(index >= (count > 1 ? count : 0), "gave index %d, with %d physical devices", index,
          count);
    check_valid(index);
}

static void use(const net_t *net)
{
    link_t link = link_open(net);
    link_try(&link);
    link_close(&link);
}

void rule_second_init(void)
{
    net_t net = net_start();
    use(&net);
    net_finalize(&net);
    restart(&net, HAS(finalize) ? "after finalize" : "the second time");
    use(&net);
    net_finalize(&net);
}

void rule_two_contexts(void)
{
    net_t first = net_start();
    net_t second = first;
    restart(&second, "while another context was open");
    link_t link = link_open(&second);
    use(&first);
    net_finalize(&first);
    link_try(&link);
    link_close(&link);
    use(&second);
    net_finalize(&second);
}

void rule_reload(void)
{
    net_t net = net_start();
    use(&net);
    net_finalize(&net);
    check_reload();
    restart(&net, "after the library was closed and opened again");
    use(&net);
    net_finalize(&net);
}
