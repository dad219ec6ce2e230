#include "backends/ranks.h"
#include "tests/nccl_net/host.h"
#include "tests/networks/job.h"

static buffer_t buffer;

uint8_t *job_open(const char *plugin)
{
    host_load(plugin, 12);
    void *context, *listener, *comm = NULL;
    handle_t mine, theirs;
    CALL(net->init(&context, 1, NULL, NULL, NULL));
    CALL(net->listen(context, 0, &mine, &listener));
    job_swap("handle", &mine, &theirs, sizeof mine);
    UNTIL (comm)
        CALL(ranks_self() == 0 ? net->connect(context, 0, &theirs, &comm, NULL)
                               : net->accept(listener, &comm, NULL));
    CALL(net->closeListen(listener));
    buffer = buffer_new(comm, JOB_BYTES, 0);
    return buffer.bytes;
}

void job_move(void)
{
    void *request =
        ranks_self() == 0 ? post_send(buffer, 0, JOB_BYTES, 0) : post_receive(buffer, JOB_BYTES);
    CALL(finish(request, NULL));
}
