/*
 * Realm has one thread that polls without pause, and many that send. A plain mutex would put the
 * senders to sleep behind the poller. So each thread leaves its work in a list, and whichever holds
 * the transport does the work of all. Sends that meet there leave in one write.
 */
#include "backends/realm_gex/network.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "backends/realm_gex/memory.h"
#include "backends/realm_gex/peers.h"

enum {
    MOST_QUEUED = 512 << 10,    /* bytes for one peer */
    MOST_UNDELIVERED = 4 << 20, /* bytes from all */
    MOST_TURNS = 4,             /* that a thread works for others before it returns */
    TURNS_BEFORE_SLEEP = 4096,
    SLEEP_US = 100,
};

typedef struct incoming {
    struct incoming *next;
    uint32_t rank;
    uint32_t size;
    alignas(16) unsigned char packet[];
} incoming_t;

static struct {
    network_deliver_t *deliver;
    atomic_size_t *queued; /* by rank; NULL until the network is open */

    /* Both lists have the newest first. */
    _Atomic(outgoing_t *) outbox;
    _Atomic(incoming_t *) inbox;
    atomic_size_t undelivered;
    atomic_bool wants_poll;

    pthread_mutex_t lock; /* for all calls into peers.c */
} network = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool delivering;

/* The copy lets Realm's handlers run outside the lock: they take locks of their own. */
static void on_packet(uint32_t rank, const void *data, size_t size)
{
    incoming_t *incoming = allocate(sizeof *incoming + size);
    incoming->rank = rank;
    incoming->size = (uint32_t)size;
    copy(incoming->packet, data, size);
    network.undelivered += sizeof *incoming + size;
    incoming->next = network.inbox;
    while (!atomic_compare_exchange_weak(&network.inbox, &incoming->next, incoming)) {
    }
}

static size_t cost_of(const outgoing_t *outgoing)
{
    return sizeof *outgoing + (outgoing->op.verb == TRANSPORT_PACKET ? outgoing->buffer.size : 0);
}

static void on_finished(transport_op_t *op)
{
    outgoing_t *outgoing = (outgoing_t *)op;
    peers_finished(outgoing->rank, outgoing->connection, op->status);
    network.queued[outgoing->rank] -= cost_of(outgoing);
    if (outgoing->owns_region)
        transport_deregister(outgoing->buffer.region);
    if (outgoing->sequel)
        network_queue(outgoing->sequel);
    if (outgoing->event && op->status == TRANSPORT_OK)
        event_end_part(outgoing->event);
    free(outgoing);
}

/* Sending */

/* Puts the chain in front of `rest`, last first. */
static outgoing_t *reversed(outgoing_t *chain, outgoing_t *rest)
{
    while (chain) {
        outgoing_t *next = chain->next;
        chain->next = rest;
        rest = chain;
        chain = next;
    }
    return rest;
}

static void post_outbox(void)
{
    outgoing_t *next = reversed(atomic_exchange(&network.outbox, NULL), NULL);
    while (next) {
        outgoing_t *outgoing = next;
        next = outgoing->next;
        outgoing->connection = peers_post(outgoing->rank, &outgoing->op);
        if (!next || next->rank != outgoing->rank)
            peers_push(outgoing->rank);
    }
}

/* A thread that finds the lock taken can leave: the holder looks again after unlocking. */
static bool work(void)
{
    bool happened = false;
    for (int turn = 0; turn < MOST_TURNS && (network.outbox || network.wants_poll); turn++) {
        if (pthread_mutex_trylock(&network.lock) != 0)
            break;
        if (network.outbox)
            post_outbox();
        if (atomic_exchange(&network.wants_poll, false))
            happened |= peers_poll();
        pthread_mutex_unlock(&network.lock);
    }
    return happened;
}

static void require_rank(uint32_t rank)
{
    if (!network.queued)
        ranks_abort("the network is used before gex_client_init has succeeded");
    if (rank >= ranks_count())
        ranks_abort("there is no rank %u in a job of %u", rank, ranks_count());
}

outgoing_t *network_prepare(uint32_t rank, transport_verb_t verb, size_t size, event_t *event)
{
    require_rank(rank);
    outgoing_t *outgoing = allocate(sizeof *outgoing + size);
    *outgoing = (outgoing_t){
        .op = {.verb = verb, .count = 1, .buffers = &outgoing->buffer, .finished = on_finished},
        .buffer = {.data = outgoing->packet, .size = size},
        .event = event,
        .rank = rank,
    };
    if (event)
        event_add_part(event);
    return outgoing;
}

void network_queue(outgoing_t *outgoing)
{
    for (outgoing_t *each = outgoing; each; each = each->next)
        network.queued[each->rank] += cost_of(each);

    /* A chain goes in at once, so that it stays on one connection. */
    outgoing_t *newest = reversed(outgoing, network.outbox);
    while (!atomic_compare_exchange_weak(&network.outbox, &outgoing->next, newest)) {
    }
}

void network_flush(void)
{
    work();
}

bool network_has_room(uint32_t rank, bool wait)
{
    require_rank(rank);
    /* Sending also receives, so a host that only sends has to be made to poll. */
    unsigned idle_turns = 0;
    while (network.queued[rank] > MOST_QUEUED || network.undelivered > MOST_UNDELIVERED) {
        if (!wait)
            return false;
        if (delivering)
            break; /* waiting would nest deliveries without end */
        network_wait_turn(&idle_turns);
    }
    return true;
}

/* Receiving */

static bool deliver_inbox(void)
{
    if (!network.inbox)
        return false;
    incoming_t *oldest = NULL;
    incoming_t *next;
    for (incoming_t *each = atomic_exchange(&network.inbox, NULL); each; each = next) {
        next = each->next;
        each->next = oldest;
        oldest = each;
        network.undelivered -= sizeof *each + each->size;
    }

    bool was_delivering = delivering;
    delivering = true;
    for (incoming_t *each = oldest; each; each = next) {
        next = each->next;
        network.deliver(each->rank, each->packet, each->size);
        free(each);
    }
    delivering = was_delivering;
    return true;
}

bool network_poll(void)
{
    if (!network.queued)
        return false;
    network.wants_poll = true;
    bool happened = work();
    if (!deliver_inbox())
        return happened;
    work(); /* the replies */
    return true;
}

void network_wait_turn(unsigned *idle_turns)
{
    if (network_poll()) {
        *idle_turns = 0;
    } else if (*idle_turns < TURNS_BEFORE_SLEEP) {
        ++*idle_turns;
        sched_yield();
    } else {
        usleep(SLEEP_US);
    }
}

void network_wait(event_t *event)
{
    unsigned idle_turns = 0;
    while (!event_is_done(event))
        network_wait_turn(&idle_turns);
}

/* Start and end */

bool network_open(network_deliver_t *deliver)
{
    if (!peers_open(on_packet))
        return false;
    network.deliver = deliver;
    network.queued = allocate_zeroed(ranks_count() * sizeof *network.queued);
    return true;
}

void network_close(void)
{
    pthread_mutex_lock(&network.lock); /* for good */
    peers_close();
}
