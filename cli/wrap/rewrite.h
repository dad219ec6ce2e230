#ifndef TENON_TOOLS_WRAP_REWRITE_H
#define TENON_TOOLS_WRAP_REWRITE_H

#include "cli/families.h"
#include "cli/wrap/manifest.h"

/* Writes the wrapped library to `fd`, an empty file open for reading too. */
bool write_wrapper(int fd, const wrap_plan_t *plan, tenon_error_t *error);

#endif
