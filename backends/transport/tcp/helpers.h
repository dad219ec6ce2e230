/* Threads that share the copying of one connection. They sleep in poll while they have no work. */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_HELPERS_H
#define TENON_BACKENDS_TRANSPORT_TCP_HELPERS_H

#include <poll.h>

typedef struct helpers helpers_t;

/* One turn of one helper. Fills in the sockets to wait for, under MAX_PATHS, and counts them. */
typedef unsigned helper_work_t(void *context, unsigned helper, unsigned helper_count,
                               struct pollfd *waits);

/* Nothing may depend on them: it gives NULL, with a warning, if they cannot be started. */
helpers_t *helpers_start(unsigned count, helper_work_t *work, void *context);

/* Gives each of them a turn. */
void helpers_wake(helpers_t *helpers);

void helpers_stop(helpers_t *helpers);

#endif
