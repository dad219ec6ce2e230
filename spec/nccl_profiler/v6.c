/* NCCL 2.32.6 sends the parents of NetPlugin events unasked only to a table of v5 or older. */
static ncclResult_t init_with_net_parents(ladder_t *ladder, void **context, uint64_t commId,
                                          int *eActivationMask, const char *commName, int nNodes,
                                          int nranks, int rank, ncclDebugLogger_t logfn)
{
    ncclResult_t result = v6_on_v5_init(ladder, context, commId, eActivationMask, commName, nNodes,
                                        nranks, rank, logfn);
    if (__atomic_load_n(eActivationMask, __ATOMIC_RELAXED) & ncclProfileNetPlugin)
        __atomic_fetch_or(eActivationMask, ncclProfileProxyOp | ncclProfileProxyStep,
                          __ATOMIC_RELAXED);
    return result;
}
