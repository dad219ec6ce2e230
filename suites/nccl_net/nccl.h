/* What NCCL does alike for all its plugins. */
#ifndef TENON_SUITES_NCCL_H
#define TENON_SUITES_NCCL_H

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "nccl_net.h"
#include "suites/check.h"

/* Both ends of every connection are on this machine. */
#define NCCL_ON_LOOPBACK .setting = {"NCCL_SOCKET_IFNAME", "lo"}

/* Warnings go to stderr, and the rest too if NCCL_DEBUG is set. */
CHECK_PRINTF(5)
static inline void nccl_log(ncclDebugLogLevel level, unsigned long flags, const char *file,
                            int line, const char *format, ...)
{
    (void)flags;
    if (level != NCCL_LOG_WARN && !getenv("NCCL_DEBUG"))
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: %s\n", file ? file : "plugin", line, message);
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
