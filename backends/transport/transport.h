/*
 * Moves bytes between processes. TCP and verbs both define these functions, and a library links
 * one of them, so no plugin knows which it runs on.
 *
 * Nothing blocks. Work advances inside transport_progress and transport_poll, at both ends, and
 * only there do operations finish. A listener, a connection, or a group with all that belongs to
 * it, is used by one thread at a time. Everything else may be called from any thread.
 *
 * A function that fails has logged why, and gives NULL or a status other than OK and PENDING.
 */
#ifndef TENON_BACKENDS_TRANSPORT_H
#define TENON_BACKENDS_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    TRANSPORT_OK,
    TRANSPORT_PENDING,
    TRANSPORT_SYSTEM_ERROR, /* this machine refused: no memory, no descriptor, a device fault */
    TRANSPORT_PEER_LOST,    /* the peer closed, died, cannot be reached, or sent nonsense */
    TRANSPORT_MISMATCH,     /* a message too large for its receive */
    TRANSPORT_REFUSED,      /* a put, get or signal outside the target's region */
    TRANSPORT_CANCELLED,    /* the connection was closed at this end */
} transport_status_t;

typedef struct transport_listener transport_listener_t;
typedef struct transport_connection transport_connection_t;
typedef struct transport_group transport_group_t;
typedef struct transport_region transport_region_t;

/* Devices */

typedef enum {
    TRANSPORT_MEMORY_HOST = 1,
    TRANSPORT_MEMORY_GPU = 2,    /* by its address */
    TRANSPORT_MEMORY_DMABUF = 4, /* by a descriptor */
} transport_memory_t;

typedef struct {
    const char *name;
    const char *pci_path; /* its folder in sysfs; NULL if it is virtual */
    uint64_t guid;        /* equal for ports of one chip */
    int port;
    int speed;           /* Mbit/s */
    float latency;       /* microseconds; 0 if unknown */
    unsigned memory;     /* the kinds of transport_memory_t that it can register */
    int connections;     /* the most that it can hold */
    bool caches_regions; /* registering the same memory again is cheap */
    bool cuts_messages;  /* a message too large for its receive is cut to fit, and is no MISMATCH */
} transport_device_t;

/* "tenon-tcp" or "tenon-verbs". */
extern const char transport_name[];

/* Counted: the first start finds the devices and the last stop forgets them. None is no failure. */
transport_status_t transport_start(void);
void transport_stop(void);

int transport_device_count(void);

/* NULL if there is no such device. Valid until the last transport_stop. */
const transport_device_t *transport_device(int index);

/* Regions: memory that every connection of one device can use */

typedef struct {
    void *data;
    size_t size; /* may be 0 */
    transport_memory_t memory;
    bool remote; /* peers that hold its key may put, get and signal */
    int dmabuf_fd;
    uint64_t dmabuf_offset;
} transport_range_t;

/* Plain data to hand to peers. */
typedef struct {
    uint64_t words[2];
} transport_key_t;

transport_region_t *transport_register(int device, const transport_range_t *range);
transport_key_t transport_key(const transport_region_t *region);

/* Afterwards no peer touches the memory. Local operations on it must have finished. */
void transport_deregister(transport_region_t *region);

/* Connections: reliable, ordered and two-way */

/* Plain data: where a listener is, and the random token that it demands. */
typedef struct {
    uint8_t bytes[40];
} transport_address_t;

/*
 * A path is one flow through the network: a socket, or a queue pair. Networks limit and route each
 * flow by itself, so one may not fill a link. A connection that is made with `several_paths` has as
 * many as the caller's settings ask for, and stripes large messages over them. The listener follows
 * the caller. Nothing else that this file promises depends on the number of paths.
 */
typedef struct {
    int device;
    int traffic_class;        /* negative for the default */
    transport_group_t *group; /* that the connections join; may be NULL */
    bool several_paths;       /* only outside a group, at both ends */
} transport_options_t;

transport_listener_t *transport_listen(const transport_options_t *options,
                                       transport_address_t *address);

/*
 * OK with the next peer that has shown the token, or PENDING. It serves any number of peers, and
 * drops strangers. With nobody waiting it costs one system call.
 */
transport_status_t transport_accept(transport_listener_t *listener,
                                    transport_connection_t **connection);

/* Accepted connections live on. */
void transport_close_listener(transport_listener_t *listener);

/*
 * Starts to connect, and tries again for a while if it is refused or finds no route. Operations may
 * be posted at once, and wait. It may not finish until the peer has called transport_accept several
 * times.
 */
transport_connection_t *transport_connect(const transport_options_t *options,
                                          const transport_address_t *address, uint64_t label);

/* What transport_connect was given, at either end: a way to say who is calling. */
uint64_t transport_label(const transport_connection_t *connection);

/* Unfinished operations end as CANCELLED. Not from inside a callback. */
void transport_close(transport_connection_t *connection);

/* Operations */

#define TRANSPORT_MAX_BUFFERS 8
#define TRANSPORT_MAX_BYTES ((size_t)1 << 30)
#define TRANSPORT_MAX_PACKET ((size_t)65536 + 256)

typedef enum {
    /*
     * A receive has up to TRANSPORT_MAX_BUFFERS buffers, and takes one message into each. A message
     * goes to the oldest receive that has an empty buffer with its tag, and to the first such
     * buffer. Until there is one it waits. Messages with one tag keep their order, and a message
     * that the oldest receive is waiting for is never held up by those with other tags. Other
     * operations may be. A receive may not finish before the receives that were posted earlier.
     */
    TRANSPORT_SEND, /* done when the buffer may be reused */
    TRANSPORT_RECEIVE,

    /*
     * Needs no receive: the peer's group gets the buffers joined, TRANSPORT_MAX_PACKET bytes at
     * most. They are host memory and need no region. Done when they may be reused.
     */
    TRANSPORT_PACKET,

    /*
     * These are done when they have taken effect, and the target checks their bounds. Puts, signals
     * and packets take effect in posting order.
     */
    TRANSPORT_PUT,
    TRANSPORT_GET,
    TRANSPORT_SIGNAL, /* adds `addend` atomically to an aligned uint64_t; has no buffer */

    /*
     * Local: done when what finished receives and gets wrote to the buffer is visible to a GPU. It
     * does not need the peer, so it can be posted and succeeds even after PEER_LOST.
     */
    TRANSPORT_FLUSH,
} transport_verb_t;

typedef struct {
    void *data;
    size_t size;                /* 0 to TRANSPORT_MAX_BYTES */
    transport_region_t *region; /* that holds the data; may be NULL if the size is 0 */
    int tag;
    uint32_t received; /* set when a send or a receive succeeds: the size of the message */
} transport_buffer_t;

/* The caller's memory. It and its buffers stay in place and unchanged while it is PENDING. */
typedef struct transport_op transport_op_t;
struct transport_op {
    transport_verb_t verb;
    int count; /* 1, but for a receive, a packet and a signal */
    transport_buffer_t *buffers;

    transport_key_t key;
    uint64_t address; /* in the target's process */
    uint64_t addend;

    /* May be NULL. Runs once, after `status` is set. It may free the operation and post others. */
    void (*finished)(transport_op_t *op);
    transport_status_t status;

    /* The transport's own. */
    transport_op_t *next;
    uint64_t scratch[4];
};

/*
 * Queues the operation, however many are waiting. It runs no callback, and may send nothing before
 * the next progress or poll, so that a burst leaves together. If the connection has failed it gives
 * that status, and has not taken the operation.
 */
transport_status_t transport_post(transport_connection_t *connection, transport_op_t *op);

/*
 * Advances one connection. PENDING while it is connecting, then OK. Any failure is final: it ends
 * every operation but flushes with the same status, and the peer's end fails too. Not from inside a
 * callback.
 */
transport_status_t transport_progress(transport_connection_t *connection);

/* Groups: many connections, of which few are busy */

/* Callbacks may post to any connection of the group, and make new ones. Either may be NULL. */
typedef struct {
    void *context;
    /* `data` is aligned to 16 bytes, and is the callback's to read and write until it returns. */
    void (*packet)(void *context, transport_connection_t *connection, void *data, size_t size);
    /* Once per connection, even an idle one. Losing an idle peer is not logged: it may be done. */
    void (*failed)(void *context, transport_connection_t *connection, transport_status_t status);
} transport_handlers_t;

transport_group_t *transport_open_group(int device, const transport_handlers_t *handlers);

/* Advances the connections that have work, without visiting the rest. False if nothing happened. */
bool transport_poll(transport_group_t *group);

/* After its listeners and connections. */
void transport_close_group(transport_group_t *group);

#endif
