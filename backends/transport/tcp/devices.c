#include "backends/transport/tcp/devices.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "backends/log.h"
#include "backends/transport/variables.h"

enum {
    /* Mbit/s of an interface that does not say. NCCL assumes the same. */
    DEFAULT_SPEED = 10000,
    MAX_CONNECTIONS = 65536,

    /* PCI vendors of the adapters in two clouds, which limit the rate of each flow. */
    VENDOR_AMAZON = 0x1d0f,
    VENDOR_GOOGLE = 0x1ae0,
    AUTOMATIC = -2, /* as a number of threads or sockets */

    USUAL_LARGEST_WHOLE = 128,
    USUAL_SMALLEST_STRIPE = 65536,
};

const char transport_name[] = "tenon-tcp";

/* The rest changes only when `users` leaves or reaches 0, so users read it without the lock. */
static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER;
static int users;
static int count;
static interface_t *interfaces;
static device_t *devices;

typedef struct {
    char text[IF_NAMESIZE + sizeof "/sys/class/net//device/vendor"];
} sysfs_path_t;

static sysfs_path_t sysfs_path(const interface_t *interface, const char *entry)
{
    sysfs_path_t path;
    snprintf(path.text, sizeof path.text, "/sys/class/net/%s/%s", interface->name, entry);
    return path;
}

/* 0 if there is no such file. */
static int read_number(const interface_t *interface, const char *entry)
{
    FILE *file = fopen(sysfs_path(interface, entry).text, "re");
    if (!file)
        return 0;
    char line[16];
    int number = fgets(line, sizeof line, file) ? (int)strtol(line, NULL, 0) : 0;
    fclose(file);
    return number;
}

static unsigned read_count(const char *name, unsigned usual, unsigned most)
{
    int64_t number = variable_number(name, AUTOMATIC);
    if (number > most)
        TENON_WARN("%s is cut to %u", name, most);
    return number == AUTOMATIC ? usual : (unsigned)MAX(0, MIN(number, most));
}

static size_t read_size(const char *name, size_t usual)
{
    int64_t number = variable_number(name, (int64_t)usual);
    return (size_t)MAX(1, MIN(number, (int64_t)TRANSPORT_MAX_BYTES));
}

/* A thread helps only on a core of its own, and the kernel's work and the host's need theirs. */
static unsigned spare_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        return MAX_THREADS; /* there are more than the set can hold */
    return (unsigned)MAX(0, CPU_COUNT(&cores) / 2 - 1);
}

/* The defaults are NCCL's, except that sockets per thread count without a number of threads. */
static striping_t read_striping(const interface_t *interface)
{
    int vendor = read_number(interface, "device/vendor");
    unsigned usual_threads = vendor == VENDOR_AMAZON ? 2 : vendor == VENDOR_GOOGLE ? 4 : 0;
    if (usual_threads == 0 && variable_number("NCCL_NSOCKS_PERTHREAD", 0) > 1)
        usual_threads = 1;
    unsigned threads = read_count("NCCL_SOCKET_NTHREADS", usual_threads, MAX_THREADS);
    unsigned sockets_each = read_count("NCCL_NSOCKS_PERTHREAD", vendor == VENDOR_AMAZON ? 8 : 1,
                                       (MAX_PATHS - 1) / MAX(threads, 1));
    unsigned cores = spare_cores();
    return (striping_t){
        .paths = 1 + threads * sockets_each,
        .helpers = sockets_each > 0 ? MIN(threads, cores) : 0,
        .largest_whole = read_size("NCCL_SOCKET_INLINE", USUAL_LARGEST_WHOLE),
        .smallest_stripe = read_size("NCCL_SOCKET_MIN_TASKSIZE", USUAL_SMALLEST_STRIPE),
    };
}

static bool find_devices(void)
{
    int found = interfaces_find(&interfaces);
    if (found < 0)
        return false;
    devices = calloc((size_t)found + 1, sizeof *devices);
    if (!devices) {
        TENON_WARN("no memory for the list of devices");
        free(interfaces);
        return false;
    }
    for (count = 0; count < found; count++) {
        const interface_t *interface = &interfaces[count];
        int speed = read_number(interface, "speed");
        striping_t striping = read_striping(interface);
        const transport_device_t description = {
            .name = interface->name,
            .pci_path = realpath(sysfs_path(interface, "device").text, NULL),
            .guid = (uint64_t)count,
            .speed = speed > 0 ? speed : DEFAULT_SPEED,
            .memory = TRANSPORT_MEMORY_HOST,
            .connections = MAX_CONNECTIONS,
        };
        devices[count] = (device_t){description, interface, striping};
        TENON_INFO("device %d is %s, at %s; sockets for each connection: %u, helper threads: %u",
                   count, interface->name, ip_text(&interface->address).text, striping.paths,
                   striping.helpers);
    }
    return true;
}

static void forget_devices(void)
{
    while (count > 0)
        free((char *)devices[--count].description.pci_path);
    free(devices);
    free(interfaces);
}

transport_status_t transport_start(void)
{
    pthread_mutex_lock(&users_lock);
    bool started = users > 0 || find_devices();
    users += started;
    pthread_mutex_unlock(&users_lock);
    return started ? TRANSPORT_OK : TRANSPORT_SYSTEM_ERROR;
}

void transport_stop(void)
{
    pthread_mutex_lock(&users_lock);
    if (--users == 0)
        forget_devices();
    pthread_mutex_unlock(&users_lock);
}

int transport_device_count(void)
{
    return count;
}

const transport_device_t *transport_device(int index)
{
    return index >= 0 && index < count ? &devices[index].description : NULL;
}

const device_t *device_find(int index)
{
    if (transport_device(index))
        return &devices[index];
    TENON_WARN("there is no device %d: %s has %d", index, transport_name, count);
    return NULL;
}
