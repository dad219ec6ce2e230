#include "suites/nccl_net/nccl.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void nccl_log(ncclDebugLogLevel level, unsigned long flags, const char *file, int line,
              const char *format, ...)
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

static ncclResult_t ignore_event(void **event, int type, void *parent, int64_t plugin, void *data)
{
    (void)event, (void)type, (void)parent, (void)plugin, (void)data;
    return ncclSuccess;
}

ncclResult_t nccl_net_init(const tenon_version_t *version, const void *table, void **context,
                           uint64_t comm_id, ncclNetCommConfig_v11_t *config)
{
    if (version->number < 10)
        return NCCL_SLOT(version, table, 2, init)(nccl_log);
    if (version->number == 10)
        return NCCL_SLOT(version, table, 10, init)(nccl_log, ignore_event);
    return NCCL_SLOT(version, table, 11, init)(context, comm_id, config, nccl_log, ignore_event);
}

const char *nccl_result_name(long result)
{
    static const char *const names[] = {
        "ncclSuccess",       "ncclUnhandledCudaError", "ncclSystemError",
        "ncclInternalError", "ncclInvalidArgument",    "ncclInvalidUsage",
        "ncclRemoteError",   "ncclInProgress",         "ncclTimeout",
    };
    if (result >= 0 && (size_t)result < sizeof names / sizeof *names)
        return names[result];
    static _Thread_local char number[24];
    snprintf(number, sizeof number, "%ld", result);
    return number;
}

#define PROPERTIES(n) ncclNetProperties_v##n##_t
#define FIELD(n, name, kind)                                                                       \
    {#name, offsetof(PROPERTIES(n), name), sizeof(((PROPERTIES(n) *)NULL)->name), FIELD_##kind},

#define FIELDS_3(n)                                                                                \
    FIELD(n, name, STRING)                                                                         \
    FIELD(n, pciPath, STRING)                                                                      \
    FIELD(n, guid, UNSIGNED)                                                                       \
    FIELD(n, ptrSupport, SIGNED)                                                                   \
    FIELD(n, speed, SIGNED) FIELD(n, port, SIGNED) FIELD(n, maxComms, SIGNED)
#define FIELDS_5(n) FIELDS_3(n) FIELD(n, latency, FLOAT) FIELD(n, maxRecvs, SIGNED)
#define FIELDS_7(n) FIELDS_5(n) FIELD(n, netDeviceType, SIGNED) FIELD(n, netDeviceVersion, SIGNED)
#define FIELDS_8(n) FIELDS_7(n) FIELD(n, regIsGlobal, SIGNED)
#define FIELDS_9(n)                                                                                \
    FIELDS_8(n)                                                                                    \
    FIELD(n, forceFlush, SIGNED)                                                                   \
    FIELD(n, vProps, DEVICES) FIELD(n, maxP2pBytes, UNSIGNED) FIELD(n, maxCollBytes, UNSIGNED)
#define FIELDS_11(n) FIELDS_9(n) FIELD(n, maxMultiRequestSize, SIGNED)
#define FIELDS_12(n) FIELDS_11(n) FIELD(n, railId, SIGNED) FIELD(n, planeId, SIGNED)

#define LAYOUT(n, like) [n] = {sizeof(PROPERTIES(n)), (const nccl_field_t[]){FIELDS_##like(n){0}}}

static const nccl_layout_t layouts[] = {
    LAYOUT(3, 3), LAYOUT(4, 3), LAYOUT(5, 5),  LAYOUT(6, 5),   LAYOUT(7, 7),
    LAYOUT(8, 8), LAYOUT(9, 9), LAYOUT(10, 9), LAYOUT(11, 11), LAYOUT(12, 12),
};

const nccl_layout_t *nccl_properties_layout(int net_version)
{
    bool known = net_version >= 3 && (size_t)net_version < sizeof layouts / sizeof *layouts;
    return known ? &layouts[net_version] : NULL;
}
