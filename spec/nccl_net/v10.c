/* Plugins call the profiler without looking whether there is one. */
static ncclResult_t ignore_profiler_event(void **eHandle, int type, void *pHandle, int64_t pluginId,
                                          void *extData)
{
    return ncclSuccess;
}
