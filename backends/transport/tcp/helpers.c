#include "backends/transport/tcp/helpers.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/tcp/devices.h"

typedef struct {
    helpers_t *team;
    pthread_t thread;
    int bell; /* an eventfd */
} helper_t;

struct helpers {
    helper_work_t *work;
    void *context;
    unsigned count;
    unsigned running;
    atomic_bool is_stopping;
    helper_t each[];
};

static void *run(void *opaque)
{
    const helper_t *self = opaque;
    const helpers_t *team = self->team;
    pthread_setname_np(pthread_self(), "tenon-tcp");
    struct pollfd waits[MAX_PATHS] = {{.fd = self->bell, .events = POLLIN}};
    while (!team->is_stopping) {
        unsigned count =
            team->work(team->context, (unsigned)(self - team->each), team->count, waits + 1);
        if (poll(waits, count + 1, -1) > 0 && waits[0].revents)
            eventfd_read(self->bell, &(eventfd_t){0});
    }
    return NULL;
}

/* Gives 0 or an error number. */
static int start_one(helpers_t *helpers)
{
    helper_t *helper = &helpers->each[helpers->running];
    *helper = (helper_t){.team = helpers, .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (helper->bell < 0)
        return errno;

    /* The application's signals are for its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&helper->thread, NULL, run, helper);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        close(helper->bell);
    else
        helpers->running++;
    return error;
}

helpers_t *helpers_start(unsigned count, helper_work_t *work, void *context)
{
    helpers_t *helpers = malloc(sizeof *helpers + count * sizeof *helpers->each);
    int error = helpers ? 0 : ENOMEM;
    if (helpers)
        *helpers = (helpers_t){.work = work, .context = context, .count = count};
    while (!error && helpers->running < count)
        error = start_one(helpers);
    if (!error)
        return helpers;

    errno = error;
    TENON_WARN("a connection goes on without the threads of NCCL_SOCKET_NTHREADS: %m");
    if (helpers)
        helpers_stop(helpers);
    return NULL;
}

void helpers_wake(helpers_t *helpers)
{
    for (unsigned i = 0; i < helpers->running; i++)
        eventfd_write(helpers->each[i].bell, 1);
}

void helpers_stop(helpers_t *helpers)
{
    helpers->is_stopping = true;
    helpers_wake(helpers);
    for (unsigned i = 0; i < helpers->running; i++) {
        pthread_join(helpers->each[i].thread, NULL);
        close(helpers->each[i].bell);
    }
    free(helpers);
}
