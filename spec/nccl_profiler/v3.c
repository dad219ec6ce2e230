/* NCCL 2.26 stops a net plugin's event even if it has no handle, as none has with a v2 plugin. */
static ncclResult_t stop_if_recorded(ladder_t *ladder, void *eHandle)
{
    return eHandle ? ladder->v2.stopEvent(eHandle) : ncclSuccess;
}
