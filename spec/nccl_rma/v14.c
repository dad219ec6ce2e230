/* v13 is also GIN, where the GPU may drive transfers. v14 is only ever driven by the CPU. */

static ncclResult_t init_if_proxy(ladder_t *ladder, void **ctx, uint64_t commId,
                                  ncclDebugLogger_t logFunction)
{
    int ndev = 0;
    ncclResult_t result = ladder->v13.init(ctx, commId, logFunction);
    if (result != ncclSuccess || ladder->v13.devices(&ndev) != ncclSuccess || ndev == 0)
        return result;

    ncclNetProperties_v12_t props = {0};
    ladder->v13.getProperties(0, &props);
    if (props.netDeviceType == NCCL_NET_DEVICE_GIN_PROXY)
        return ncclSuccess;
    if (ladder->v13.finalize)
        ladder->v13.finalize(*ctx);
    tenon_refuse(&ladder->base, 14, "init", "the plugin's transfers are driven by the GPU");
    return ncclInternalError;
}

static ncclResult_t create_gin_context(ladder_t *ladder, void *collComm,
                                       ncclRmaConfig_v14_t *config, void **rmaCtx)
{
    ncclGinConfig_v13_t gin = {.nContexts = config->nContexts,
                               .trafficClass = config->trafficClass};
    return ladder->v13.createContext(collComm, &gin, rmaCtx, &(ncclNetDeviceHandle_v11_t *){NULL});
}

static ncclResult_t properties_as_proxy(ladder_t *ladder, int dev, ncclNetProperties_v12_t *props)
{
    ncclResult_t result = ladder->v14.getProperties(dev, props);
    if (result == ncclSuccess)
        props->netDeviceType = NCCL_NET_DEVICE_GIN_PROXY;
    return result;
}

static ncclResult_t create_rma_context(ladder_t *ladder, void *collComm,
                                       ncclGinConfig_v13_t *config, void **ginCtx,
                                       ncclNetDeviceHandle_v11_t **devHandle)
{
    ncclRmaConfig_v14_t rma = {config->nContexts, config->trafficClass, .rankStride = 1};
    if (devHandle)
        *devHandle = NULL;
    return ladder->v14.createContext(collComm, &rma, ginCtx);
}
