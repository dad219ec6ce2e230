/* A v6 host never calls irecvConsumed, so the end of each receive has to be noticed here. */

struct receive {
    struct receive *next_free;
    void *comm;
    void *request; /* the plugin's; NULL while this entry is free */
    int n;
};

/* One block, so that its address tells a receive from the plugin's other requests. */
enum {
    MOST_RECEIVES = 1 << 17
};

typedef struct {
    pthread_mutex_t lock;
    struct receive *block, *free;
    size_t touched, in_flight;
} receives_t;
TENON_STATE(receives_t, receives);

static struct receive *new_receive(receives_t *pool, void *comm, int n)
{
    pthread_mutex_lock(&pool->lock);
    if (!pool->block)
        __atomic_store_n(&pool->block, calloc(MOST_RECEIVES, sizeof *pool->block),
                         __ATOMIC_RELEASE);
    struct receive *receive = pool->free;
    if (receive)
        pool->free = receive->next_free;
    else if (pool->block && pool->touched < MOST_RECEIVES)
        receive = &pool->block[pool->touched++];
    if (receive) {
        *receive = (struct receive){.comm = comm, .n = n};
        pool->in_flight++;
    }
    pthread_mutex_unlock(&pool->lock);
    return receive;
}

/* Frees `only`, or else every receive of `comm`. */
static void end_receives(receives_t *pool, struct receive *only, void *comm)
{
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < (only ? 1 : pool->touched); i++) {
        struct receive *receive = only ? only : &pool->block[i];
        if (only || (receive->comm == comm && receive->request)) {
            *receive = (struct receive){.next_free = pool->free};
            pool->free = receive;
            pool->in_flight--;
        }
    }
    pthread_mutex_unlock(&pool->lock);
}

static ncclResult_t irecv_and_remember(ladder_t *ladder, void *recvComm, int n, void **data,
                                       int *sizes, int *tags, void **mhandles, void **request)
{
    *request = NULL;
    struct receive *receive = new_receive(receives(ladder), recvComm, n);
    if (!receive)
        return receives(ladder)->block ? ncclSuccess : ncclSystemError;
    ncclResult_t result =
        ladder->v7.irecv(recvComm, n, data, sizes, tags, mhandles, &receive->request);
    if (result == ncclSuccess && receive->request)
        *request = receive;
    else
        end_receives(receives(ladder), receive, NULL);
    return result;
}

static ncclResult_t test_and_consume(ladder_t *ladder, void *request, int *done, int *sizes)
{
    uintptr_t block = (uintptr_t)__atomic_load_n(&receives(ladder)->block, __ATOMIC_ACQUIRE);
    if (!block || (uintptr_t)request - block >= MOST_RECEIVES * sizeof(struct receive))
        return ladder->v7.test(request, done, sizes);

    struct receive *receive = request;
    ncclResult_t result = ladder->v7.test(receive->request, done, sizes);
    if (result == ncclSuccess && *done) {
        result = ladder->v7.irecvConsumed(receive->comm, receive->n, receive->request);
        end_receives(receives(ladder), receive, NULL);
    }
    return result;
}

static ncclResult_t close_and_forget(ladder_t *ladder, void *recvComm)
{
    end_receives(receives(ladder), NULL, recvComm);
    return ladder->v7.closeRecv(recvComm);
}

/* At exit a thread may still be testing a receive, and then the block has to stay. */
static void forget_receives(ladder_t *ladder)
{
    receives_t *pool = receives(ladder);
    if (pool->in_flight == 0) {
        free(pool->block);
        *pool = (receives_t){0};
    }
}
