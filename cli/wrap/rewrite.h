#ifndef TENON_CLI_WRAP_REWRITE_H
#define TENON_CLI_WRAP_REWRITE_H

#include "cli/modules/modules.h"
#include "cli/wrap/manifest.h"

typedef struct {
    wrap_manifest_t manifest;
    const module_t *modules[WRAP_MAX_OFFERS];
    const char *symbols[WRAP_MAX_OFFERS]; /* of each offer */
} wrapper_t;

/* Writes the wrapped library to `fd`, an empty file open for reading too. */
bool write_wrapper(int fd, const wrapper_t *wrapper, tenon_error_t *error);

#endif
