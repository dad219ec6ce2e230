/* Settings, contexts and errors. */
#include "tests/stand_in/core.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

_Thread_local thread_t this_thread = {.context = NO_CONTEXT};

static settings_t chosen_settings;
static stand_in_counts_t counts;
static atomic_bool initialized;
static atomic_int ruins[MAX_DEVICES];

static void read_settings(void)
{
    const char *devices = getenv("STAND_IN_DEVICES");
    long count = devices ? strtol(devices, NULL, 10) : 2;
    if (count < 0 || count > MAX_DEVICES)
        crash("STAND_IN_DEVICES is out of range");
    chosen_settings = (settings_t){.devices = (int)count,
                                   .architecture = getenv("STAND_IN_ARCHITECTURE"),
                                   .serial = getenv("STAND_IN_SERIAL"),
                                   .old = getenv("STAND_IN_OLD"),
                                   .skew = getenv("STAND_IN_UNALIGNED") ? 512 : 0};
}

const settings_t *settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &chosen_settings;
}

stand_in_counts_t *stand_in_counts(void)
{
    return &counts;
}

bool device_exists(int device)
{
    return device >= 0 && device < settings()->devices;
}

int current_device(void)
{
    return this_thread.context == NO_CONTEXT ? this_thread.chosen : this_thread.context;
}

void make_context(int device)
{
    counts.contexts |= 1U << device;
}

int begin_call(need_t need)
{
    if (this_thread.in_host_function)
        return NOT_PERMITTED;
    if (settings()->devices == 0)
        return NO_DEVICE;
    if (need == NEEDS_NOTHING || need == BINDS_CONTEXT)
        initialized = true;
    if (!initialized)
        return NOT_INITIALIZED;
    if (need == NEEDS_NOTHING || need == NEEDS_DRIVER)
        return SUCCESS;

    if (need == BINDS_CONTEXT) {
        this_thread.context = current_device();
        make_context(this_thread.context);
    }
    if (this_thread.context == NO_CONTEXT)
        return INVALID_CONTEXT;
    host->select(this_thread.context);
    return ruin_of(this_thread.context);
}

int end_call(int result)
{
    if (result != SUCCESS && result != NOT_READY)
        this_thread.last_error = result;
    return result;
}

int peek_error(void)
{
    return ruin_of(current_device()) ?: this_thread.last_error;
}

int result_of(tenon_device_status_t status)
{
    static const int results[] = {
        [TENON_DEVICE_OK] = SUCCESS,
        [TENON_DEVICE_PENDING] = NOT_READY,
        [TENON_DEVICE_INVALID] = INVALID_VALUE,
        [TENON_DEVICE_NO_MEMORY] = OUT_OF_MEMORY,
        [TENON_DEVICE_UNSUPPORTED] = NOT_SUPPORTED,
        [TENON_DEVICE_FAILED] = UNKNOWN,
    };
    return results[status];
}

int give_int(int *output, int value)
{
    *output = value;
    return SUCCESS;
}

void ruin(int device, int error)
{
    ruins[device] = error;
}

int ruin_of(int device)
{
    return ruins[device];
}

void crash(const char *reason)
{
    fprintf(stderr, "stand-in: %s\n", reason);
    abort();
}
