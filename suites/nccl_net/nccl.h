/* What NCCL does alike for all its plugins. */
#ifndef TENON_SUITES_NCCL_H
#define TENON_SUITES_NCCL_H

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nccl_net.h"
#include "suites/check.h"

/* Both ends of every connection are on this machine. */
#define NCCL_ON_LOOPBACK .setting = {"NCCL_SOCKET_IFNAME", "lo"}

static inline void nccl_read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char line[4096];
    for (int number = 1; fgets(line, sizeof line, file); number++) {
        line[strcspn(line, "\r\n")] = '\0';
        char *equals = strchr(line, '=');
        if (line[0] == '#' || !equals)
            continue;
        *equals = '\0';
        check_setting(line, equals + 1, path, number);
    }
    fclose(file);
}

/* The first value wins: the environment's, then the user's file's, then the machine's. */
static inline void nccl_read_settings(void)
{
    const char *named = getenv("NCCL_CONF_FILE"), *home = getenv("HOME");
    char path[1024] = "";
    if (named && named[0])
        snprintf(path, sizeof path, "%s", named);
    else if (home)
        snprintf(path, sizeof path, "%s/.nccl.conf", home);
    nccl_read_file(path);
    nccl_read_file("/etc/nccl.conf");
}

/* Every message is formatted, as it is in a job with NCCL_DEBUG=INFO, even if it is not shown. */
CHECK_PRINTF(5)
static inline void nccl_log(ncclDebugLogLevel level, unsigned long flags, const char *file,
                            int line, const char *format, ...)
{
    (void)flags;
    char place[256], message[1024];
    snprintf(place, sizeof place, "%s:%d", file ? file : "plugin", line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    bool explains = check->is_inspection && level != NCCL_LOG_TRACE;
    if (level == NCCL_LOG_WARN || explains || getenv("NCCL_DEBUG"))
        fprintf(stderr, "%s: %s\n", place, message);
}

static inline ncclResult_t nccl_ignore_event(void **event, int type, void *parent, int64_t plugin,
                                             void *data)
{
    (void)event, (void)type, (void)parent, (void)plugin, (void)data;
    return ncclSuccess;
}

/* JSON readers lose the low bits of a number as large as a GUID. */
static inline void nccl_describe(check_value_t properties)
{
    char guid[24];
    snprintf(guid, sizeof guid, "0x%" PRIx64, (uint64_t)check_get(properties, "guid"));
    check_describe(properties);
    check_describe_string("guid", guid);
}

#endif
