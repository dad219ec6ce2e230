/* $REAL_PLUGIN at v12 only, with sends that go wrong in the way that $FAULT names. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "nccl_net.h"

ncclNet_v12_t ncclNetPlugin_v12;
static const ncclNet_v12_t *real;

static bool fault_is(const char *name)
{
    return strcmp(getenv("FAULT"), name) == 0;
}

static ncclResult_t faulty_isend(void *comm, void *data, size_t size, int tag, void *mhandle,
                                 void *phandle, void **request)
{
    if (size > 0 && fault_is("flip"))
        ((char *)data)[size - 1] = 0;
    if (size > 0 && fault_is("shorten"))
        size--;
    if (fault_is("crash"))
        raise(SIGKILL);
    if (fault_is("fail"))
        return ncclSystemError;
    return real->isend(comm, data, size, tag, mhandle, phandle, request);
}

__attribute__((constructor)) static void copy_table(void)
{
    real = dlsym(dlopen(getenv("REAL_PLUGIN"), RTLD_NOW | RTLD_LOCAL), "ncclNetPlugin_v12");
    ncclNetPlugin_v12 = *real;
    ncclNetPlugin_v12.isend = faulty_isend;
}
