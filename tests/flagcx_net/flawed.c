/* The plugin in $SOUND_ADAPTOR, with the flaw that $FLAW names: each would be right for NCCL. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "flagcx_net.h"

struct flagcxNetAdaptor_v1 flagcxNetAdaptorPlugin_v1;
static const struct flagcxNetAdaptor_v1 *sound;

static flagcxResult_t listen_with_long_handle(int dev, void *handle, void **listenComm)
{
    memset(handle, 0, 64);
    return sound->listen(dev, handle, listenComm);
}

static flagcxResult_t offer_gpu_memory(int dev, void *props)
{
    flagcxResult_t result = sound->getProperties(dev, props);
    ((flagcxNetProperties_v1_t *)props)->ptrSupport |= FLAGCX_PTR_CUDA;
    return result;
}

static flagcxResult_t flush_at_once(void *recvComm, int n, void **data, int *sizes, void **mhandles,
                                    void **request)
{
    flagcxResult_t result = sound->iflush(recvComm, n, data, sizes, mhandles, request);
    *request = NULL;
    return result;
}

__attribute__((constructor)) static void add_flaw(void)
{
    struct flagcxNetAdaptor_v1 *table = &flagcxNetAdaptorPlugin_v1;
    const char *flaw = getenv("FLAW");
    sound = dlsym(dlopen(getenv("SOUND_ADAPTOR"), RTLD_NOW), "flagcxNetAdaptorPlugin_v1");
    *table = *sound;
    table->getProperties = offer_gpu_memory;
    if (strcmp(flaw, "named-ib") == 0)
        table->name = "IB";
    if (strcmp(flaw, "long-handle") == 0)
        table->listen = listen_with_long_handle;
    if (strcmp(flaw, "flush-without-request") == 0)
        table->iflush = flush_at_once;
}
