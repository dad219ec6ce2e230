#include "backends/realm_gex/collectives.h"

#include <pthread.h>
#include <time.h>

#include "backends/realm_gex/memory.h"
#include "backends/realm_gex/network.h"

/* Realm's ranks stop polling at about the same time, but on a busy machine not at once. */
#ifndef EXIT_PATIENCE_SECONDS
#define EXIT_PATIENCE_SECONDS 30
#endif

enum {
    PIECE_BYTES = 64 << 10
};

typedef enum {
    BARRIER,
    BROADCAST,
    GATHER,
    ALLGATHER,
    SUM,
    EXIT,
    KIND_COUNT
} kind_t;

static const char *const kind_names[KIND_COUNT] = {
    [BARRIER] = "a barrier",       [BROADCAST] = "a broadcast", [GATHER] = "a gather",
    [ALLGATHER] = "an all-gather", [SUM] = "a reduction",       [EXIT] = "its exit",
};

/* In one collective a rank sends another at most one parcel, in as many pieces as it takes. */
typedef struct {
    uint8_t packet_kind;
    uint8_t kind;
    uint32_t sequence;
    uint64_t parcel_size;
    uint64_t offset;
    unsigned char bytes[];
} piece_t;

typedef struct parcel {
    struct parcel *next;
    uint32_t rank;
    uint32_t sequence;
    kind_t kind;
    size_t size;
    size_t missing;
    uint64_t words[];
} parcel_t;

typedef struct collective {
    struct collective *next;
    uint32_t sequence;
    kind_t kind;
    event_t *event; /* has a part for each piece that is on its way out */
} collective_t;

/* Sums go up a tree to rank 0, and the totals come down it. */
typedef struct {
    collective_t collective;
    size_t child_distance; /* of the next child to hear from */
    bool sent_up;
    uint64_t *totals;
    size_t count;
    uint64_t words[];
} sum_t;

static struct {
    pthread_mutex_t lock;
    uint32_t next_sequence;
    collective_t *running;
    parcel_t *parcels;
    uint32_t exited_rank;
    _Atomic time_t exit_deadline; /* 0 unless a rank waits for this one to exit too */
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Binomial trees. A place counts from the root, and heads the places up to its span. */

static size_t span_of(size_t place)
{
    size_t span = 1;
    while (span < ranks_count() && !(place & span))
        span *= 2;
    return span;
}

static size_t places_under(size_t place)
{
    size_t span = span_of(place);
    return span < ranks_count() - place ? span : ranks_count() - place;
}

static uint32_t rank_after(size_t rank, size_t distance)
{
    return (uint32_t)((rank + distance) % ranks_count());
}

static uint32_t rank_before(size_t rank, size_t distance)
{
    return rank_after(rank, ranks_count() - distance);
}

static size_t my_place(uint32_t root)
{
    if (root >= ranks_count())
        ranks_abort("there is no rank %u in a job of %u to be the root", root, ranks_count());
    return rank_before(ranks_self(), root);
}

/* Parcels. All but `send` need the lock. */

static void send(const collective_t *collective, uint32_t rank, const void *bytes, size_t size)
{
    size_t offset = 0;
    do {
        size_t length = size - offset < PIECE_BYTES ? size - offset : PIECE_BYTES;
        outgoing_t *outgoing =
            network_prepare(rank, TRANSPORT_PACKET, sizeof(piece_t) + length, collective->event);
        piece_t *piece = memset(outgoing->packet, 0, sizeof *piece);
        piece->packet_kind = PACKET_COLLECTIVE;
        piece->kind = (uint8_t)collective->kind;
        piece->sequence = collective->sequence;
        piece->parcel_size = size;
        piece->offset = offset;
        if (length > 0)
            memcpy(piece->bytes, (const char *)bytes + offset, length);
        network_queue(outgoing);
        offset += length;
    } while (offset < size);
}

static void send_to_children(const collective_t *collective, size_t place, const void *bytes,
                             size_t size)
{
    for (size_t distance = span_of(place) / 2; distance > 0; distance /= 2) {
        if (place + distance < ranks_count())
            send(collective, rank_after(ranks_self(), distance), bytes, size);
    }
}

static parcel_t **find_parcel(uint32_t sequence, uint32_t rank)
{
    parcel_t **link = &state.parcels;
    while (*link && ((*link)->sequence != sequence || (*link)->rank != rank))
        link = &(*link)->next;
    return link;
}

/* NULL until all of it is there. The caller frees it. */
static parcel_t *take(const collective_t *collective, uint32_t rank, size_t size)
{
    parcel_t **link = find_parcel(collective->sequence, rank);
    parcel_t *parcel = *link;
    if (!parcel || parcel->missing > 0)
        return NULL;
    if (parcel->size != size)
        ranks_abort("rank %u has sent %zu bytes in %s, where %zu were due", rank, parcel->size,
                    kind_names[collective->kind], size);
    *link = parcel->next;
    return parcel;
}

/* The collective that a parcel is for; NULL if it is still to start. */
static collective_t *addressee(const parcel_t *parcel)
{
    if ((int32_t)(parcel->sequence - state.next_sequence) >= 0)
        return NULL;
    collective_t *collective = state.running;
    while (collective && collective->sequence != parcel->sequence)
        collective = collective->next;
    if (!collective || collective->kind != parcel->kind)
        ranks_abort("rank %u has reached %s, but this rank %s", parcel->rank,
                    kind_names[parcel->kind],
                    collective ? kind_names[collective->kind] : "another collective");
    return collective;
}

static void enlist(collective_t *collective, kind_t kind, event_t *event)
{
    *collective = (collective_t){state.running, state.next_sequence++, kind, event};
    state.running = collective;
    for (const parcel_t *parcel = state.parcels; parcel; parcel = parcel->next)
        addressee(parcel);
}

static void delist(const collective_t *collective)
{
    collective_t **link = &state.running;
    while (*link != collective)
        link = &(*link)->next;
    *link = collective->next;
    for (const parcel_t *parcel = state.parcels; parcel; parcel = parcel->next)
        addressee(parcel);
}

/* The sum, which nobody waits in */

static void advance_sum(sum_t *sum)
{
    const collective_t *collective = &sum->collective;
    uint32_t self = ranks_self();
    size_t size = sum->count * sizeof *sum->words;
    for (; sum->child_distance < places_under(self); sum->child_distance *= 2) {
        parcel_t *parcel = take(collective, rank_after(self, sum->child_distance), size);
        if (!parcel)
            return;
        for (size_t i = 0; i < sum->count; i++)
            sum->words[i] += parcel->words[i];
        free(parcel);
    }
    if (self != 0) {
        uint32_t parent = rank_before(self, span_of(self));
        if (!sum->sent_up)
            send(collective, parent, sum->words, size);
        sum->sent_up = true;
        parcel_t *parcel = take(collective, parent, size);
        if (!parcel)
            return;
        copy(sum->words, parcel->words, size);
        free(parcel);
    }
    send_to_children(collective, self, sum->words, size);
    copy(sum->totals, sum->words, size);
    delist(collective);
    event_end_part(collective->event);
    free(sum);
}

void collective_sum(uint64_t *totals, const uint64_t *mine, size_t count, event_t *event)
{
    sum_t *sum = allocate(sizeof *sum + count * sizeof *mine);
    *sum = (sum_t){.child_distance = 1, .count = count};
    sum->totals = totals;
    copy(sum->words, mine, count * sizeof *mine);
    event_add_part(event);

    pthread_mutex_lock(&state.lock);
    enlist(&sum->collective, SUM, event);
    advance_sum(sum);
    pthread_mutex_unlock(&state.lock);
    network_flush();
}

/* Arrivals */

static time_t seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_sec;
}

static parcel_t *parcel_for(uint32_t rank, const piece_t *piece)
{
    parcel_t **link = find_parcel(piece->sequence, rank);
    if (!*link) {
        *link = allocate(sizeof **link + piece->parcel_size);
        **link = (parcel_t){
            .rank = rank,
            .sequence = piece->sequence,
            .kind = piece->kind,
            .size = piece->parcel_size,
            .missing = piece->parcel_size,
        };
    }
    return *link;
}

void collective_deliver(uint32_t rank, const void *packet, size_t size)
{
    const piece_t *piece = packet;
    if (size < sizeof *piece || piece->kind >= KIND_COUNT || piece->parcel_size > PTRDIFF_MAX)
        ranks_abort("rank %u has sent a malformed packet", rank);
    size_t length = size - sizeof *piece;

    pthread_mutex_lock(&state.lock);
    parcel_t *parcel = parcel_for(rank, piece);
    if (length > parcel->missing || piece->offset > parcel->size - length)
        ranks_abort("rank %u has sent a malformed packet", rank);
    copy((char *)parcel->words + piece->offset, piece->bytes, length);
    parcel->missing -= length;

    collective_t *collective = addressee(parcel);
    if (collective && collective->kind == SUM) {
        advance_sum((sum_t *)collective);
    } else if (!collective && parcel->kind == EXIT && !state.exit_deadline) {
        state.exited_rank = rank;
        state.exit_deadline = seconds_now() + EXIT_PATIENCE_SECONDS + 1;
    }
    pthread_mutex_unlock(&state.lock);
}

void collective_notice_exits(void)
{
    time_t deadline = state.exit_deadline;
    if (deadline && seconds_now() >= deadline)
        ranks_abort("rank %u exited over %d s ago, and this rank is still polling",
                    state.exited_rank, EXIT_PATIENCE_SECONDS);
}

/* Those that block */

typedef struct {
    collective_t collective;
    event_t sent;
} blocking_t;

static const collective_t *begin(blocking_t *blocking, kind_t kind)
{
    atomic_init(&blocking->sent.unfinished, 0);
    pthread_mutex_lock(&state.lock);
    enlist(&blocking->collective, kind, &blocking->sent);
    if (kind == EXIT)
        state.exit_deadline = 0;
    pthread_mutex_unlock(&state.lock);
    return &blocking->collective;
}

/* The host may not poll again for a long time, so nothing is left unsent. */
static void end(blocking_t *blocking)
{
    network_wait(&blocking->sent);
    pthread_mutex_lock(&state.lock);
    delist(&blocking->collective);
    pthread_mutex_unlock(&state.lock);
}

static void receive(const collective_t *collective, uint32_t rank, void *bytes, size_t size)
{
    for (unsigned idle_turns = 0;; network_wait_turn(&idle_turns)) {
        pthread_mutex_lock(&state.lock);
        parcel_t *parcel = take(collective, rank, size);
        pthread_mutex_unlock(&state.lock);
        if (parcel) {
            copy(bytes, parcel->words, size);
            free(parcel);
            return;
        }
    }
}

static void synchronize(kind_t kind)
{
    blocking_t blocking;
    const collective_t *collective = begin(&blocking, kind);
    for (size_t distance = 1; distance < ranks_count(); distance *= 2) {
        send(collective, rank_before(ranks_self(), distance), NULL, 0);
        receive(collective, rank_after(ranks_self(), distance), NULL, 0);
    }
    end(&blocking);
}

void collective_barrier(void)
{
    synchronize(BARRIER);
}

void collective_exit(void)
{
    synchronize(EXIT);
}

void collective_broadcast(uint32_t root, void *to, const void *from, size_t size)
{
    size_t place = my_place(root);
    blocking_t blocking;
    const collective_t *collective = begin(&blocking, BROADCAST);
    if (place == 0)
        copy(to, from, size);
    else
        receive(collective, rank_before(ranks_self(), span_of(place)), to, size);
    send_to_children(collective, place, to, size);
    end(&blocking);
}

void collective_gather(uint32_t root, const void *mine, void *all, size_t size)
{
    size_t place = my_place(root);
    size_t places = places_under(place);
    char *gathered = allocate(places * size);
    copy(gathered, mine, size);

    blocking_t blocking;
    const collective_t *collective = begin(&blocking, GATHER);
    for (size_t distance = 1; distance < places; distance *= 2)
        receive(collective, rank_after(ranks_self(), distance), gathered + distance * size,
                places_under(place + distance) * size);
    if (place != 0) {
        send(collective, rank_before(ranks_self(), span_of(place)), gathered, places * size);
    } else if (size > 0) {
        for (size_t i = 0; i < places; i++)
            memcpy((char *)all + rank_after(root, i) * size, gathered + i * size, size);
    }
    end(&blocking);
    free(gathered);
}

/*
 * Bruck's algorithm: a rank holds the blocks of the ranks from itself on, and doubles them each
 * round. Without `sizes` and `offsets`, every block has `size` bytes.
 */
static void gather_everywhere(const void *mine, char *all, size_t size, const int *sizes,
                              const int *offsets)
{
    size_t count = ranks_count();
    size_t *starts = allocate((count + 1) * sizeof *starts);
    starts[0] = 0;
    for (size_t i = 0; i < count; i++)
        starts[i + 1] = starts[i] + (sizes ? (size_t)sizes[rank_after(ranks_self(), i)] : size);
    char *blocks = allocate(starts[count]);
    copy(blocks, mine, sizes ? (size_t)sizes[ranks_self()] : size);

    blocking_t blocking;
    const collective_t *collective = begin(&blocking, ALLGATHER);
    for (size_t held = 1; held < count; held *= 2) {
        size_t moved = held < count - held ? held : count - held;
        send(collective, rank_before(ranks_self(), held), blocks, starts[moved]);
        receive(collective, rank_after(ranks_self(), held), blocks + starts[held],
                starts[held + moved] - starts[held]);
    }
    end(&blocking);

    for (size_t i = 0; i < count; i++) {
        uint32_t rank = rank_after(ranks_self(), i);
        if (starts[i + 1] > starts[i])
            memcpy(all + (offsets ? (size_t)offsets[rank] : rank * size), blocks + starts[i],
                   starts[i + 1] - starts[i]);
    }
    free(blocks);
    free(starts);
}

void collective_allgather(const void *mine, void *all, size_t size)
{
    gather_everywhere(mine, all, size, NULL, NULL);
}

void collective_allgatherv(const void *mine, void *all, const int *sizes, const int *offsets)
{
    for (uint32_t rank = 0; rank < ranks_count(); rank++) {
        if (sizes[rank] < 0 || offsets[rank] < 0)
            ranks_abort("an all-gather has a negative size or offset for rank %u", rank);
    }
    gather_everywhere(mine, all, 0, sizes, offsets);
}
