#include "backends/transport/tcp/devices.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/log.h"
#include "backends/transport/handshake.h"

enum {
    /* Mbit/s of an interface that does not say. NCCL assumes the same. */
    DEFAULT_SPEED = 10000,
    MAX_CONNECTIONS = 65536,
};

const char transport_name[] = "tenon-tcp";

/* The rest changes only when `users` leaves or reaches 0, so users read it without the lock. */
static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER;
static int users;
static int count;
static interface_t *interfaces;
static transport_device_t *devices;

typedef struct {
    char text[IF_NAMESIZE + sizeof "/sys/class/net//device"];
} sysfs_path_t;

static sysfs_path_t sysfs_path(const interface_t *interface, const char *entry)
{
    sysfs_path_t path;
    snprintf(path.text, sizeof path.text, "/sys/class/net/%s/%s", interface->name, entry);
    return path;
}

static int read_speed(const interface_t *interface)
{
    FILE *file = fopen(sysfs_path(interface, "speed").text, "re");
    if (!file)
        return DEFAULT_SPEED;
    char line[16];
    int speed = fgets(line, sizeof line, file) ? (int)strtol(line, NULL, 10) : 0;
    fclose(file);
    return speed > 0 ? speed : DEFAULT_SPEED;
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
        devices[count] = (transport_device_t){
            .name = interface->name,
            .pci_path = realpath(sysfs_path(interface, "device").text, NULL),
            .guid = (uint64_t)count,
            .speed = read_speed(interface),
            .memory = TRANSPORT_MEMORY_HOST,
            .connections = MAX_CONNECTIONS,
        };
        TENON_INFO("device %d is %s, at %s", count, interface->name,
                   ip_text(&interface->address).text);
    }
    return true;
}

static void forget_devices(void)
{
    while (count > 0)
        free((char *)devices[--count].pci_path);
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
    return index >= 0 && index < count ? &devices[index] : NULL;
}

const interface_t *device_interface(int device)
{
    if (transport_device(device))
        return &interfaces[device];
    TENON_WARN("there is no device %d: %s has %d", device, transport_name, count);
    return NULL;
}
