/* Most slots have no way to fail, so running out of memory ends the job. */
#ifndef TENON_REALM_GEX_MEMORY_H
#define TENON_REALM_GEX_MEMORY_H

#include <stdlib.h>
#include <string.h>

#include "backends/ranks.h"

static inline void *allocate(size_t size)
{
    void *memory = malloc(size ? size : 1);
    if (!memory)
        ranks_abort("no memory for %zu more bytes", size);
    return memory;
}

static inline void *allocate_zeroed(size_t size)
{
    return memset(allocate(size), 0, size);
}

/* As memmove, but hosts give NULL where there are no bytes. */
static inline void copy(void *to, const void *from, size_t size)
{
    if (size > 0)
        memmove(to, from, size);
}

#endif
