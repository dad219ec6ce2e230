/* The host device's streams, each a queue with a thread of its own, and its events. */
#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#include "backends/device/host/host.h"
#include "backends/log.h"

#define UNLOAD_PATIENCE_SECONDS 2

/* One recording of an event. Those who wait for it keep it when the event is recorded again. */
typedef struct {
    int references;
    bool reached;
    struct timespec time;
} mark_t;

struct tenon_event {
    bool timed;
    mark_t *latest;
};

typedef struct task {
    STAILQ_ENTRY(task) link;
    uint64_t ticket;
    mark_t *awaited;
    void (*run)(void *data);
    mark_t *reached;
    alignas(max_align_t) char data[];
} task_t;

struct tenon_stream {
    LIST_ENTRY(tenon_stream) link;
    STAILQ_HEAD(, task) tasks; /* the first stays here while it runs */
    pthread_cond_t has_work;
    pthread_t worker;
    int device;
    bool open;
};

/* One lock for all streams and events. No task runs under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t task_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, tenon_stream) streams;
static tenon_stream_t default_streams[HOST_DEVICES];
static uint64_t last_ticket;
static atomic_bool unloading;

bool host_is_unloading(void)
{
    return unloading;
}

static mark_t *hold(mark_t *mark)
{
    if (mark)
        mark->references++;
    return mark;
}

static void drop(mark_t *mark)
{
    if (mark && --mark->references == 0)
        free(mark);
}

static bool is_pending(const mark_t *mark)
{
    return mark && !mark->reached;
}

static void await(const mark_t *mark)
{
    while (is_pending(mark) && !unloading)
        pthread_cond_wait(&task_ended, &lock);
}

static void perform(task_t *task)
{
    await(task->awaited);
    if (task->run && !unloading) {
        pthread_mutex_unlock(&lock);
        task->run(task->data);
        pthread_mutex_lock(&lock);
    }
    if (task->reached) {
        clock_gettime(CLOCK_MONOTONIC, &task->reached->time);
        task->reached->reached = true;
    }
    drop(task->awaited);
    drop(task->reached);
}

static void *work(void *argument)
{
    tenon_stream_t *stream = argument;
    host_current_device = stream->device;
    pthread_mutex_lock(&lock);
    for (;;) {
        task_t *task = STAILQ_FIRST(&stream->tasks);
        if (task) {
            perform(task);
            STAILQ_REMOVE_HEAD(&stream->tasks, link);
            free(task);
            pthread_cond_broadcast(&task_ended);
        } else if (stream->open) {
            pthread_cond_wait(&stream->has_work, &lock);
        } else {
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static bool open_stream(tenon_stream_t *stream)
{
    if (unloading)
        return false;
    *stream = (tenon_stream_t){.has_work = PTHREAD_COND_INITIALIZER, .device = host_current_device};
    STAILQ_INIT(&stream->tasks);

    /* The application's signals are not for its plugins' threads. */
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&stream->worker, NULL, work, stream);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        TENON_WARN("cannot start a stream's thread: %s", strerror(error));
        return false;
    }
    pthread_setname_np(stream->worker, "tenon-stream");
    stream->open = true;
    LIST_INSERT_HEAD(&streams, stream, link);
    return true;
}

static void close_stream(tenon_stream_t *stream)
{
    stream->open = false;
    LIST_REMOVE(stream, link);
    pthread_cond_signal(&stream->has_work);
}

static tenon_stream_t *or_default(tenon_stream_t *stream)
{
    return stream ? stream : &default_streams[host_current_device];
}

static task_t *new_task(void (*run)(void *), const void *data, size_t size)
{
    task_t *task = malloc(sizeof *task + size);
    if (!task)
        return NULL;
    *task = (task_t){.run = run};
    if (size)
        memcpy(task->data, data, size);
    return task;
}

/* Takes the task, which may be NULL for want of memory. The lock is held. */
static status_t submit(tenon_stream_t *stream, task_t *task, mark_t *awaited, mark_t *reached)
{
    if (!task)
        return TENON_DEVICE_NO_MEMORY;
    stream = or_default(stream);
    if (!stream->open && !open_stream(stream)) {
        free(task);
        return TENON_DEVICE_FAILED;
    }
    task->ticket = ++last_ticket;
    task->awaited = hold(awaited);
    task->reached = hold(reached);
    STAILQ_INSERT_TAIL(&stream->tasks, task, link);
    pthread_cond_signal(&stream->has_work);
    return TENON_DEVICE_OK;
}

status_t host_enqueue(tenon_stream_t *stream, void (*run)(void *data), const void *data,
                      size_t size)
{
    task_t *task = new_task(run, data, size);
    pthread_mutex_lock(&lock);
    status_t status = submit(stream, task, NULL, NULL);
    pthread_mutex_unlock(&lock);
    return status;
}

/* A host function does not wait for its own stream, which would be for ever. */
static bool is_behind(const tenon_stream_t *stream, uint64_t ticket)
{
    const task_t *first = STAILQ_FIRST(&stream->tasks);
    return first && first->ticket <= ticket && !pthread_equal(stream->worker, pthread_self());
}

static void drain_stream(const tenon_stream_t *stream)
{
    for (uint64_t ticket = last_ticket; is_behind(stream, ticket);)
        pthread_cond_wait(&task_ended, &lock);
}

static bool device_is_behind(int device, uint64_t ticket)
{
    for (tenon_stream_t *stream = LIST_FIRST(&streams); stream; stream = LIST_NEXT(stream, link))
        if (stream->device == device && is_behind(stream, ticket))
            return true;
    return false;
}

void host_drain(int device)
{
    pthread_mutex_lock(&lock);
    for (uint64_t ticket = last_ticket; device_is_behind(device, ticket);)
        pthread_cond_wait(&task_ended, &lock);
    pthread_mutex_unlock(&lock);
}

status_t host_stream_create(tenon_stream_t **stream)
{
    tenon_stream_t *created = malloc(sizeof *created);
    if (!created)
        return TENON_DEVICE_NO_MEMORY;
    pthread_mutex_lock(&lock);
    bool opened = open_stream(created);
    pthread_mutex_unlock(&lock);
    if (!opened) {
        free(created);
        return TENON_DEVICE_FAILED;
    }
    *stream = created;
    return TENON_DEVICE_OK;
}

status_t host_stream_destroy(tenon_stream_t *stream)
{
    if (!stream || pthread_equal(stream->worker, pthread_self()))
        return TENON_DEVICE_INVALID;
    pthread_mutex_lock(&lock);
    drain_stream(stream);
    bool was_open = stream->open;
    if (was_open)
        close_stream(stream);
    pthread_mutex_unlock(&lock);
    if (was_open)
        pthread_join(stream->worker, NULL);
    free(stream);
    return TENON_DEVICE_OK;
}

status_t host_stream_synchronize(tenon_stream_t *stream)
{
    pthread_mutex_lock(&lock);
    drain_stream(or_default(stream));
    pthread_mutex_unlock(&lock);
    return TENON_DEVICE_OK;
}

status_t host_stream_query(tenon_stream_t *stream)
{
    pthread_mutex_lock(&lock);
    bool idle = STAILQ_EMPTY(&or_default(stream)->tasks);
    pthread_mutex_unlock(&lock);
    return idle ? TENON_DEVICE_OK : TENON_DEVICE_PENDING;
}

status_t host_stream_wait_event(tenon_stream_t *stream, tenon_event_t *event)
{
    status_t status = TENON_DEVICE_OK;
    pthread_mutex_lock(&lock);
    if (is_pending(event->latest))
        status = submit(stream, new_task(NULL, NULL, 0), event->latest, NULL);
    pthread_mutex_unlock(&lock);
    return status;
}

status_t host_event_create(bool timed, tenon_event_t **event)
{
    tenon_event_t *created = malloc(sizeof *created);
    if (!created)
        return TENON_DEVICE_NO_MEMORY;
    *created = (tenon_event_t){.timed = timed};
    *event = created;
    return TENON_DEVICE_OK;
}

status_t host_event_destroy(tenon_event_t *event)
{
    pthread_mutex_lock(&lock);
    drop(event->latest);
    pthread_mutex_unlock(&lock);
    free(event);
    return TENON_DEVICE_OK;
}

status_t host_event_record(tenon_event_t *event, tenon_stream_t *stream)
{
    mark_t *mark = calloc(1, sizeof *mark);
    if (!mark)
        return TENON_DEVICE_NO_MEMORY;
    pthread_mutex_lock(&lock);
    status_t status = submit(stream, new_task(NULL, NULL, 0), NULL, mark);
    if (status) {
        free(mark);
    } else {
        drop(event->latest);
        event->latest = hold(mark);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

status_t host_event_synchronize(tenon_event_t *event)
{
    pthread_mutex_lock(&lock);
    mark_t *mark = hold(event->latest);
    await(mark);
    drop(mark);
    pthread_mutex_unlock(&lock);
    return TENON_DEVICE_OK;
}

status_t host_event_query(tenon_event_t *event)
{
    pthread_mutex_lock(&lock);
    bool pending = is_pending(event->latest);
    pthread_mutex_unlock(&lock);
    return pending ? TENON_DEVICE_PENDING : TENON_DEVICE_OK;
}

status_t host_event_elapsed(tenon_event_t *start, tenon_event_t *end, float *milliseconds)
{
    status_t status = TENON_DEVICE_OK;
    pthread_mutex_lock(&lock);
    const mark_t *from = start->latest, *to = end->latest;
    if (!start->timed || !end->timed || !from || !to)
        status = TENON_DEVICE_INVALID;
    else if (is_pending(from) || is_pending(to))
        status = TENON_DEVICE_PENDING;
    else
        *milliseconds = (float)((double)(to->time.tv_sec - from->time.tv_sec) * 1e3 +
                                (double)(to->time.tv_nsec - from->time.tv_nsec) / 1e6);
    pthread_mutex_unlock(&lock);
    return status;
}

/*
 * No thread may outlive the library, so work that has not begun is dropped. This also runs at exit,
 * which a host function that never returns must not hold up.
 */
__attribute__((destructor)) static void stop_workers(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += UNLOAD_PATIENCE_SECONDS;

    pthread_mutex_lock(&lock);
    unloading = true;
    pthread_cond_broadcast(&task_ended);
    for (tenon_stream_t *stream; (stream = LIST_FIRST(&streams));) {
        pthread_t worker = stream->worker;
        close_stream(stream);
        pthread_mutex_unlock(&lock);
        if (pthread_timedjoin_np(worker, NULL, &deadline) != 0)
            TENON_WARN("a stream is still running a host function as the library is unloaded");
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child has none of the workers. It may make streams of its own, and exit. */
static void in_child(void)
{
    LIST_INIT(&streams);
    memset(default_streams, 0, sizeof default_streams);
    pthread_cond_init(&task_ended, NULL);
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
