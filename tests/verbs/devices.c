/* Machines that Soft-RoCE cannot be: this file stands in for libibverbs, and a folder for sysfs. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/transport/verbs/devices.h"
#include "backends/transport/verbs/sysfs.h"
#include "tests/support/cmocka.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* In the order in which libibverbs lists them. Each has one port, with one GID at index 0. */
static struct {
    const char *name, *pci_address, *gid;
    struct ibv_device device;
} adapters[] = {
    {.name = "soft0", .gid = "::ffff:10.3.0.1"},
    {.name = "mlx5_0", .pci_address = "10000:01:00.0", .gid = "::ffff:10.2.0.1"},
    {.name = "mlx5_1", .pci_address = "0000:af:00.0", .gid = "fe80::1"}, /* InfiniBand */
    {.name = "mlx5_2", .pci_address = "0000:3b:00.1", .gid = "::ffff:10.1.0.2"},
    {.name = "mlx5_3", .pci_address = "0000:3b:00.0", .gid = "::ffff:10.1.0.1"},
    {.name = "mlx5_4",
     .pci_address = "0000:3b:02.3",
     .gid = "::ffff:10.1.0.3"}, /* a virtual function */
};
static uint16_t lid;

/* Makes the folders on the way. */
static void write_file(const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s", name);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(name, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

/* libibverbs */

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    static struct ibv_device *list[COUNT(adapters) + 1];
    for (size_t i = 0; i < COUNT(adapters); i++)
        list[i] = &adapters[i].device;
    *num_devices = COUNT(adapters);
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    (void)list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct ibv_context *context = malloc(sizeof *context);
    *context = (struct ibv_context){.device = device, .async_fd = open("/dev/null", O_RDONLY)};
    return context;
}

int ibv_close_device(struct ibv_context *context)
{
    close(context->async_fd);
    free(context);
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context;
    *device_attr = (struct ibv_device_attr){.phys_port_cnt = 1};
    return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    (void)context;
    return calloc(1, sizeof(struct ibv_pd));
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    free(pd);
    return 0;
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    (void)pd, (void)offset, (void)length, (void)iova, (void)fd, (void)access;
    errno = EOPNOTSUPP;
    return NULL;
}

int(ibv_query_port)(struct ibv_context *context, uint8_t port_num,
                    struct _compat_ibv_port_attr *port_attr)
{
    (void)context, (void)port_num;
    *(struct ibv_port_attr *)port_attr =
        (struct ibv_port_attr){.state = IBV_PORT_ACTIVE, .gid_tbl_len = 8, .lid = lid};
    return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    (void)port_num, (void)flags, (void)entry_size;
    const char *gid = adapters[strtol(context->device->dev_name, NULL, 10)].gid;
    *entry =
        (struct ibv_gid_entry){.gid_type = *gid == ':' ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_IB};
    inet_pton(AF_INET6, gid, entry->gid.raw);
    return gid_index == 0 ? 0 : ENODATA;
}

static void build_machine(void)
{
    for (size_t i = 0; i < COUNT(adapters); i++) {
        struct ibv_device *device = &adapters[i].device;
        char path[128], target[128];
        snprintf(device->name, sizeof device->name, "%s", adapters[i].name);
        snprintf(device->dev_name, sizeof device->dev_name, "%zu", i);
        snprintf(device->ibdev_path, sizeof device->ibdev_path, "%s", adapters[i].name);
        snprintf(path, sizeof path, "%s/ports/1/rate", adapters[i].name);
        write_file(path, "200 Gb/sec (4X HDR)\n");
        if (!adapters[i].pci_address)
            continue;
        mkdir(adapters[i].pci_address, 0700);
        snprintf(target, sizeof target, "../%s", adapters[i].pci_address);
        snprintf(path, sizeof path, "%s/device", adapters[i].name);
        assert_int_equal(symlink(target, path), 0);
    }
}

/* Tests */

/* Each device's name and port, as NCCL is told them. */
static const char *devices_with(const char *name, const char *value)
{
    static char text[256];
    setenv(name, value, true);
    assert_int_equal(transport_start(), TRANSPORT_OK);
    unsetenv(name);
    text[0] = '\0';
    for (int i = 0; i < transport_device_count(); i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s:%d", i ? " " : "",
                 transport_device(i)->name, transport_device(i)->port);
    transport_stop();
    return text;
}

static const char every_device[] = "mlx5_3:1 mlx5_2:2 mlx5_4:3 mlx5_1:1 mlx5_0:1 soft0:1";

static void numbers_devices_and_ports_as_nccl_does(void **state)
{
    (void)state;
    assert_string_equal(devices_with("NCCL_IB_HCA", ""), every_device);
    assert_string_equal(devices_with("NCCL_IB_HCA", "mlx5_2:1,mlx5_1"), "mlx5_2:1 mlx5_1:1");
    assert_string_equal(devices_with("NCCL_IB_MERGE_VFS", "0"),
                        "mlx5_3:1 mlx5_2:2 mlx5_4:1 mlx5_1:1 mlx5_0:1 soft0:1");
    assert_string_equal(devices_with("NCCL_IB_DEVICE_PCI_ORDER", "0"),
                        "soft0:1 mlx5_0:1 mlx5_1:1 mlx5_2:1 mlx5_3:2 mlx5_4:3");

    assert_int_equal(transport_start(), TRANSPORT_OK);
    for (int i = 0; i < 3; i++) {
        assert_string_equal(strrchr(transport_device(i)->pci_path, '/'), "/0000:3b:00.0");
        assert_int_equal(port_of(i)->number, 1);
    }
    transport_stop();
}

static void roce_settings_leave_infiniband_ports_alone(void **state)
{
    (void)state;
    assert_string_equal(devices_with("NCCL_IB_GID_INDEX", "3"), "mlx5_1:1");
    assert_string_equal(devices_with("NCCL_IB_ADDR_RANGE", "10.2.0.0/16"), "mlx5_1:1 mlx5_0:1");
}

static void a_range_that_no_port_is_in_leaves_none_out(void **state)
{
    (void)state;
    setenv("NCCL_IB_HCA", "soft,mlx5_0", true);
    assert_string_equal(devices_with("NCCL_IB_ADDR_RANGE", "10.9.0.0/16"), "mlx5_0:1 soft0:1");
    unsetenv("NCCL_IB_HCA");
}

static void sees_what_has_changed_since_it_started(void **state)
{
    (void)state;
    assert_int_equal(transport_start(), TRANSPORT_OK);
    assert_int_equal(transport_device(0)->speed, 200000);
    lid = 77;
    write_file("mlx5_3/ports/1/rate", "2.5 Gb/sec (1X SDR)\n");

    port_state_t now;
    assert_null(port_query(port_of(0), &now));
    assert_int_equal(now.attributes.lid, 77);
    assert_int_equal(transport_start(), TRANSPORT_OK); /* the next communicator */
    assert_int_equal(transport_device(0)->speed, 2500);
    transport_stop();
    transport_stop();
}

static void finds_peer_memory_where_rccl_does(void **state)
{
    (void)state;
    write_file("a/sys/kernel/memory_peers/amdkfd/version", "1");
    write_file("b/sys/memory_peers/amdkfd/version", "1");
    assert_true(sysfs_has_peer_memory("a") && sysfs_has_peer_memory("b"));

    write_file("c/proc/kallsyms", "0 t main\n0 T ib_register_peer_memory_client\t[ib_uverbs]\n");
    assert_false(sysfs_has_peer_memory("c"));
    write_file("c/sys/module/amdgpu/refcnt", "1");
    assert_true(sysfs_has_peer_memory("c"));
    write_file("c/sys/module/nvidia/refcnt", "1");
    assert_false(sysfs_has_peer_memory("c"));

    write_file("d/sys/module/amdgpu/refcnt", "1");
    write_file("d/proc/kallsyms", "0 U ib_register_peer_memory_client\t[amdgpu]\n");
    assert_false(sysfs_has_peer_memory("d"));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(void)
{
    char folder[] = "/tmp/tenon-verbs-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    build_machine();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_devices_and_ports_as_nccl_does),
        cmocka_unit_test(roce_settings_leave_infiniband_ports_alone),
        cmocka_unit_test(a_range_that_no_port_is_in_leaves_none_out),
        cmocka_unit_test(sees_what_has_changed_since_it_started),
        cmocka_unit_test(finds_peer_memory_where_rccl_does),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 || failures;
}
