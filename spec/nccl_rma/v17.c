/* An older host gives a stride for the peer list. Only connect is told the ranks to list. */

struct place {
    int rank, ranks;
};
TENON_STATE(tenon_pool_t, places);

static ncclResult_t connect_and_note_place(ladder_t *ladder, void *ctx, void **handles, int nranks,
                                           int rank, void *listenComm, void **collComm)
{
    static volatile uint32_t never_aborted;
    ncclResult_t result =
        ladder->v17.connect(ctx, handles, nranks, rank, listenComm, collComm, &never_aborted);
    if (result != ncclSuccess)
        return result;
    struct place *place = tenon_pool_take(places(ladder), sizeof *place, *collComm);
    if (!place) {
        ladder->v17.closeColl(*collComm);
        return ncclSystemError;
    }
    *place = (struct place){rank, nranks};
    return ncclSuccess;
}

static ncclResult_t create_with_peer_list(ladder_t *ladder, void *collComm,
                                          ncclRmaConfig_v16_t *config, void **rmaCtx)
{
    const struct place *place = tenon_pool_find(places(ladder), collComm);
    if (!place)
        return ncclInvalidArgument;
    int *peers = calloc((size_t)place->ranks + 1, sizeof *peers);
    if (!peers)
        return ncclSystemError;
    int count = 0, stride = config->rankStride > 1 ? config->rankStride : 1;
    for (long peer = place->rank % stride; peer < place->ranks; peer += stride)
        peers[count++] = (int)peer;
    ncclRmaConfig_v17_t listed = {config->nContexts, config->trafficClass, peers, count};
    ncclResult_t result = ladder->v17.createContext(collComm, &listed, rmaCtx);
    free(peers);
    return result;
}

static ncclResult_t forget_place_and_close(ladder_t *ladder, void *collComm)
{
    tenon_pool_give(places(ladder), tenon_pool_find(places(ladder), collComm));
    return ladder->v17.closeColl(collComm);
}

static void forget_places(ladder_t *ladder)
{
    tenon_pool_free(places(ladder));
}
