/* v5 has no slot to register a dma-buf with. */
static ncclResult_t properties_without_dmabuf(ladder_t *ladder, int dev,
                                              ncclNetProperties_v5_t *props)
{
    ncclNetProperties_v6_t theirs = {0};
    ncclResult_t result = ladder->v6.getProperties(dev, &theirs);
    theirs.ptrSupport &= ~NCCL_PTR_DMABUF;
    if (result == ncclSuccess)
        *props = theirs;
    return result;
}
