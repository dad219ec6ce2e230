/* What it takes to start an NCCL plugin and read its properties, in its own version's terms. */
#ifndef TENON_TOOLS_NCCL_HOST_H
#define TENON_TOOLS_NCCL_HOST_H

#include "nccl_net.h"
#include "cli/families.h"

/*
 * The slot `name` of `table`, which is of `version`, typed as it is in net version `like`. A run of
 * versions shares each signature, so one call serves them all and no step is involved.
 */
#define NCCL_SLOT(version, table, like, name)                                                      \
    ((__typeof__(((ncclNet_v##like##_t *)NULL)->name))table_slot(version, table, #name))

/* Warnings go to stderr, and the rest too if NCCL_DEBUG is set. */
__attribute__((format(printf, 5, 6))) void nccl_log(ncclDebugLogLevel level, unsigned long flags,
                                                    const char *file, int line, const char *format,
                                                    ...);

/* `context` and `config` are used from v11. */
ncclResult_t nccl_net_init(const tenon_version_t *version, const void *table, void **context,
                           uint64_t comm_id, ncclNetCommConfig_v11_t *config);

/* A result as "ncclSystemError", or as a number if NCCL has no such result. */
const char *nccl_result_name(long result);

typedef enum {
    FIELD_STRING,
    FIELD_SIGNED,
    FIELD_UNSIGNED,
    FIELD_FLOAT,
    FIELD_DEVICES
} field_kind_t;

typedef struct {
    const char *name;
    size_t offset;
    size_t size;
    field_kind_t kind;
} nccl_field_t;

typedef struct {
    size_t size;
    const nccl_field_t *fields; /* ends with a NULL name */
} nccl_layout_t;

/* Of ncclNetProperties_v<N>_t; NULL for a version that has no such struct, or that is unknown. */
const nccl_layout_t *nccl_properties_layout(int net_version);

#endif
