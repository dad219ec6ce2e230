/* An older host gives a stride for the peer list. Only connect is told the ranks to list. */

struct place {
    struct place *next;
    void *comm;
    int rank, ranks;
};

typedef struct {
    pthread_mutex_t lock;
    struct place *first;
} places_t;
TENON_STATE(places_t, places);

/* The comm's place, with no ranks if it has none. */
static struct place place_of(ladder_t *ladder, void *comm, bool forget)
{
    pthread_mutex_lock(&places(ladder)->lock);
    struct place **link = &places(ladder)->first;
    while (*link && (*link)->comm != comm)
        link = &(*link)->next;
    struct place place = *link ? **link : (struct place){0};
    if (forget) {
        free(*link);
        *link = place.next;
    }
    pthread_mutex_unlock(&places(ladder)->lock);
    return place;
}

static ncclResult_t connect_and_note_place(ladder_t *ladder, void *ctx, void **handles, int nranks,
                                           int rank, void *listenComm, void **collComm)
{
    static volatile uint32_t never_aborted;
    struct place *place = malloc(sizeof *place);
    if (!place)
        return ncclSystemError;
    ncclResult_t result =
        ladder->v17.connect(ctx, handles, nranks, rank, listenComm, collComm, &never_aborted);
    if (result != ncclSuccess) {
        free(place);
        return result;
    }
    pthread_mutex_lock(&places(ladder)->lock);
    *place = (struct place){places(ladder)->first, *collComm, rank, nranks};
    places(ladder)->first = place;
    pthread_mutex_unlock(&places(ladder)->lock);
    return ncclSuccess;
}

static ncclResult_t create_with_peer_list(ladder_t *ladder, void *collComm,
                                          ncclRmaConfig_v16_t *config, void **rmaCtx)
{
    struct place place = place_of(ladder, collComm, false);
    int *peers = calloc((size_t)place.ranks + 1, sizeof *peers);
    if (!peers)
        return ncclSystemError;
    int count = 0, stride = config->rankStride > 1 ? config->rankStride : 1;
    for (long peer = place.rank % stride; peer < place.ranks; peer += stride)
        peers[count++] = (int)peer;
    ncclRmaConfig_v17_t listed = {config->nContexts, config->trafficClass, peers, count};
    ncclResult_t result = ladder->v17.createContext(collComm, &listed, rmaCtx);
    free(peers);
    return result;
}

static ncclResult_t forget_place_and_close(ladder_t *ladder, void *collComm)
{
    place_of(ladder, collComm, true);
    return ladder->v17.closeColl(collComm);
}

static void forget_places(ladder_t *ladder)
{
    while (places(ladder)->first)
        place_of(ladder, places(ladder)->first->comm, true);
}
