/* A v6 host never calls irecvConsumed, so the end of each receive has to be noticed here. */

/* What the host gets as its request. Its address tells it from the plugin's other requests. */
struct receive {
    void *comm;
    void *request; /* the plugin's */
    int n;
};
TENON_STATE(tenon_pool_t, receives);

static ncclResult_t irecv_and_remember(ladder_t *ladder, void *recvComm, int n, void **data,
                                       int *sizes, int *tags, void **mhandles, void **request)
{
    *request = NULL;
    struct receive *receive = tenon_pool_take(receives(ladder), sizeof *receive, recvComm);
    if (!receive)
        return receives(ladder)->block ? ncclSuccess : ncclSystemError;
    *receive = (struct receive){.comm = recvComm, .n = n};
    ncclResult_t result =
        ladder->v7.irecv(recvComm, n, data, sizes, tags, mhandles, &receive->request);
    if (result == ncclSuccess && receive->request)
        *request = receive;
    else
        tenon_pool_give(receives(ladder), receive);
    return result;
}

static ncclResult_t test_and_consume(ladder_t *ladder, void *request, int *done, int *sizes)
{
    struct receive *receive = tenon_pool_entry(receives(ladder), request);
    ncclResult_t result = ladder->v7.test(receive ? receive->request : request, done, sizes);
    if (receive && result == ncclSuccess && *done) {
        result = ladder->v7.irecvConsumed(receive->comm, receive->n, receive->request);
        tenon_pool_give(receives(ladder), receive);
    }
    return result;
}

static ncclResult_t close_and_forget(ladder_t *ladder, void *recvComm)
{
    for (void *receive; (receive = tenon_pool_find(receives(ladder), recvComm));)
        tenon_pool_give(receives(ladder), receive);
    return ladder->v7.closeRecv(recvComm);
}

static void forget_receives(ladder_t *ladder)
{
    tenon_pool_free(receives(ladder));
}
