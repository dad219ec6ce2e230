/* An older host takes strong signals for granted, and in proxy mode calls iput unchecked. */
static const char *why_only_for_v14(ladder_t *ladder)
{
    int ndev = 0;
    if (!ladder->v14.devices || ladder->v14.devices(&ndev) != ncclSuccess || ndev == 0)
        return NULL;

    ncclGinProperties_v14_t gin = {true, true};
    ncclNetProperties_v12_t props = {0};
    if (ladder->v14.getGinProperties)
        ladder->v14.getGinProperties(&gin);
    if (ladder->v14.getProperties)
        ladder->v14.getProperties(0, &props);
    if (!gin.supportsStrongSignals || !gin.supportsVASignals)
        return "the plugin lacks strong or VA signals, which older hosts rely on";
    if (props.netDeviceType == NCCL_NET_DEVICE_GIN_PROXY)
        return "a v14 table has no transfers for proxy mode: export the plugin's RMA table";
    return NULL;
}

static ncclResult_t init_if_older_hosts_can_use_it(ladder_t *ladder, void **ctx, uint64_t commId,
                                                   ncclDebugLogger_t logFunction)
{
    ncclResult_t result = ladder->v14.init(ctx, commId, logFunction);
    const char *reason = result == ncclSuccess ? why_only_for_v14(ladder) : NULL;
    if (!reason)
        return result;
    if (ladder->v14.finalize)
        ladder->v14.finalize(*ctx);
    tenon_refuse(&ladder->base, 13, "init", reason);
    return ncclInvalidUsage;
}
