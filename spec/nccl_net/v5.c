/* Up to v4, connect and accept wait and a handle has 64 bytes. From v5 they poll and it has 128. */
#include <time.h>

struct listener {
    struct listener *next;
    void *comm;
    void *accepted;      /* a connection that the host has not taken yet */
    ncclResult_t result; /* of the plugin's accept */
    enum {
        IDLE,
        ACCEPTING,
        FINISHED,
        TAKEN
    } state;
    /* Only for a plugin that waits: */
    ladder_t *ladder;
    pthread_t thread;
    int dev;
    _Alignas(max_align_t) char handle[NCCL_NET_HANDLE_MAXSIZE];
};

typedef struct {
    pthread_mutex_t lock;
    struct listener *first;
} listeners_t;
TENON_STATE(listeners_t, listeners);

static void add_listener(ladder_t *ladder, struct listener *listener)
{
    pthread_mutex_lock(&listeners(ladder)->lock);
    listener->next = listeners(ladder)->first;
    listeners(ladder)->first = listener;
    pthread_mutex_unlock(&listeners(ladder)->lock);
}

static struct listener *find_listener(ladder_t *ladder, void *comm, bool unlink)
{
    pthread_mutex_lock(&listeners(ladder)->lock);
    struct listener **link = &listeners(ladder)->first;
    while (*link && (*link)->comm != comm)
        link = &(*link)->next;
    struct listener *listener = *link;
    if (listener && unlink)
        *link = listener->next;
    pthread_mutex_unlock(&listeners(ladder)->lock);
    return listener;
}

static ncclResult_t take_connection(struct listener *listener, void **recvComm)
{
    *recvComm = listener->accepted;
    listener->accepted = NULL;
    return listener->result;
}

/* Down: a host that waits, on a plugin that polls. */

static ncclResult_t listen_with_small_handle(ladder_t *ladder, int dev, void *handle,
                                             void **listenComm)
{
    _Alignas(max_align_t) char wide[NCCL_NET_HANDLE_MAXSIZE] = {0};
    const size_t room = NCCL_NET_HANDLE_MAXSIZE_V4;
    struct listener *listener = calloc(1, sizeof *listener);
    ncclResult_t result =
        listener ? ladder->v5.listen(dev, wide, &listener->comm) : ncclSystemError;
    if (result == ncclSuccess && !tenon_is_zero(wide + room, sizeof wide - room)) {
        ladder->v5.closeListen(listener->comm);
        tenon_refuse(&ladder->base, 4, "listen", "the plugin's handle takes more than 64 bytes");
        result = ncclInternalError;
    }
    if (result != ncclSuccess) {
        free(listener);
        return result;
    }
    memcpy(handle, wide, room);
    *listenComm = listener->comm;
    add_listener(ladder, listener);
    return ncclSuccess;
}

/*
 * A plugin's connect may need the peer's accept, and an old host calls both on one thread. So
 * whoever waits also accepts for every listener, and keeps the connections for later.
 */
static void poll_listeners(ladder_t *ladder, unsigned attempt)
{
    pthread_mutex_lock(&listeners(ladder)->lock);
    for (struct listener *it = listeners(ladder)->first; it && ladder->v5.accept; it = it->next) {
        if (it->state != IDLE)
            continue;
        it->result = ladder->v5.accept(it->comm, &it->accepted);
        it->accepted = it->result == ncclSuccess ? it->accepted : NULL;
        it->state = it->result != ncclSuccess || it->accepted ? FINISHED : IDLE;
    }
    pthread_mutex_unlock(&listeners(ladder)->lock);
    nanosleep(&(struct timespec){.tv_nsec = attempt < 100 ? 1000 : 200000}, NULL);
}

static ncclResult_t connect_and_wait(ladder_t *ladder, int dev, void *handle, void **sendComm)
{
    /* One copy for all attempts: plugins keep their progress in the handle. */
    _Alignas(max_align_t) char wide[NCCL_NET_HANDLE_MAXSIZE] = {0};
    memcpy(wide, handle, NCCL_NET_HANDLE_MAXSIZE_V4);
    for (unsigned attempt = 0;; poll_listeners(ladder, attempt++)) {
        *sendComm = NULL;
        ncclResult_t result = ladder->v5.connect(dev, wide, sendComm);
        if (result != ncclSuccess || *sendComm)
            return result;
    }
}

static ncclResult_t accept_and_wait(ladder_t *ladder, void *listenComm, void **recvComm)
{
    struct listener *listener = find_listener(ladder, listenComm, false);
    pthread_mutex_lock(&listeners(ladder)->lock);
    bool finished = listener && listener->state == FINISHED;
    if (listener)
        listener->state = TAKEN; /* from here on, nobody else polls it */
    pthread_mutex_unlock(&listeners(ladder)->lock);
    if (finished)
        return take_connection(listener, recvComm);
    for (unsigned attempt = 0;; poll_listeners(ladder, attempt++)) {
        *recvComm = NULL;
        ncclResult_t result = ladder->v5.accept(listenComm, recvComm);
        if (result != ncclSuccess || *recvComm)
            return result;
    }
}

static ncclResult_t close_polled_listener(ladder_t *ladder, void *listenComm)
{
    struct listener *listener = find_listener(ladder, listenComm, true);
    if (listener && listener->accepted)
        ladder->v5.closeRecv(listener->accepted);
    free(listener);
    return ladder->v5.closeListen(listenComm);
}

/* Up: a host that polls accept, perhaps before it connects, on a plugin whose accept waits. */

static ncclResult_t listen_for_thread(ladder_t *ladder, int dev, void *handle, void **listenComm)
{
    struct listener *listener = calloc(1, sizeof *listener);
    ncclResult_t result = listener ? ladder->v4.listen(dev, handle, listenComm) : ncclSystemError;
    if (result != ncclSuccess) {
        free(listener);
        return result;
    }
    *listener = (struct listener){.comm = *listenComm, .ladder = ladder, .dev = dev};
    memcpy(listener->handle, handle, sizeof listener->handle);
    add_listener(ladder, listener);
    return ncclSuccess;
}

static void *run_accept(void *argument)
{
    struct listener *listener = argument;
    listener->result = listener->ladder->v4.accept(listener->comm, &listener->accepted);
    listener->accepted = listener->result == ncclSuccess ? listener->accepted : NULL;
    return NULL;
}

static bool accept_ends_within(struct listener *listener, long milliseconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long nanoseconds = deadline.tv_nsec + milliseconds * 1000000;
    deadline =
        (struct timespec){deadline.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return pthread_timedjoin_np(listener->thread, NULL, &deadline) == 0;
}

static ncclResult_t accept_on_thread(ladder_t *ladder, void *listenComm, void **recvComm)
{
    struct listener *listener = find_listener(ladder, listenComm, false);
    if (!listener)
        return ladder->v4.accept(listenComm, recvComm);

    *recvComm = NULL;
    bool first_call = listener->state != ACCEPTING;
    if (first_call && pthread_create(&listener->thread, NULL, run_accept, listener) != 0)
        return ncclSystemError;
    listener->state = ACCEPTING;
    /* If the sender is there already, one call is enough, as with the plugin itself. */
    if (!accept_ends_within(listener, first_call ? 2 : 0))
        return ncclSuccess;
    listener->state = TAKEN;
    return take_connection(listener, recvComm);
}

/* The only way to end a waiting accept is to connect to it. False if it still waits. */
static bool end_accept(ladder_t *ladder, struct listener *listener)
{
    void *sendComm = NULL;
    bool ended = listener->state != ACCEPTING || accept_ends_within(listener, 0);
    if (!ended && ladder->v4.connect(listener->dev, listener->handle, &sendComm) != ncclSuccess)
        sendComm = NULL;
    ended = ended || accept_ends_within(listener, 10000);
    if (sendComm)
        ladder->v4.closeSend(sendComm);
    if (!ended) {
        pthread_detach(listener->thread);
        tenon_refuse(&ladder->base, 5, "closeListen", "the plugin's accept does not return");
        return false;
    }
    if (listener->accepted)
        ladder->v4.closeRecv(listener->accepted);
    free(listener);
    return true;
}

static ncclResult_t close_threaded_listener(ladder_t *ladder, void *listenComm)
{
    struct listener *listener = find_listener(ladder, listenComm, true);
    if (listener && !end_accept(ladder, listener))
        return ncclSystemError;
    return ladder->v4.closeListen(listenComm);
}

static void forget_listeners(ladder_t *ladder)
{
    pthread_mutex_lock(&listeners(ladder)->lock);
    for (struct listener *listener; (listener = listeners(ladder)->first);) {
        listeners(ladder)->first = listener->next;
        if (listener->ladder)
            end_accept(ladder, listener);
        else
            free(listener);
    }
    pthread_mutex_unlock(&listeners(ladder)->lock);
}
