#include "backends/transport/tcp/paths.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "backends/log.h"
#include "backends/transport/stripes.h"
#include "backends/transport/tcp/helpers.h"

enum {
    WINDOW = 32, /* messages under way in each direction; each has at most a stripe on a path */
    /* A second socket would add much to the latency of a message as small as this. */
    LARGEST_LONE = 8 << 10,
    /* Small messages share a path's turn, and so its system calls, until they come to this. */
    TURN_BYTES = 32 << 10,
    /* A smaller message has been copied before a sleeping thread could wake. */
    HELPED_FROM = 256 << 10,
};

/* One direction of a path. The connection's thread adds stripes, and any thread may move them. */
typedef struct {
    stripe_t stripes[WINDOW];
    atomic_uint added;
    atomic_uint moved;
    unsigned retired;
    atomic_int error;
    atomic_bool is_taken; /* by the thread that is moving them; nobody waits for it */
} lane_t;

typedef struct {
    handshake_call_t call;
    lane_t lanes[2];
} path_t;

typedef struct {
    void *owner;
    unsigned first_path;
    unsigned stripe_count;
} message_t;

typedef struct {
    message_t messages[WINDOW];
    unsigned started;
    unsigned finished;
    unsigned next_path;
    size_t turn_bytes;
} flow_t;

struct paths {
    const striping_t *striping;
    unsigned count;
    flow_t flows[2];
    bool wants_helpers;
    helpers_t *helpers;
    path_t each[]; /* from index 1 */
};

paths_t *paths_create(unsigned count, const striping_t *striping)
{
    paths_t *paths = calloc(1, sizeof *paths + (count - 1) * sizeof *paths->each);
    if (!paths) {
        TENON_WARN("no memory for a connection with %u sockets", count);
        return NULL;
    }
    paths->striping = striping;
    paths->count = count;
    paths->wants_helpers = striping->helpers > 0;
    for (unsigned index = 1; index < count; index++)
        paths_call(paths, index)->link.fd = -1;
    return paths;
}

void paths_stop(paths_t *paths)
{
    if (paths->helpers)
        helpers_stop(paths->helpers);
    paths->helpers = NULL;
}

unsigned paths_count(const paths_t *paths)
{
    return paths ? paths->count : 1;
}

handshake_call_t *paths_call(paths_t *paths, unsigned index)
{
    return &paths->each[index - 1].call;
}

size_t paths_stripe_size(const paths_t *paths, size_t size, bool is_lone)
{
    if (size <= paths->striping->largest_whole ||
        (size <= LARGEST_LONE && is_lone && paths_are_idle(paths, OUTWARD)))
        return 0;
    return stripe_size(size, paths->count, paths->striping->smallest_stripe);
}

bool paths_have_room(const paths_t *paths, direction_t direction)
{
    return paths->flows[direction].started - paths->flows[direction].finished < WINDOW;
}

bool paths_are_idle(const paths_t *paths, direction_t direction)
{
    return paths->flows[direction].started == paths->flows[direction].finished;
}

/* Moving, on any thread */

static bool has_work(const lane_t *lane)
{
    return lane->moved != lane->added && !lane->error;
}

/* One system call, for all the stripes that are waiting. */
static bool move_stripes(int fd, lane_t *lane, direction_t direction)
{
    struct iovec pieces[WINDOW];
    struct msghdr message = {.msg_iov = pieces};
    for (unsigned i = lane->moved, end = lane->added; i != end; i++) {
        const stripe_t *stripe = &lane->stripes[i % WINDOW];
        pieces[message.msg_iovlen++] = (struct iovec){stripe->data, stripe->size};
    }
    ssize_t result =
        direction == OUTWARD ? sendmsg(fd, &message, MSG_NOSIGNAL) : recvmsg(fd, &message, 0);
    if (result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR))
        lane->error = result == 0 ? ECONNRESET : errno;

    for (size_t left = (size_t)MAX(result, 0); left > 0;) {
        stripe_t *stripe = &lane->stripes[lane->moved % WINDOW];
        size_t part = MIN(left, stripe->size);
        *stripe = (stripe_t){stripe->data + part, stripe->size - part};
        left -= part;
        if (stripe->size == 0)
            lane->moved++;
    }
    return result > 0;
}

static bool move_lane(path_t *path, direction_t direction)
{
    lane_t *lane = &path->lanes[direction];
    if (!has_work(lane) || atomic_exchange(&lane->is_taken, true))
        return false;
    bool moved = has_work(lane) && move_stripes(path->call.link.fd, lane, direction);
    lane->is_taken = false;
    return moved;
}

/* A helper's share is every nth path. The connection's thread serves whichever it finds free. */
static unsigned help(void *context, unsigned helper, unsigned helper_count, struct pollfd *waits)
{
    paths_t *paths = context;
    unsigned wait_count = 0;
    for (unsigned i = helper; i < paths->count - 1; i += helper_count) {
        path_t *path = &paths->each[i];
        move_lane(path, OUTWARD);
        move_lane(path, INWARD);
        int events = (has_work(&path->lanes[OUTWARD]) ? POLLOUT : 0) |
                     (has_work(&path->lanes[INWARD]) ? POLLIN : 0);
        if (events)
            waits[wait_count++] = (struct pollfd){path->call.link.fd, (short)events, 0};
    }
    return wait_count;
}

bool paths_move(paths_t *paths, direction_t direction)
{
    if (paths_are_idle(paths, direction))
        return false;
    bool moved = false;
    for (unsigned i = 0; i < paths->count - 1; i++)
        moved |= move_lane(&paths->each[i], direction);
    return moved;
}

/* Messages */

static void call_for_help(paths_t *paths)
{
    if (paths->wants_helpers)
        paths->helpers =
            helpers_start(MIN(paths->striping->helpers, paths->count - 1), help, paths);
    paths->wants_helpers = false;
    if (paths->helpers)
        helpers_wake(paths->helpers);
}

/* NULL for the stripe of the first socket. */
static lane_t *lane_of(paths_t *paths, direction_t direction, const message_t *message,
                       unsigned stripe)
{
    unsigned index = (message->first_path + stripe) % paths->count;
    return index > 0 ? &paths->each[index - 1].lanes[direction] : NULL;
}

stripe_t paths_start(paths_t *paths, direction_t direction, stripe_t message, size_t stripe_size,
                     void *owner)
{
    flow_t *flow = &paths->flows[direction];
    message_t *entry = &flow->messages[flow->started++ % WINDOW];
    *entry = (message_t){.owner = owner, .first_path = flow->next_path};

    stripe_t own = {message.data, 0};
    for (size_t offset = 0; offset < message.size; offset += stripe_size) {
        stripe_t stripe = {message.data + offset, MIN(stripe_size, message.size - offset)};
        lane_t *lane = lane_of(paths, direction, entry, entry->stripe_count++);
        if (lane) {
            lane->stripes[lane->added % WINDOW] = stripe;
            lane->added++;
        } else {
            own = stripe;
        }
    }
    flow->turn_bytes += message.size;
    if (entry->stripe_count > 1 || flow->turn_bytes >= TURN_BYTES) {
        flow->next_path = (flow->next_path + entry->stripe_count) % paths->count;
        flow->turn_bytes = 0;
    }
    if (message.size >= HELPED_FROM)
        call_for_help(paths);
    return own;
}

void *paths_take_finished(paths_t *paths, direction_t direction, int *error)
{
    *error = 0;
    if (paths_are_idle(paths, direction))
        return NULL;
    flow_t *flow = &paths->flows[direction];
    const message_t *oldest = &flow->messages[flow->finished % WINDOW];
    bool is_finished = true;
    for (unsigned i = 0; i < oldest->stripe_count && !*error; i++) {
        const lane_t *lane = lane_of(paths, direction, oldest, i);
        int lane_error = lane ? lane->error : 0; /* first: nothing moves after it is set */
        if (lane && lane->moved == lane->retired) {
            is_finished = false;
            *error = lane_error;
        }
    }
    if (!is_finished)
        return NULL;
    for (unsigned i = 0; i < oldest->stripe_count; i++) {
        lane_t *lane = lane_of(paths, direction, oldest, i);
        if (lane)
            lane->retired++;
    }
    flow->finished++;
    return oldest->owner;
}
