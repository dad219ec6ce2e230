/*
 * The TCP plugin with one difference, for `tenon bench` to find. The build defines PLUGIN, VARIANT
 * and TRACE_FOLDER. "traced" has tracing on while other plugins in the process have it off.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nccl_net.h"

TENON_VISIBLE ncclNet_v12_t ncclNetPlugin_v12;

static const ncclNet_v12_t *real;

static ncclResult_t flawed_isend(void *comm, void *data, size_t size, int tag, void *mhandle,
                                 void *phandle, void **request)
{
    if (strcmp(VARIANT, "slow") == 0)
        usleep(20000);
    else if (strcmp(VARIANT, "damaging") == 0)
        data = (char *)data + 1;
    else
        abort();
    return real->isend(comm, data, size, tag, mhandle, phandle, request);
}

__attribute__((constructor)) static void load(void)
{
    bool is_traced = strcmp(VARIANT, "traced") == 0;
    if (is_traced)
        setenv("TENON_TRACE", TRACE_FOLDER, 1);
    void *library = dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL);
    real = library ? dlsym(library, "ncclNetPlugin_v12") : NULL;
    if (!real)
        errx(EXIT_FAILURE, "%s", dlerror());
    ncclNetPlugin_v12 = *real;
    ncclNetPlugin_v12.name = VARIANT;
    if (is_traced)
        unsetenv("TENON_TRACE");
    else
        ncclNetPlugin_v12.isend = flawed_isend;
}
